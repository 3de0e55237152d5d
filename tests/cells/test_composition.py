"""The composition of a study's samples, and the removal of stale samples."""

import numpy as np
import pandas as pd

from celltaxa.cells.job_outputs import remove_stale_samples
from celltaxa.cells.tools.composition import summarize_samples


def summarize_counts(directory, label_counts, conditions):
    """Summarize samples with the given counts of 01, NA and unknown. None is a failed sample."""
    paths = [directory / f"{index}.csv" for index in range(len(label_counts))]
    for path, counts in zip(paths, label_counts, strict=True):
        if counts:
            labels = np.repeat(["01", "NA", "unknown"], counts)
            pd.DataFrame({"label": labels, "confidence": 0.9}).to_csv(path, index=False)
    sheet = pd.DataFrame({"sample": [path.stem for path in paths], "condition": list(conditions)})
    error_messages = ["" if counts else "failed" for counts in label_counts]
    return summarize_samples(sheet, paths, error_messages, "condition")


def test_composition_includes_unknown_and_absent_labels(tmp_path):
    composition, samples = summarize_counts(tmp_path, [(3, 0, 1), None, (1, 1, 0)], "aab")
    assert composition.to_numpy().tolist() == [
        ["0", "a", "01", 3, 0.75],
        ["0", "a", "NA", 0, 0],
        ["0", "a", "unknown", 1, 0.25],
        ["2", "b", "01", 1, 0.5],
        ["2", "b", "NA", 1, 0.5],
        ["2", "b", "unknown", 0, 0],
    ]
    assert samples.problem.tolist() == ["", "failed", ""]
    assert summarize_counts(tmp_path, [None], "a")[0].empty


def test_outlier_detection_ignores_condition_effect(tmp_path):
    controls = [(800, 200, 5), (780, 230, 9), (820, 190, 2), (790, 200, 4)]
    treated = [(200, 800, 5), (230, 790, 3), (190, 810, 8)]
    outliers = [(40, 10, 0), (650, 150, 200), (100, 900, 5)]
    _, samples = summarize_counts(tmp_path, controls + treated + outliers, "aaaabbbaaa")
    descriptions = samples.odd.tolist()
    assert descriptions[:7] == [""] * 7
    assert descriptions[7].startswith("Only 50 cells")
    assert descriptions[8] == "20% of its cells are unknown."
    assert descriptions[9] == "90% NA, against 20% in its condition."


def test_remove_stale_samples_keeps_user_files(tmp_path, caplog):
    def list_outputs(sample):
        names = ["samples/{}/labels.csv", "samples/{}/report/a.html", "failures/samples/{}.json"]
        return [name.format(sample) for name in names]

    expected = [*list_outputs("v1.2"), "samples/noted/notes.txt", "samples/manual/labels.csv"]
    for name in [*expected, *list_outputs("noted"), *list_outputs("v1")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    remove_stale_samples(tmp_path, ["v1.2"])
    remaining = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    assert remaining == set(expected)
    assert not (tmp_path / "samples/v1").exists()
    assert "'noted', 'v1'" in caplog.text
