"""Color palettes for figures and HTML reports. This module does not import matplotlib."""

from collections.abc import Iterable
from itertools import cycle

# The Okabe-Ito palette, which is distinguishable under the common color vision deficiencies.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666", "#F0E442")
GREY = "#B9BFC6"
"""The color of unlabelled items. No class is assigned a grey."""

# No larger palette is colorblind-safe, so plots that use these colors also print class names.
_EXTENDED_PALETTE = (
    *("#6A3D9A", "#8C564B", "#8FB339", "#B2182B", "#0F4C5C", "#F4A3A0", "#17BECF", "#B39DDB"),
    *("#7A6A00", "#E7298A", "#1B5E20", "#D2B48C", "#283593", "#7FD1AE", "#7B1F4B", "#FF8A50"),
    *("#4F8A8B", "#C158DC", "#5D3A00", "#9DB8F0", "#C9C56A", "#A85C32", "#5C6BC0", "#43C04F"),
)
_CLASS_COLORS = (*PALETTE[:6], *_EXTENDED_PALETTE)


def assign_class_colors(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a color. The first are the most distinct, and colors repeat after 30."""
    return dict(zip(names, cycle(_CLASS_COLORS)))
