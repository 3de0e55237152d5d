"""Time `svc_cross_val_predict` beside scikit-learn's `cross_val_predict(SVC)`, in CPU seconds.

    python benchmarks/svc.py DATA_DIRECTORY

Ten stratified folds, one thread, features scaled to [-1, 1], compiled code already loaded. On the
largest table scikit-learn runs the first fold only; that table is not in the geometric mean.
"""

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from neuron_half import build_surrogate_table
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from celltaxa import svc_cross_val_predict
from celltaxa.feature_selection.range_scaling import RangeScaler
from celltaxa.io.atomic_write import write_table

RESULTS_DIRECTORY = Path(__file__).resolve().parent / "results"
SPLITTER = StratifiedKFold(10, shuffle=True, random_state=0)
GRID = list(product([0.5, 32, 2048], [2**-7, 2**-3, 2]))

Dataset = tuple[np.ndarray, np.ndarray]


def scale_dataset(features: object, labels: object) -> Dataset:
    values = np.asarray(features, float)
    values = np.where(np.isfinite(values), values, np.nan)
    return RangeScaler.fit(values).transform(values), np.asarray(labels).astype(str)


def load_datasets(data_directory: Path) -> dict[str, Dataset]:
    published = build_surrogate_table(data_directory).head(3908)
    measured = pd.read_csv(data_directory / "neurons" / "lmeasure_43features.csv.gz")
    cells = anndata.read_h5ad(data_directory / "cells" / "chu_97g.h5ad")
    return {
        "neuromorpho_2": scale_dataset(published.iloc[:, 3:24:2], published.label == "pyramidal"),
        "neuromorpho_7": scale_dataset(published.iloc[:, 3:24], published.label),
        "lmeasure_2": scale_dataset(measured.iloc[:, 2:45], measured.label == "pyramidal"),
        "lmeasure_13": scale_dataset(measured.iloc[:, 2:45], measured.label),
        "chu_7": scale_dataset(np.log1p(sparse.csr_array(cells.X).toarray()), cells.obs["label"]),
        "breast_cancer_2": scale_dataset(*load_breast_cancer(return_X_y=True)),
        "digits_10": scale_dataset(*load_digits(return_X_y=True)),
    }


def time_call(
    function: Callable[..., np.ndarray], *arguments, **options
) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def compare_with_sklearn(data_directory: Path) -> pd.DataFrame:
    rows = []
    for name, (X, y) in load_datasets(data_directory).items():
        for C, gamma in GRID:
            sklearn_pred, sklearn_seconds = time_call(
                cross_val_predict, SVC(C=C, gamma=gamma), X, y, cv=SPLITTER
            )
            y_pred, seconds = time_call(svc_cross_val_predict, X, y, cv=SPLITTER, C=C, gamma=gamma)
            rows.append(
                (
                    name,
                    *X.shape,
                    C,
                    gamma,
                    sklearn_seconds,
                    seconds,
                    sklearn_seconds / seconds,
                    np.mean(y_pred == sklearn_pred),
                )
            )
    columns = ["table", "rows", "features", "C", "gamma", "sklearn_s", "ours_s", "speedup", "equal"]
    return pd.DataFrame(rows, columns=columns)


def measure_large_dataset(
    data_directory: Path, row_count: int, C: float, gamma: float
) -> dict[str, float]:
    """Call this in a new process, so that the peak memory is this call's."""
    cells = pd.read_csv(
        data_directory / "neurons" / "nmo_3features_metadata.csv.gz", low_memory=False
    )
    cells = cells.sample(row_count, random_state=0)
    X, y = scale_dataset(np.log1p(cells[["soma_surface", "surface", "volume"]]), cells.label)
    warm_up_solver()
    y_pred, seconds = time_call(svc_cross_val_predict, X, y, cv=SPLITTER, C=C, gamma=gamma)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    train, test = next(SPLITTER.split(X, y))
    sklearn_pred, sklearn_seconds = time_call(
        lambda: SVC(C=C, gamma=gamma).fit(X[train], y[train]).predict(X[test])
    )
    return {
        "rows": row_count,
        "C": C,
        "gamma": gamma,
        "ours_ten_folds_s": seconds,
        "sklearn_one_fold_s": sklearn_seconds,
        "equal_on_that_fold": np.mean(y_pred[test] == sklearn_pred),
        "peak_mb": int(status["VmHWM"].split()[0]) >> 10,
    }


def warm_up_solver() -> None:
    warnings.filterwarnings("ignore", "The least populated class")
    threadpool_limits(1)
    svc_cross_val_predict(np.eye(8), [0, 1] * 4, cv=4, gamma=1.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    data_directory = parser.parse_args().data_directory
    warm_up_solver()
    runs = compare_with_sklearn(data_directory)
    write_table(runs.round(4), RESULTS_DIRECTORY / "svc.tsv")
    summary = runs.groupby("table", sort=False).agg(
        speedup=("speedup", lambda ratios: np.exp(np.log(ratios).mean())),
        min_speedup=("speedup", "min"),
        min_agreement=("equal", "min"),
    )
    print(summary.round(4))
    print(
        f"Geometric mean {np.exp(np.log(runs.speedup).mean()):.1f}x, equal {runs.equal.mean():.4%}"
    )

    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        large_runs = pd.DataFrame(
            pool.apply(measure_large_dataset, (data_directory, row_count, 8, 2))
            for row_count in (4000, 40000)
        )
    write_table(large_runs.round(4), RESULTS_DIRECTORY / "svc_scale.tsv")
    print(large_runs.round(4).to_string(index=False))


if __name__ == "__main__":
    main()
