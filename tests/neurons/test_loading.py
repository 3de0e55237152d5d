import numpy as np
import pandas as pd
import pytest
from neuron_samples import format_swc, generate_random_rows

from celltaxa.errors import InputError
from celltaxa.neurons import column_filters as columns
from celltaxa.neurons.io import batch
from celltaxa.neurons.loading import read_neurons
from celltaxa.neurons.morphometry.functions import FUNCTIONS

RNG = np.random.default_rng(0)
CODES = np.repeat([0, 1, 2], 10)
LABELS = np.array(["a", "b", "c"], dtype=object)[CODES]
VALUES = pd.DataFrame(RNG.lognormal(3, 1, (30, 3)).round(2), columns=["cable", "reach", "x"])
SMALL_INTEGERS = RNG.integers(5, size=30)


def read_as_csv(directory, table, labels="label", **options):
    table.to_csv(directory / "t.csv", index=False)
    if isinstance(labels, pd.DataFrame):
        labels.to_csv(directory / "labels.csv", index=False)
        labels = directory / "labels.csv"
    return read_neurons(directory / "t.csv", labels, **options)


@pytest.mark.parametrize(
    ("header", "values", "reason"),
    [
        *(
            (name, SMALL_INTEGERS, columns.IDENTIFIER)
            for name in ("animal_id", "bodyId", "Cell No.", "batch")
        ),
        *(
            (name, SMALL_INTEGERS, columns.CLASS_CODE)
            for name in ("cluster", "leiden_0.5", "cell_type")
        ),
        ("k", RNG.permutation(30) + 500, columns.IDENTIFIER),
        ("allen", RNG.integers(3e8, 6e8, 30), columns.IDENTIFIER),
        ("Total", RNG.random(30), columns.TOTAL),
        ("altogether", VALUES.sum(axis=1).round(2), columns.TOTAL),
        ("y", CODES * 2.5, columns.LABEL_COPY),
        ("is_b", (CODES == 1) * 1, columns.LABEL_COPY),
    ],
)
def test_metadata_columns_are_excluded_and_logged(tmp_path, caplog, header, values, reason):
    caplog.set_level("INFO")
    table = VALUES.assign(**{header: values}, label=np.where(np.arange(30) % 2, LABELS, None))
    neurons = read_as_csv(tmp_path, table)
    assert (list(neurons.features), neurons.excluded_columns[header]) == (list(VALUES), reason)
    assert f"{header!r} ({reason})" in caplog.text
    assert header in read_as_csv(tmp_path, table, keep=[header]).features


@pytest.mark.parametrize(
    ("header", "values"),
    [
        *(
            (name, SMALL_INTEGERS)
            for name in ("branch_number", "total_length", "centroid", "f1", "β")
        ),
        ("sholl index", SMALL_INTEGERS),
        ("cluster_coefficient", RNG.random(30)),
        ("n_stems", CODES + 1),
        ("tips", RNG.permutation(30)),
        ("m", RNG.permutation(3000)[:30]),
    ],
)
def test_measurement_columns_are_kept(tmp_path, header, values):
    assert header in read_as_csv(tmp_path, VALUES.assign(**{header: values}, label=LABELS)).features


def test_singleton_classes_do_not_exclude_features(tmp_path):
    labels = np.where(np.arange(30) % 10, None, LABELS)
    assert list(read_as_csv(tmp_path, VALUES.assign(label=labels)).features) == list(VALUES)


@pytest.mark.parametrize("key", ["specimen_id", "Cell No.", "nmo", "k"])
@pytest.mark.parametrize("is_first_column", [True, False])
def test_labels_and_groups_join_by_numeric_id(tmp_path, key, is_first_column):
    ids = RNG.permutation(30) + 1
    table = VALUES.copy()
    table.insert(0 if is_first_column else 3, key, ids)
    label_table = pd.DataFrame({key: ids, "kind": LABELS, "lab": SMALL_INTEGERS}).sample(
        frac=1, random_state=0
    )
    neurons = read_as_csv(tmp_path, table, label_table, label_column="kind", group="lab")
    assert neurons.files == list(map(str, ids))
    assert neurons.labels.tolist() == LABELS.tolist()
    assert neurons.groups.tolist() == list(map(str, SMALL_INTEGERS))


def test_labels_keyed_by_missing_id_are_rejected(tmp_path):
    label_table = pd.DataFrame({"specimen_id": RNG.permutation(30) + 1, "label": LABELS})
    with pytest.raises(InputError, match="specimen_id"):
        read_as_csv(tmp_path, VALUES, label_table)


def test_summary_rows_are_dropped(tmp_path):
    table = VALUES.assign(label=LABELS).rename(index="n{}".format)
    table.loc["Total"], table.loc["Mean"] = VALUES.sum(), VALUES.mean()
    assert read_as_csv(tmp_path, table.reset_index(names="name")).files == list(table.index[:30])


def test_dataframe_input_equals_file_input(tmp_path):
    table = VALUES.assign(label=LABELS, cluster=SMALL_INTEGERS).rename(index="n{}".format)
    from_frame, from_file = (
        read_neurons(table, "label"),
        read_as_csv(tmp_path, table.reset_index(names="name")),
    )
    assert (from_frame.files, list(from_frame.labels)) == (from_file.files, list(from_file.labels))
    pd.testing.assert_frame_equal(from_frame.features, from_file.features)


def test_lmeasure_artifact_columns_are_excluded(tmp_path):
    names = [*FUNCTIONS, "Length_mean", "Length_sum", "Diameter_count", "Diameter_max"]
    table = pd.DataFrame(RNG.random((30, len(names))), columns=names).assign(label=LABELS)
    assert set(names) - set(
        read_as_csv(
            tmp_path, table, excluded_reasons=[columns.POSE_DEPENDENT, columns.SAMPLING_DEPENDENT]
        ).features
    ) == {
        *("Width", "Height", "Depth", "Helix", "Bif_torque_local", "Bif_torque_remote"),
        *("Type", "Fragmentation", "TerminalSegment", "Length_mean", "Diameter_count"),
    }
    assert set(read_as_csv(tmp_path, table).excluded_columns.values()) == {
        columns.POSE_DEPENDENT,
        "names or text",
    }
    assert list(read_as_csv(tmp_path, table, excluded_reasons=()).features) == names
    assert "Width" in read_as_csv(tmp_path, table[["Width", "Length", "label"]]).features


@pytest.mark.slow
def test_worker_processes_use_current_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_MIN_FILES_PER_PROCESS", 1)
    for directory in (tmp_path / "first", tmp_path / "second"):
        directory.mkdir()
        monkeypatch.chdir(directory)
        for name in "abc":
            (directory / f"{name}.swc").write_text(format_swc(generate_random_rows(RNG, 40)))
        (directory / "broken.swc").write_text("1 1 0 0 0 1 7\n")
        serial, parallel = (read_neurons(".", threads=threads) for threads in (1, 2))
        pd.testing.assert_frame_equal(serial.features, parallel.features)
        assert serial.read_errors == parallel.read_errors
        assert next(iter(parallel.read_errors.values())).startswith("line 1")
