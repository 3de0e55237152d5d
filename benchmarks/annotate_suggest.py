"""Compare the error after labelling the cells that `--suggest` selects, and as many random cells.

python benchmarks/annotate_suggest.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from annotate_trials import EmbeddedDataset
from cell_datasets import DATASETS, append_mean_row, write_results

from celltaxa.cells.tools.active_learning import suggest_cells

BATCH_SIZE = 20
DRAW_COUNT = 3


def compute_errors(dataset: EmbeddedDataset, draw: int) -> dict[str, float]:
    """Return the error in percent for each strategy of selecting the labelled cells."""
    embedding, cell_count = dataset.embedding, len(dataset.y_true)
    rows, random_order = embedding.cell_indices, np.random.default_rng(draw).permutation(cell_count)
    random_batch = random_order[:BATCH_SIZE]
    confidence = dataset.annotate_cells(dataset.label_cells(random_batch))["confidence"].to_numpy()
    first_batch = suggest_cells(
        embedding, np.zeros(cell_count, bool), np.zeros(cell_count), BATCH_SIZE
    )
    next_batch = suggest_cells(embedding, np.isin(rows, random_batch), confidence[rows], BATCH_SIZE)
    selections = {
        "20_random": random_batch,
        "20_suggested": first_batch,
        "40_random": random_order[: 2 * BATCH_SIZE],
        "20_random_20_suggested": np.concatenate([random_batch, next_batch]),
    }
    # All strategies share one test set, so that none gains by removing difficult cells from it.
    test_indices = np.setdiff1d(np.arange(cell_count), np.concatenate(list(selections.values())))
    errors = {}
    for strategy, labelled_indices in selections.items():
        y_pred = dataset.predict_classes(dataset.label_cells(labelled_indices))
        errors[strategy] = 100 * np.mean((y_pred != dataset.y_true)[test_indices])
    return errors


def main(data_directory: Path) -> None:
    rows = {}
    for name in DATASETS:
        dataset = EmbeddedDataset(data_directory, name)
        draws = pd.DataFrame(compute_errors(dataset, draw) for draw in range(DRAW_COUNT))
        rows[name] = draws.mean()
    write_results(append_mean_row(pd.DataFrame(rows).T), "annotate_suggest")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
