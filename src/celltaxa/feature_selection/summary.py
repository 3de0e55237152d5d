"""The tables and the figure that `celltaxa select` writes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from celltaxa.feature_selection.base import Selector
from celltaxa.feature_selection.stability import StabilitySelection
from celltaxa.plotting.colors import GREY, PALETTE
from celltaxa.plotting.style import create_figure

_MAX_BARS = 45  # Enough for L-Measure's 43 functions.
_MAX_NAME_LENGTH = 40


def build_feature_table(selection: StabilitySelection) -> pd.DataFrame:
    """Return one row per feature, by descending frequency. Steps and effects are means."""
    selectors = list(selection.selectors.values())
    last_steps = [
        {
            column: step_index
            for step_index, step in enumerate(selector.history_)
            for column in step.kept
        }
        for selector in selectors
    ]
    effects = [
        {column: effect for step in selector.history_ for column, effect in step.effects.items()}
        for selector in selectors
    ]
    table = pd.DataFrame(
        {
            "feature": selectors[0].feature_names_in_,
            "selected": selection.support_mask,
            "share_of_runs": selection.frequency.round(4),
        }
    )
    table["last_step"] = pd.DataFrame(last_steps).mean().round().astype("Int64")
    table["effect"] = pd.DataFrame(effects, dtype=float).mean().round(6)
    return table.sort_values([*list(table)[1:], "feature"], ascending=[False] * 4 + [True])


def build_history_table(selectors: Mapping[int, Selector]) -> pd.DataFrame:
    """Return one row per step of each seed's selector."""
    return pd.DataFrame(
        {
            "seed": seed,
            "step": step_index,
            "stage": step.stage,
            "n_features": len(step.kept),
            "score": round(step.score, 6),
            "C": step.C,
            "gamma": step.gamma,
            "features": ", ".join(sorted(selector.feature_names_in_[list(step.kept)])),
        }
        for seed, selector in selectors.items()
        for step_index, step in enumerate(selector.history_)
    )


def plot_history(history: pd.DataFrame, feature_table: pd.DataFrame, score_label: str) -> Figure:
    """Plot each feature's selection frequency, and each search's score by feature count."""
    top_features = feature_table.head(_MAX_BARS)
    figure, (bar_axes, history_axes) = create_figure(
        1, 2, (8, max(3, 0.9 + 0.14 * len(top_features)))
    )
    for is_selected, color, label in ((True, PALETTE[1], "Chosen"), (False, GREY, "Not chosen")):
        bar_indices = np.flatnonzero(top_features["selected"] == is_selected)
        bar_axes.barh(
            bar_indices, top_features["share_of_runs"].iloc[bar_indices], color=color, label=label
        )
    bar_axes.set_yticks(
        range(len(top_features)), top_features["feature"].str[:_MAX_NAME_LENGTH], size=7
    )
    bar_axes.set(xlim=(0, 1), ylim=(len(top_features) - 0.4, -0.6), xlabel="Share of the resamples")
    if len(top_features) < len(feature_table):
        bar_axes.set_title(f"The {len(top_features)} most chosen of {len(feature_table):,}")
    figure.legend(loc="outside lower left", ncols=2)
    for _, steps in history.groupby("seed"):
        history_axes.plot(
            steps.n_features, steps.score, "o-", color=PALETTE[0], alpha=0.4, ms=2, lw=0.7
        )
    history_axes.set(
        xscale="log", xlabel="Features", ylabel=score_label, title="Each resample's search"
    )
    history_axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter()
    )
    history_axes.xaxis.set_major_formatter("{x:g}")
    return figure
