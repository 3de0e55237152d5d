"""Score the calibration, novelty detection and mislabel flags of `annotate`, with 10% of labels.

python benchmarks/annotate_reliability.py DATA_DIRECTORY

Scores are in percent. In the calibration error, a cell of a class with no label is an error.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from annotate_trials import EmbeddedDataset, add_label_noise, remove_class_labels
from cell_datasets import DATASETS, DRAW_COUNT, append_mean_row, write_results

from celltaxa.model_selection.metrics import compute_calibration_error

LABEL_FRACTION = 0.1
# The fraction of wrong labels when scoring the flags, and when scoring the error.
FLAG_NOISE_RATE, ERROR_NOISE_RATE = 0.05, 0.1
DRAWS_PER_CLASS = 3


def annotate_draws(dataset: EmbeddedDataset, noise_rate: float = 0.0) -> pd.DataFrame:
    """Return the cells of all draws in one table."""
    labellings = (
        add_label_noise(dataset.label_fraction(LABEL_FRACTION, draw), noise_rate, draw)
        for draw in range(DRAW_COUNT)
    )
    return pd.concat(map(dataset.annotate_cells, labellings))


def score_calibration(dataset: EmbeddedDataset) -> dict[str, float]:
    cells = annotate_draws(dataset).query("y_given < 0")
    return {
        "calibration_error": compute_calibration_error(cells["confidence"], ~cells["is_error"]),
        "error": cells["is_error"].mean(),
    }


def score_label_noise(dataset: EmbeddedDataset) -> dict[str, float]:
    labelled = annotate_draws(dataset, FLAG_NOISE_RATE).query("y_given >= 0")
    is_mislabelled = labelled["y_given"] != labelled["y_true"]
    unlabelled = annotate_draws(dataset, ERROR_NOISE_RATE).query("y_given < 0")
    return {
        "wrong_flagged": labelled["is_flagged"][is_mislabelled].mean(),
        "right_flagged": labelled["is_flagged"][~is_mislabelled].mean(),
        "error_if_tenth_wrong": unlabelled["is_error"].mean(),
    }


def score_novelty_detection(dataset: EmbeddedDataset) -> dict[str, float]:
    """Hold each class out of the labels in turn."""
    recalls, class_sizes, false_unknown_rates = [], [], []
    for class_code in np.unique(dataset.y_true):
        is_held_out = dataset.y_true == class_code
        for repeat in range(DRAWS_PER_CLASS):
            draw = (class_code * DRAWS_PER_CLASS + repeat) % DRAW_COUNT
            codes = remove_class_labels(dataset.label_fraction(LABEL_FRACTION, draw), class_code)
            cells = dataset.annotate_cells(codes)
            recalls.append(cells["is_unknown"][is_held_out].mean())
            class_sizes.append(is_held_out.sum())
            false_unknown_rates.append(cells.query("is_seen and y_given < 0")["is_unknown"].mean())
    return {
        "unknown_by_cell": np.average(recalls, weights=class_sizes),
        "unknown_by_type": np.mean(recalls),
        "false_unknown": np.mean(false_unknown_rates),
    }


def main(data_directory: Path) -> None:
    rows = {}
    for name in DATASETS:
        dataset = EmbeddedDataset(data_directory, name)
        rows[name] = (
            score_calibration(dataset)
            | score_label_noise(dataset)
            | score_novelty_detection(dataset)
        )
    write_results(append_mean_row(100 * pd.DataFrame(rows).T), "annotate_reliability")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
