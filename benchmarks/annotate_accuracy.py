"""Compare the error and macro-F1 of `annotate` with the scores from annotate_peers.py.

python benchmarks/annotate_accuracy.py DATA_DIRECTORY
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from annotate_trials import EmbeddedDataset
from cell_datasets import (
    DATASETS,
    DRAW_COUNT,
    HELD_OUT_DATASETS,
    LABEL_FRACTIONS,
    RESULTS_DIRECTORY,
    append_mean_row,
    score_predictions,
    write_results,
)

from celltaxa.model_selection.metrics import compute_paired_interval

METRICS = ("error", "seen_error", "macro_f1")


def score_draws(data_directory: Path) -> pd.DataFrame:
    """Score celltaxa and the strongest simple baseline, which needs no separate environment."""
    rows = []
    for name in DATASETS:
        dataset = EmbeddedDataset(data_directory, name)
        for fraction, draw in product(LABEL_FRACTIONS, range(DRAW_COUNT)):
            codes = dataset.label_fraction(fraction, draw)
            predictions = {
                "celltaxa": dataset.predict_classes(codes),
                "pca_balanced_lr": dataset.predict_pca_balanced_lr(codes),
            }
            for method, y_pred in predictions.items():
                key = {"method": method, "dataset": name, "fraction": fraction, "draw": draw}
                scores = score_predictions(dataset.y_true, y_pred, np.flatnonzero(codes >= 0))
                rows.append(key | scores)
    return pd.DataFrame(rows)


def main(data_directory: Path) -> None:
    peers = pd.read_csv(RESULTS_DIRECTORY / "annotate_peers.tsv", sep="\t")
    draws = pd.concat([score_draws(data_directory), peers[peers["dataset"].isin(DATASETS)]])
    # A method is reported at a fraction only if it has every draw of every dataset.
    run_counts = draws.groupby(["method", "fraction"])["error"].transform("size")
    draws = draws[run_counts == len(DATASETS) * DRAW_COUNT]
    tables = {
        (metric, fraction): append_mean_row(
            group.pivot_table(metric, "dataset", "method").loc[list(DATASETS)]
        )
        for metric in METRICS
        for fraction, group in draws.groupby("fraction")
    }
    write_results(pd.concat(tables, names=["score", "fraction"]), "annotate_accuracy")

    draws = draws[draws["fraction"] == LABEL_FRACTIONS[0]]
    for title, names in (("held out", HELD_OUT_DATASETS), ("all eight", DATASETS)):
        errors = draws[draws["dataset"].isin(names)].pivot_table("error", "draw", "method")
        best_peer = errors.drop(columns="celltaxa").mean().idxmin()
        ratio = errors["celltaxa"].mean() / errors[best_peer].mean()
        difference, low, high = compute_paired_interval(errors[best_peer] - errors["celltaxa"])
        print(
            f"{title}: {ratio:.3f} of the error of {best_peer}; "
            f"{difference:.1f} points lower (95% interval over draws {low:.1f} to {high:.1f})"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
