import numpy as np
import pandas as pd
import pytest

from celltaxa.errors import InputError
from celltaxa.evaluation.blinding import Anonymizer

LABELS = np.repeat(np.array(["NA", "=a, b", "β"], dtype=object), 10)
CLASS_NAMES, INDICES = sorted(set(LABELS)), np.arange(30)


def round_trip_labels(directory, transform):
    anonymizer = Anonymizer("cell", 30)
    anonymizer.write_train_labels(INDICES, LABELS, directory, "trial")
    table = pd.read_csv(directory / "labels/trial.csv", keep_default_na=False)
    transform(table).to_csv(directory / "trial.csv", index=False)
    return anonymizer.read_predictions(INDICES, CLASS_NAMES, directory, "trial")


@pytest.mark.parametrize(
    "transform",
    [
        lambda table: table[::-1],
        lambda table: table.reset_index(names="").assign(score=0.5),
        lambda table: table.set_axis(["barcode", "prediction"], axis=1),
    ],
)
def test_read_predictions_restores_row_order(tmp_path, transform):
    assert round_trip_labels(tmp_path, transform).tolist() == LABELS.tolist()


def test_missing_and_invalid_labels_become_unknown(tmp_path):
    y_pred = round_trip_labels(
        tmp_path, lambda table: table[table.label != "NA"].replace("β", "Unassigned")
    )
    assert y_pred.tolist() == ["unknown"] * 10 + ["=a, b"] * 10 + ["unknown"] * 10


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda table: table.assign(cell=range(30)), "none of the test cells"),
        (lambda table: table.assign(label=1), "none of its labels"),
    ],
)
def test_read_predictions_rejects_unrelated_output(tmp_path, transform, message):
    with pytest.raises(InputError, match=message):
        round_trip_labels(tmp_path, transform)
