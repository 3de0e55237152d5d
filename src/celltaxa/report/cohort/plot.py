"""Plot each type's proportion in each sample, by condition."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from celltaxa.plotting.colors import assign_class_colors
from celltaxa.plotting.style import create_figure

MAX_LABEL_COUNT, MAX_CONDITION_COUNT = 60, 12
_WIDTH = 10


def plot_composition(proportions: pd.DataFrame, conditions: pd.Series) -> Figure:
    """Return a strip plot with a panel for each label, a dot for each sample, and medians.

    `proportions` has shape (sample_count, label_count), and `conditions` is indexed by sample.
    """
    if proportions.empty:
        figure, axis = create_figure(size=(4, 1))
        axis.set_axis_off()
        axis.set_title("No sample was labelled")
        return figure
    labels = proportions.columns[:MAX_LABEL_COUNT]
    sizes = conditions.value_counts(sort=False)
    sizes = sizes[sizes.index.isin(sizes.nlargest(MAX_CONDITION_COUNT).index)]
    colors = assign_class_colors(sizes.index)
    column_count = min(len(labels), 4 if len(labels) <= 24 else 5)
    row_count = -(-len(labels) // column_count)
    size = _WIDTH, 0.3 + row_count * (0.6 + 0.24 * len(sizes))
    figure, axes = create_figure(row_count, column_count, size, sharey=True, squeeze=False)
    for axis, label in zip(axes.flat, labels, strict=False):
        for level, name in enumerate(sizes.index):
            values = 100 * proportions.loc[conditions == name, label].to_numpy()
            # A golden-ratio sequence gives even, deterministic jitter.
            jitter = (np.arange(len(values)) * 0.618 + 0.5) % 1 - 0.5
            dots = {"markersize": 4.5 if len(values) < 30 else 2.5, "markeredgewidth": 0}
            axis.plot(
                values,
                level + 0.5 * jitter,
                "o",
                color=colors[name],
                alpha=0.7,
                clip_on=False,
                **dots,
            )
            if len(values) > 2:
                axis.vlines(np.median(values), level - 0.38, level + 0.38, "black", linewidth=1)
        axis.set_title(
            fill(label, 130 // column_count, max_lines=3, placeholder="…"), fontsize=8, loc="left"
        )
        axis.set_xlim(0, 105 * proportions[label].max() or 1)
        axis.xaxis.set_major_locator(MaxNLocator(4))
        axis.tick_params("y", length=0)
    for axis in axes.flat[len(labels) :]:
        axis.set_axis_off()
    names = [
        fill(f"{name} ({size})", 24, max_lines=2, placeholder="…") for name, size in sizes.items()
    ]
    axes[0, 0].set_yticks(range(len(sizes)), names)
    axes[0, 0].set_ylim(len(sizes) - 0.4, -0.6)
    figure.supxlabel("Percent of a sample's cells", fontsize=8)
    return figure
