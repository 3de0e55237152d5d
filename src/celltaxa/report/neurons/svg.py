"""Convert a neuron's thumbnail to SVG paths."""

from typing import NamedTuple

import numpy as np

from celltaxa.array_types import Floats
from celltaxa.neurons.io.morphology import APICAL, AXON, SOMA

VIEWBOX_SIZE = 400
"""The width and height of the view box. Integer coordinates keep the paths short."""
_MARGIN = 12
_NEURITE_CLASSES = {AXON: "axon", APICAL: "apical"}
# The scale bar spans at most a third of the extent; the lower divisor allows for rounding.
_SCALE_BAR_DIVISOR, _MIN_SCALE_BAR_DIVISOR = 3, 2.99


class Drawing(NamedTuple):
    paths: dict[str, str]
    """Path data by CSS class. The axon is first, so it is drawn underneath."""
    soma: tuple[int, int] | None
    scale_bar_length: int
    """In view box units."""
    scale_bar_micrometres: float


def draw_thumbnail(thumbnail: Floats) -> Drawing:
    types, points, parents = (
        thumbnail[:, 0],
        thumbnail[:, 1:3] * [1, -1],
        thumbnail[:, 3].astype(int),
    )
    extent = float(np.ptp(points, axis=0).max()) or 1.0
    scale = (VIEWBOX_SIZE - 2 * _MARGIN) / extent
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    pixels = np.round((points - centre) * scale + VIEWBOX_SIZE / 2).astype(int).tolist()

    commands: dict[str, list[str]] = {"axon": [], "dendrite": [], "apical": []}
    current_points: dict[str, list[int]] = {}
    for row in np.flatnonzero((parents >= 0) & (types != SOMA)).tolist():
        css_class = _NEURITE_CLASSES.get(int(types[row]), "dendrite")
        start, end = pixels[parents[row]], pixels[row]
        if start != end:
            move = "" if current_points.get(css_class) == start else f"M{start[0]} {start[1]}l"
            commands[css_class].append(f"{move}{end[0] - start[0]} {end[1] - start[1]} ")
            current_points[css_class] = end
    soma_rows = np.flatnonzero(types == SOMA)
    magnitude = 10 ** np.floor(np.log10(extent / _SCALE_BAR_DIVISOR))
    lengths = [magnitude * multiple for multiple in (1, 2, 5)]
    max_length = extent / _MIN_SCALE_BAR_DIVISOR
    scale_bar_micrometres = float(max(length for length in lengths if length <= max_length))
    return Drawing(
        {
            css_class: "".join(path).replace(" -", "-")
            for css_class, path in commands.items()
            if path
        },
        tuple(pixels[soma_rows[0]]) if len(soma_rows) else None,
        round(scale_bar_micrometres * scale),
        scale_bar_micrometres,
    )
