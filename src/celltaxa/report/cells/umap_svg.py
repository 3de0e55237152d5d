"""UMAP plots of the cells, as SVG paths."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Indices, Labels
from celltaxa.cells.result import Annotation
from celltaxa.plotting.colors import assign_class_colors
from celltaxa.report.cells.display import select_displayed_cells
from celltaxa.report.cells.overview import Overview, get_sample_names

_VIEWBOX_SIZE, _MARGIN = 1000, 30
# A cell takes 10 bytes in each plot. More cells than these only overplot.
_MAX_CELLS_PER_PLOT, _MAX_TOTAL_CELLS, _MAX_SAMPLE_COUNT = 12_000, 60_000, 48
_DOT_SCALE, _DOT_SIZE_RANGE = 420, (4.5, 16)
_LAYER_COUNT = 6  # Colours are interleaved in layers, so that none hides the others.
_MIN_TEXT_DISTANCE = 34
_MIN_ANNOTATED_SIZE = 5  # The text of a few stray cells would appear to label their cluster.
_DENSITY_SAMPLE_SIZE, _DENSITY_BANDWIDTH = 150, 60
# By the lower bound of each bin. Low confidence is the most salient, also in greyscale.
CONFIDENCE_COLORS = {0: "#7A0177", 0.5: "#E8590C", 0.7: "#F5C04A", 0.9: "#BFD7E6"}

Paths = list[tuple[str, str]]
"""Pairs of a colour and the path data of its dots."""


@dataclass(frozen=True)
class UmapPlot:
    name: str
    cell_count: int
    displayed_count: int
    dot_size: float
    by_label: Paths
    by_confidence: Paths
    by_sample: Paths
    texts: list[tuple[str, int, int]]
    """The number of each label or unknown group, with its coordinates."""


def build_umap_plots(overview: Overview) -> list[UmapPlot]:
    results = overview.results[:_MAX_SAMPLE_COUNT]
    max_cell_count = min(_MAX_CELLS_PER_PLOT, _MAX_TOTAL_CELLS // len(results))
    return [_build_plot(result, overview, max_cell_count) for result in results]


def assign_sample_colors(overview: Overview) -> dict[str, str]:
    return assign_class_colors(overview.sample_counts.index)


def _build_plot(result: Annotation, overview: Overview, max_cell_count: int) -> UmapPlot:
    labels = result.labels[result.embedding.cell_indices]
    mask = select_displayed_cells(labels, max_cell_count)
    rows, points = result.embedding.cell_indices[mask], _scale_to_viewbox(result.umap[mask])
    dots = np.array([f"M{x} {y}h0" for x, y in points.tolist()], dtype=object)
    layers = np.arange(len(rows)) % _LAYER_COUNT
    bins = np.searchsorted(list(CONFIDENCE_COLORS), result.confidence[rows], side="right") - 1
    numbers = pd.Series(labels).map(overview.labels["number"]).to_numpy(object, copy=True)
    for named in overview.groups:
        if named.result is result:
            numbers[named.group.cells] = "U" + named.name.rpartition(" ")[2]
    sample_colors = pd.Series(assign_sample_colors(overview))[get_sample_names(result)[rows]]
    confidence_colors = np.array(list(CONFIDENCE_COLORS.values()), dtype=object)[bins]
    return UmapPlot(
        result.sample.name,
        len(result.names),
        len(rows),
        round(float(np.clip(_DOT_SCALE / len(rows) ** 0.5, *_DOT_SIZE_RANGE)), 1),
        _build_paths(dots, overview.labels["color"][labels[mask]].to_numpy(), layers),
        _build_paths(dots, confidence_colors, -bins),
        _build_paths(dots, sample_colors.to_numpy(), layers),
        _position_texts(points, numbers[mask]),
    )


def _scale_to_viewbox(points: Floats) -> Indices:
    low, high = points.min(axis=0), points.max(axis=0)
    scale = (_VIEWBOX_SIZE - 2 * _MARGIN) / np.maximum(high - low, 1e-9)
    return np.rint((points - (low + high) / 2) * scale + _VIEWBOX_SIZE / 2).astype(int)


def _build_paths(dots: Labels, colors: Labels, layers: Indices) -> Paths:
    grouped = pd.Series(dots).groupby([layers, colors])
    return [(color, "".join(group)) for (_, color), group in grouped]


def _position_texts(points: Indices, numbers: Labels) -> list[tuple[str, int, int]]:
    """Put each number at its cells' densest point that overlaps no other number."""
    texts: list[tuple[str, int, int]] = []
    sizes = pd.Series(numbers[numbers != ""]).value_counts()
    for number in sizes.index[sizes >= _MIN_ANNOTATED_SIZE]:
        members = points[numbers == number][:_DENSITY_SAMPLE_SIZE]
        distances = abs(members[:, None] - members).sum(axis=2)
        density = (1 / (1 + (distances / _DENSITY_BANDWIDTH) ** 2)).sum(axis=1)
        for x, y in members[np.argsort(-density, kind="stable")].tolist():
            if all(max(abs(x - text[1]), abs(y - text[2])) >= _MIN_TEXT_DISTANCE for text in texts):
                texts.append((number, x, y))
                break
    return texts
