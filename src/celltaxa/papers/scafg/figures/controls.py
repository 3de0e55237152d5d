"""Plot the accuracy of the directed recipe and of its controls."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from celltaxa.plotting.colors import PALETTE
from celltaxa.plotting.style import create_figure

_BAR_STYLES = {
    ("scafg_directed", "file"): ("Directed recipe, file order", PALETTE[0]),
    ("order_only", "file"): ("Order only (no expression values)", PALETTE[5]),
    ("scafg_directed", "shuffled"): ("Directed recipe, cells shuffled", PALETTE[1]),
    ("scafg", "file"): ("As described (symmetric edges)", PALETTE[4]),
    ("majority", "file"): ("Largest class", "#AAAAAA"),
}
"""The label and colour for each method and cell order."""
_MAX_COLUMN_COUNT = 3


def plot_controls(accuracy: pd.DataFrame, table2: pd.DataFrame, label_fraction: float) -> Figure:
    """Draw one panel a dataset, at the maximum epoch count: bars are means, and dots are seeds."""
    epochs = accuracy.epochs.max()
    scores, means = (
        table[(table.epochs == epochs) & (table.label_fraction == label_fraction)]
        for table in (accuracy, table2)
    )
    directed = means[(means.method == "scafg_directed") & (means.cell_order == "file")]
    column_count = min(len(directed), _MAX_COLUMN_COUNT)
    row_count = math.ceil(len(directed) / column_count)
    size = (2.4 + max(3.6, 2.4 * column_count), 0.8 + 1.8 * row_count)
    figure, axes = create_figure(row_count, column_count, size, sharey=True, squeeze=False)
    for axis, row in zip(axes.flat, directed.itertuples(), strict=False):
        groups = dict(list(scores[scores.dataset == row.dataset].groupby(["method", "cell_order"])))
        bar_keys = [key for key in _BAR_STYLES if key in groups]
        for position, key in enumerate(bar_keys):
            seed_scores = 100 * groups[key].accuracy_all
            axis.barh(position, seed_scores.mean(), 0.7, color=_BAR_STYLES[key][1])
            jitter = np.linspace(-0.22, 0.22, len(seed_scores))
            axis.plot(seed_scores, position + jitter, "o", color="black", markersize=1.8)
            axis.text(104, position, f"{seed_scores.mean():.1f}", va="center")
        title = f"{row.dataset}: graph density {row.density:.1%}"
        if pd.notna(row.published):
            axis.axvline(row.published, color="black", linestyle="--", linewidth=0.8)
            title += f"\npublished {row.published} (dashed)"
        axis.set_yticks(range(len(bar_keys)), [_BAR_STYLES[key][0] for key in bar_keys])
        axis.set_title(title, size=8)
        axis.set(xlim=(0, 115), ylim=(len(bar_keys) - 0.4, -0.6), xticks=range(0, 101, 25))
        axis.spines.bottom.set_bounds(0, 100)
        axis.set_xlabel("Accuracy on all cells (%)")
    for axis in axes.flat[len(directed) :]:
        axis.remove()
    figure.suptitle(f"SCAFG and its controls: {label_fraction:.0%} of labels, {epochs} epochs")
    return figure
