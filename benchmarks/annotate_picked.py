"""Score `annotate` on manually selected labels: five cells per type, or one donor's cells.

python benchmarks/annotate_picked.py DATA_DIRECTORY

Scores are in percent of the unlabelled cells whose type has a label, except `found`. That is the
fraction of a type that is `unknown` when its labels are removed, over types of at least 20 cells.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from annotate_trials import EmbeddedDataset, add_label_noise, remove_class_labels
from cell_datasets import ADDITIONAL_STUDIES, HELD_OUT_DATASETS, PRIMARY_STUDIES, write_results

from celltaxa.model_selection.metrics import compute_calibration_error

DRAW_COUNT = 3
NOISE_RATE = 0.1
MIN_CLASS_SIZE = 20


def score_labellings(dataset: EmbeddedDataset, labellings: list[np.ndarray]) -> dict[str, float]:
    def annotate_test_cells(codes: np.ndarray) -> pd.DataFrame:
        return dataset.annotate_cells(codes).query("y_given < 0 and is_seen")

    tables = [annotate_test_cells(codes) for codes in labellings]
    noisy_tables = [
        annotate_test_cells(add_label_noise(labellings[draw % len(labellings)], NOISE_RATE, draw))
        for draw in range(DRAW_COUNT)
    ]
    cells = pd.concat(tables)
    scores = {
        "error": np.mean([table["is_error"].mean() for table in tables]),
        "unknown": np.mean([table["is_unknown"].mean() for table in tables]),
        "calibration_error": compute_calibration_error(cells["confidence"], ~cells["is_error"]),
        "error_if_tenth_wrong": np.mean([table["is_error"].mean() for table in noisy_tables]),
        "found": compute_novelty_recall(dataset, labellings),
    }
    baselines = {
        "linear_svm": dataset.predict_linear_svm,
        "pca_balanced_lr": dataset.predict_pca_balanced_lr,
    }
    for name, predict in baselines.items():
        errors = [
            np.mean(predict(codes)[table.index] != table["y_true"])
            for codes, table in zip(labellings, tables, strict=True)
        ]
        scores[name] = np.mean(errors)
    return {name: 100 * value for name, value in scores.items()}


def compute_novelty_recall(dataset: EmbeddedDataset, labellings: list[np.ndarray]) -> float:
    """Hold out each class in turn, and return the mean fraction of it that is unknown."""
    recalls = []
    for class_code in np.flatnonzero(np.bincount(dataset.y_true) >= MIN_CLASS_SIZE).tolist():
        codes = remove_class_labels(labellings[class_code % len(labellings)], class_code)
        is_unknown = dataset.annotate_cells(codes)["is_unknown"]
        recalls.append(is_unknown[dataset.y_true == class_code].mean())
    return np.mean(recalls)


def main(data_directory: Path) -> None:
    rows = {}
    for name in (*PRIMARY_STUDIES, *ADDITIONAL_STUDIES):
        dataset = EmbeddedDataset(data_directory, name)
        rows["typical", name] = score_labellings(dataset, [dataset.label_typical_cells()])
        labellings = [dataset.label_random_per_class(draw) for draw in range(DRAW_COUNT)]
        rows["random", name] = score_labellings(dataset, labellings)
        if dataset.donors.nunique() > 1:
            donors = dataset.donors.value_counts().index[:DRAW_COUNT]
            labellings = [dataset.label_donor(donor) for donor in donors]
            corrected_dataset = EmbeddedDataset(data_directory, name, correct_donors=True)
            rows["one donor", name] = score_labellings(dataset, labellings)
            rows["one donor, --batch", name] = score_labellings(corrected_dataset, labellings)
    table = pd.DataFrame(rows).T.rename_axis(["labels", "study"])
    studies = table.index.get_level_values("study")
    groups = {
        "mean of the six": PRIMARY_STUDIES,
        "mean, held out": HELD_OUT_DATASETS,
        "mean of all": studies,
    }
    means = {
        title: table[studies.isin(names)].groupby("labels").mean()
        for title, names in groups.items()
    }
    table = pd.concat([table, pd.concat(means, names=["study"]).swaplevel()])
    table = table.sort_index(level="labels", sort_remaining=False, kind="stable")
    write_results(table, "annotate_picked")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
