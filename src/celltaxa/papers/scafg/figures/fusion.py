"""Figures 3, 4 and 5 of the SCAFG paper, for both recipes and with their controls."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from celltaxa.papers.scafg.fusion import LEVELS
from celltaxa.plotting.colors import PALETTE
from celltaxa.plotting.style import create_figure

_PANEL_TITLES = {
    ("scafg_directed", "file"): "Directed recipe, file order",
    ("scafg_directed", "shuffled"): "Directed recipe, cells shuffled",
    ("scafg", "file"): "As described (symmetric)",
}
_CONTROL_STYLES = {
    "order_only": ("Order only (no expression)", "--"),
    "majority": ("Largest class", ":"),
}
_ACCURACY_LABEL = "Accuracy on all cells (%)"


def plot_accuracy_by_epochs(scores: pd.DataFrame) -> Figure:
    """Draw Figures 3 and 5: the mean over seeds for k = 2, 3 and 4, and over every k."""
    panels, epochs = _split_panels(scores), sorted(set(scores.epochs))
    figure, axes = create_figure(
        1, len(panels), (1.2 + 2.3 * max(2, len(panels)), 3.3), sharey=True, squeeze=False
    )
    for axis, (title, rows) in zip(axes[0], panels.items(), strict=True):
        for k, marker in zip((2, 3, 4), "osD", strict=True):
            k_rows = rows[rows.k == k]
            label = f"k = {k} ({_describe_graph(k_rows)})"
            axis.plot(_average_by_epochs(k_rows), marker=marker, markersize=4, label=label)
        axis.plot(_average_by_epochs(rows), marker="^", markersize=4, label="Mean of k = 1 to 9")
        for method, (label, style) in _CONTROL_STYLES.items():
            if len(control_rows := scores[scores.method == method]):
                axis.plot(
                    _average_by_epochs(control_rows), style, color="black", linewidth=1, label=label
                )
        axis.set(title=title, xlabel="Epochs", xticks=epochs, ylim=(0, 102))
    axes[0, 0].set_ylabel(_ACCURACY_LABEL)
    _add_title_and_legend(figure, axes, scores, "mean")
    return figure


def plot_accuracy_by_fusion(scores: pd.DataFrame) -> Figure:
    """Draw Figure 4: box plots over seeds, for each number of fused matrices and epoch count."""
    panels, epochs = _split_panels(scores), sorted(set(scores.epochs))
    size = (0.8 + 3.1 * max(2, len(panels)), 1.3 + 1.8 * len(epochs))
    figure, axes = create_figure(
        len(epochs), len(panels), size, sharex=True, sharey=True, squeeze=False
    )
    for row_axes, epoch_count in zip(axes, epochs, strict=True):
        for axis, (title, rows) in zip(row_axes, panels.items(), strict=True):
            by_k = rows[rows.epochs == epoch_count].groupby("k")
            axis.boxplot(
                [100 * group.accuracy_all for _, group in by_k],
                patch_artist=True,
                manage_ticks=False,
                boxprops={"facecolor": PALETTE[5], "linewidth": 0.6},
                medianprops={"color": PALETTE[1]},
                flierprops={"markersize": 2},
            )
            for method, (label, style) in _CONTROL_STYLES.items():
                if len(control_rows := scores[scores.method == method]):
                    control_mean = _average_by_epochs(control_rows)[epoch_count]
                    axis.axhline(
                        control_mean, linestyle=style, color="black", linewidth=1, label=label
                    )
            densities = by_k.density.first()
            axis.set_xticks(LEVELS, [f"{k}\n{100 * densities[k]:.0f}" for k in LEVELS])
            axis.set(title=f"{title}; {epoch_count} epochs", ylim=(0, 102))
        row_axes[0].set_ylabel(_ACCURACY_LABEL)
    for axis in axes[-1]:
        axis.set_xlabel("Fused matrices k, and graph density (%)")
    _add_title_and_legend(figure, axes, scores, "spread")
    return figure


def _split_panels(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = dict(list(scores.groupby(["method", "cell_order"])))
    return {title: groups[key] for key, title in _PANEL_TITLES.items() if key in groups}


def _average_by_epochs(rows: pd.DataFrame) -> pd.Series:
    return 100 * rows.groupby("epochs").accuracy_all.mean()


def _describe_graph(rows: pd.DataFrame) -> str:
    return f"threshold {rows.threshold.iloc[0]:.1f}, density {rows.density.iloc[0]:.1%}"


def _add_title_and_legend(figure: Figure, axes: Any, scores: pd.DataFrame, statistic: str) -> None:
    figure.suptitle(
        f"{scores.dataset.iloc[0]}: {scores.label_fraction.iloc[0]:.0%} of labels, "
        f"{statistic} over {scores.seed.nunique()} seeds"
    )
    handles, labels = axes[0, 0].get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=2)
