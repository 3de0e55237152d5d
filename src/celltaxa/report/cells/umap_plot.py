"""A matplotlib figure of the UMAP, coloured by label and by confidence."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from celltaxa.cells.result import Annotation
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.plotting.style import create_figure, save_figure
from celltaxa.report.cells.display import (
    assign_label_colors,
    select_displayed_cells,
    sort_label_counts,
)

_MAX_CELL_COUNT, _MAX_FLAGGED_COUNT = 5000, 100
_MAX_NAME_LENGTH = 32
_MAX_LEGEND_ENTRIES, _MAX_SAMPLE_COUNT = 20, 12
_RING = {"marker": "o", "markerfacecolor": "none", "markersize": 4, "markeredgewidth": 0.5}
_MARKER_STYLES: dict[str, Any] = {
    "given": _RING,
    "given, looks wrong": {"marker": "x", "markersize": 7},
    "suggested": _RING | {"marker": "*", "markersize": 9},
}


def plot_umaps(results: list[Annotation], *paths: Path) -> None:
    """Write a figure with a row for each of the first samples, in shared colours, to `paths`."""
    counts = [pd.Series(result.labels).value_counts() for result in results]
    colors = assign_label_colors(sort_label_counts(pd.concat(counts).groupby(level=0).sum()))
    row_count = min(len(results), _MAX_SAMPLE_COUNT)
    column_count = 1 if results[0].is_suggestion_only else 2
    size = 4.4 * column_count + 1.6, 4.2 * row_count
    figure, axes = create_figure(row_count, column_count, size, squeeze=False)
    for row_axes, result, sample_counts in zip(axes, results, counts, strict=False):
        _plot_sample(row_axes, result, sort_label_counts(sample_counts), colors)
    if row_count < len(results):
        figure.supxlabel(f"The first {row_count} of {len(results)} samples", fontsize=8)
    for path in paths:
        save_figure(figure, path.with_suffix(""), formats=(path.suffix[1:],))


def _plot_sample(axes: Any, result: Annotation, counts: pd.Series, colors: dict[str, str]) -> None:
    """Plot a subsample that includes the suggested cells and the first flagged cells."""
    rows, suggested = result.embedding.cell_indices, result.suggested_cells
    is_flagged, is_given = result.is_mislabelled[rows], result.is_given[rows]
    is_suggested = np.isin(rows, [] if suggested is None else suggested)
    mask = select_displayed_cells(result.labels[rows], _MAX_CELL_COUNT)
    mask |= is_suggested | (is_flagged & (is_flagged.cumsum() <= _MAX_FLAGGED_COUNT))
    points, rows = result.umap[mask].T, rows[mask]
    style = {"s": np.clip(8000 / len(rows), 2, 14), "linewidths": 0}

    axes[0].scatter(*points, c=[colors[name] for name in result.labels[rows]], **style)
    subtitle = f", {len(rows):,} of {len(result.names):,} cells" * (not mask.all())
    axes[0].set_title(f"Label: {result.sample.name}{subtitle}")
    legend, marker_masks = _build_legend(counts, colors), (is_given, is_flagged, is_suggested)
    for (text, marker), is_marked in zip(_MARKER_STYLES.items(), marker_masks, strict=True):
        if is_marked[mask].any():
            lines = axes[0].plot(*points[:, is_marked[mask]], linestyle="", color="black", **marker)
            legend.append((lines[0], text))
    axes[0].legend(*zip(*legend, strict=True), loc="center left", bbox_to_anchor=(1, 0.5))
    if len(axes) == 2:
        scatter = axes[1].scatter(*points, c=result.confidence[rows], vmin=0, vmax=1, **style)
        axes[1].set_title("Confidence in the best guess")
        axes[1].figure.colorbar(scatter, shrink=0.6)
    for axis in axes:
        axis.set_axis_off()


def _build_legend(counts: pd.Series, colors: dict[str, str]) -> list[tuple[Line2D, str]]:
    omitted = counts.index.drop(UNKNOWN, errors="ignore")[_MAX_LEGEND_ENTRIES:]
    entries = [
        (colors[name], f"{name[:_MAX_NAME_LENGTH]} ({count:,})")
        for name, count in counts.drop(omitted).items()
    ]
    if len(omitted):
        entries.append(("none", f"and {len(omitted)} rarer classes"))
    return [(Line2D([], [], marker="o", linestyle="", color=c), text) for c, text in entries]
