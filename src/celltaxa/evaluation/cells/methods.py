"""Run a built-in method on every trial of a dataset of cells.

A method is a function `fit(cells)` that does its unsupervised work once and returns
`predict(masked_codes)`. That takes each cell's class code, -1 for a test cell, and returns a code
for every cell. An iterative method returns `predict(masked_codes, max_iter)`.
"""

import pkgutil
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from celltaxa.evaluation.cells.predictions import Predictions, Run
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.io.job_log import get_peak_memory_mb

if TYPE_CHECKING:
    from anndata import AnnData


def load_unlabelled_cells(path: str | None = None) -> "AnnData | None":
    """Load an h5ad file without its labels and cell names, or a sparse matrix from an npz file."""
    if path is None:
        return None
    # Deferred, so that a method without an input matrix does not pay for these imports.
    import anndata
    from scipy import sparse

    if path.endswith(".npz"):
        return anndata.AnnData(sparse.load_npz(path))
    cells = anndata.read_h5ad(path)
    del cells.obs["label"]
    cells.obs_names = [str(index) for index in range(cells.n_obs)]
    return cells


def run_method(
    cells: "AnnData | None",
    trials: Trials,
    runs: Sequence[Run],
    function_name: str,
    epoch_counts: Sequence[int] | None,
) -> Predictions:
    """Run `function_name`, given as `module:name`. Without `epoch_counts`, `Run.epochs` is 0."""
    fit, predictions = pkgutil.resolve_name(function_name), Predictions()
    start_time = time.perf_counter()
    predict = fit(cells)
    fit_end_time = time.perf_counter()
    for run in runs:
        masked_codes = trials.mask_test_codes(run)
        has_single_class = len(np.unique(masked_codes[masked_codes >= 0])) == 1
        for epoch_count in epoch_counts or [0]:
            if has_single_class:
                y_pred = np.full_like(masked_codes, masked_codes.max())
            elif epoch_counts:
                y_pred = predict(masked_codes.copy(), epoch_count)
            else:
                y_pred = predict(masked_codes.copy())
            predictions.add_run(run._replace(epochs=epoch_count), np.asarray(y_pred))
    predict_seconds = (time.perf_counter() - fit_end_time) / len(predictions.predicted)
    predictions.seconds = fit_end_time - start_time + predict_seconds
    predictions.peak_mb = get_peak_memory_mb()
    return predictions
