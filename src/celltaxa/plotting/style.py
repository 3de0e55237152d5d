"""Create and save figures in the shared matplotlib style."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler

from celltaxa.io.atomic_write import write_atomically
from celltaxa.plotting.colors import PALETTE

# matplotlib's default font has Greek but no CJK glyphs. Most systems have one of these fonts.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei")

_RC_PARAMS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "font.family": ["sans-serif", *sorted({*fontManager.get_font_names()} & {*_FALLBACK_FONTS})],
    "font.size": 8,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals require embedded TrueType fonts.
    "savefig.dpi": 200,
    "svg.fonttype": "none",  # Keeps text elements, which a browser renders with its own fonts.
    "svg.hashsalt": "celltaxa",
    "text.parse_math": False,  # A `$` in a label is literal.
}
_METADATA_WITHOUT_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def create_figure(
    row_count: int = 1,
    column_count: int = 1,
    size: tuple[float, float] = (5.0, 3.4),
    **options: Any,
) -> tuple[Figure, Any]:
    """Return a figure of `size` inches and its axes. `options` are passed to `Figure.subplots`."""
    matplotlib.rcParams.update(_RC_PARAMS)
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(row_count, column_count, **options)


def save_figure(
    figure: Figure, stem: str | Path, formats: tuple[str, ...] = ("png", "pdf")
) -> None:
    """Write `{stem}.{extension}` for each extension in `formats`."""
    for extension in formats:
        with write_atomically(f"{stem}.{extension}") as temporary_path:
            # Omitting the date makes the bytes reproducible.
            figure.savefig(temporary_path, metadata=_METADATA_WITHOUT_DATE.get(extension))
        # The layout is valid for every format, and computing it costs as much as rendering.
        figure.set_layout_engine("none")
