"""Write the anonymised cells and training labels that an external method reads."""

from collections.abc import Sequence
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

from celltaxa.evaluation.blinding import Anonymizer
from celltaxa.evaluation.cells.datasets import write_cells
from celltaxa.evaluation.cells.predictions import Run
from celltaxa.evaluation.cells.trials import Trials


def write_external_inputs(
    cells_path: str,
    trials: Trials,
    runs: Sequence[Run],
    output_directory: str,
    keep_batch_names: bool,
) -> None:
    """Write cells.h5ad, whose `obs` has only `batch`, and one labels file for each of `runs`."""
    cells, anonymizer = anndata.read_h5ad(cells_path), Anonymizer("cell", len(trials.class_codes))
    batches = None
    if "batch" in cells.obs:
        batches = cells.obs["batch"].to_numpy(object)[anonymizer.permutation]
        if not keep_batch_names:
            batch_codes, _ = pd.factorize(batches, use_na_sentinel=False)
            batches = np.array([f"batch{code}" for code in batch_codes], dtype=object)
    path, values = Path(output_directory, "cells.h5ad"), cells.X[anonymizer.permutation]
    write_cells(path, values, anonymizer.ids, cells.var_names, batch=batches)
    labels = np.array(trials.class_names, dtype=object)[trials.class_codes]
    for run in runs:
        train_indices = np.flatnonzero(trials.get_train_mask(run))
        anonymizer.write_train_labels(train_indices, labels, output_directory, run.file_stem)
