"""Rank the methods on one split of a dataset, with paired differences from the best."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from celltaxa.evaluation.formatting import format_mean_std, format_paired_interval

MethodKey = tuple[str, str]
"""A method's name and title."""

_TIE_DECIMALS = 9


class RankingRow(NamedTuple):
    method: str
    title: str
    mean: float
    primary_score: str
    secondary_score: str
    difference: str


@dataclass(frozen=True)
class Ranking:
    split: str
    task: str
    """Such as `from 10% of the labels`."""
    metric_names: tuple[str, str]
    rows: list[RankingRow]
    unranked_rows: list[RankingRow]
    """The directed recipes, which can learn the labels from the cell order in the file."""

    @property
    def sentence(self) -> str:
        first, *others = self.rows
        text = f"{first.mean:.1f}% {self.metric_names[0].lower()} {self.task}"
        prefix = "Of the methods that ignore the order of cells, " if self.unranked_rows else ""
        if not others:
            return f"{prefix}{first.title} has {text}."
        second = others[0]
        if f"{second.mean:.1f}" == f"{first.mean:.1f}":
            return f"{prefix}{first.title} and {second.title} lead, with {text}."
        return f"{prefix}{first.title} leads with {text}; {second.title} has {second.mean:.1f}%."


def format_method_title(method: Mapping[str, Any], cell_order: str) -> str:
    return method["title"] + (", cells shuffled" if cell_order != "file" else "")


def rank_cell_methods(
    scores: pd.DataFrame, methods: Mapping[str, Mapping[str, Any]], split: str, task: str
) -> Ranking:
    """Rank by accuracy on the test cells. `scores` has one row for each method and `trial`."""
    scores_by_key, unranked_keys = {}, set()
    for (method, cell_order), rows in scores.groupby(["method", "cell_order"], sort=False):
        key = method, format_method_title(methods[method], cell_order)
        scores_by_key[key] = 100 * rows.set_index("trial")[["accuracy", "macro_f1"]]
        if cell_order == "file" and methods[method].get("network", {}).get("recipe") == "directed":
            unranked_keys.add(key)
    metric_names = ("Accuracy", "Macro-F1")
    return Ranking(split, task, metric_names, *_rank_methods(scores_by_key, unranked_keys))


def rank_neuron_methods(
    scores: pd.DataFrame, titles: Mapping[str, str], split: str, task: str
) -> Ranking:
    """Rank by balanced accuracy, since the classes are imbalanced."""
    scores_by_key = {}
    for classifier, classifier_rows in scores.groupby("classifier", sort=False):
        # A classifier that runs without a selector may compute its own features.
        has_selector = set(classifier_rows.selector) != {"all"}
        for selector, rows in classifier_rows.groupby("selector", sort=False):
            title = titles[classifier] + (f" ({titles[selector]})" if has_selector else "")
            by_replicate = rows.set_index("replicate")[["balanced_accuracy", "accuracy"]]
            scores_by_key[classifier, title] = 100 * by_replicate
    metric_names = ("Balanced accuracy", "Accuracy")
    return Ranking(split, task, metric_names, *_rank_methods(scores_by_key, ()))


def _rank_methods(
    scores: Mapping[MethodKey, pd.DataFrame], unranked_keys: Collection[MethodKey]
) -> tuple[list[RankingRow], list[RankingRow]]:
    """Return the ranked and the unranked rows, sorted by the means of the two score columns."""
    primary = {key: table.iloc[:, 0] for key, table in scores.items()}
    keys = sorted(
        scores, key=lambda key: (key in unranked_keys, *-scores[key].mean().round(_TIE_DECIMALS))
    )
    rows = [
        RankingRow(
            *key,
            primary[key].mean(),
            format_mean_std(primary[key]),
            format_mean_std(scores[key].iloc[:, 1]),
            format_paired_interval((primary[key] - primary[keys[0]]).dropna()) if index else "",
        )
        for index, key in enumerate(keys)
    ]
    ranked_count = len(keys) - len(unranked_keys)
    return rows[:ranked_count], rows[ranked_count:]
