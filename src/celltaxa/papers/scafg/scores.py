"""Score one dataset in the paper's layout: by epoch count, cell order and graph."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from celltaxa.evaluation.cells.results import CellResults
from celltaxa.evaluation.cells.scores import SCORE_COLUMNS, SCORE_DECIMALS, score_runs, score_splits
from celltaxa.io.intermediate_files import concatenate_tables
from celltaxa.papers.scafg.fusion import (
    LEVELS,
    Fusion,
    get_density,
    get_fused_level,
    get_graph_levels,
    get_threshold,
)

_KEY_COLUMNS = ["dataset", "method", "cell_order", "label_fraction", "epochs", "seed"]
_GRAPH_COLUMNS = ["threshold", "density"]
_VALUE_COLUMNS = SCORE_COLUMNS + _GRAPH_COLUMNS


def build_score_tables(
    results: CellResults, fusion: Fusion | None, epoch_counts: Sequence[int]
) -> dict[str, pd.DataFrame]:
    """Return the tables of `score_splits`, and the paper's `accuracy` and `by_fusion`."""
    levels_by_method = {
        config["method"]: get_graph_levels(config["graph"], fusion)
        for config in results.method_configs
        if fusion and "graph" in config
    }
    tables = score_splits(results, max(epoch_counts), levels_by_method)
    scores_by_run = {
        name: _add_graph_columns(
            score_runs(predictions, results.trials["random"], epoch_counts), fusion
        )
        for name, predictions in results.predictions.get("random", {}).items()
    }
    accuracy, by_fusion = [], []
    for config in (config for config in results.method_configs if config["run"] in scores_by_run):
        method, graph = config["method"], config.get("graph")
        scores = scores_by_run[config["run"]].assign(
            dataset=results.dataset, method=method, cell_order=config["cell_order"]
        )
        method_scores = scores[
            scores.level.isin(levels_by_method.get(method, [0]))
            & scores.label_fraction.isin(config["label_fractions"])
        ]
        # A group has one row for each level: nine for the graph `each`, and otherwise one.
        means = method_scores.groupby(_KEY_COLUMNS, as_index=False)[_VALUE_COLUMNS].mean()
        accuracy.append(means.assign(threshold=np.nan) if graph == "each" else means)
        if fusion and (graph in ("fused", "complete") or method == "majority"):
            main_scores = scores[scores.label_fraction == config["label_fractions"][0]]
            for k in LEVELS:
                level = get_fused_level(fusion, k) if graph == "fused" else 0
                by_fusion.append(main_scores[main_scores.level == level].assign(k=k))
    random_accuracy = _concatenate_scores(accuracy, _KEY_COLUMNS + _VALUE_COLUMNS)
    transfer_accuracy = _convert_transfer_scores(tables["scores"], epoch_counts)
    return tables | {
        "accuracy": concatenate_tables([random_accuracy, transfer_accuracy]),
        "by_fusion": _concatenate_scores(by_fusion, [*_KEY_COLUMNS, "k", *_VALUE_COLUMNS]),
    }


def summarize_fused_graph(fusion: Fusion | None) -> dict[str, float | None]:
    """Return the fused graph's `threshold` and `density`, which are None without `fusion`."""
    if not fusion:
        return dict.fromkeys(_GRAPH_COLUMNS)
    level = get_fused_level(fusion)
    return {"threshold": get_threshold(level), "density": get_density(fusion, level)}


def _add_graph_columns(scores: pd.DataFrame, fusion: Fusion | None) -> pd.DataFrame:
    """Add the threshold and density of each row's `level`. Both are NaN for level 0."""
    thresholds = {level: get_threshold(level) for level in LEVELS}
    densities = {level: get_density(fusion, level) if fusion else np.nan for level in LEVELS}
    return scores.assign(
        threshold=scores.level.map(thresholds), density=scores.level.map(densities)
    )


def _convert_transfer_scores(scores: pd.DataFrame, epoch_counts: Sequence[int]) -> pd.DataFrame:
    """Convert the `transfer` rows of `scores` to rows of `accuracy`, with `label_fraction` 0."""
    constants = {"cell_order": "file", "label_fraction": 0.0, "seed": 0}
    constants |= dict.fromkeys(_GRAPH_COLUMNS, np.nan)
    rows = scores[scores.split == "transfer"].assign(**constants)
    rows = rows.merge(pd.DataFrame({"epochs": epoch_counts}), how="cross")
    return rows[_KEY_COLUMNS + _VALUE_COLUMNS]


def _concatenate_scores(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=columns)
    return pd.concat(tables)[columns].round(SCORE_DECIMALS)
