"""What all plots of cells share: which cells are drawn, and the labels' order and colours."""

import numpy as np
import pandas as pd

from celltaxa.array_types import Labels, Mask
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.plotting.colors import GREY, assign_class_colors

_MIN_CELLS_PER_LABEL = 20


def select_displayed_cells(labels: Labels, max_cell_count: int) -> Mask:
    """Select the first cells in embedding order, a random sample, and some of every label."""
    codes = pd.Series(pd.factorize(labels)[0])
    is_in_quota = (codes.groupby(codes).cumcount() < _MIN_CELLS_PER_LABEL).to_numpy()
    return (np.arange(len(labels)) < max_cell_count) | is_in_quota


def sort_label_counts(counts: pd.Series) -> pd.Series:
    """Sort by decreasing count, with `unknown` last."""
    return counts[sorted(counts.index, key=lambda name: (name == UNKNOWN, -counts[name], name))]


def assign_label_colors(counts: pd.Series) -> dict[str, str]:
    return assign_class_colors(counts.index) | {UNKNOWN: GREY}
