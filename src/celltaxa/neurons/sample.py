"""A set of neurons after loading: one row of features each, with labels and metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from celltaxa.array_types import Labels, Mask

# A soma with no neurites has less than this fraction of the median neuron's non-missing features.
_MIN_VALUE_FRACTION = 0.1


@dataclass(frozen=True)
class Neurons:
    files: list[str]
    """The paths of the tracings, or the names of a table's rows."""
    labels: Labels
    groups: Labels
    """Each neuron's archive, laboratory or animal; None where it is not known."""
    features: pd.DataFrame
    """Numeric, with NaN for a missing value."""
    source: str = ""
    thumbnails: Sequence[np.ndarray] | None = None
    """For tracings, the result of `create_thumbnail`; empty for an invalid file."""
    annotations: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The columns of a table that are not features, as text."""
    excluded_columns: Mapping[str, str] = field(default_factory=dict)
    """The reason that each of those columns is not a feature."""
    read_errors: Mapping[str, str] = field(default_factory=dict)
    """The error message for each invalid file."""

    @property
    def measured_mask(self) -> Mask:
        """The neurons with enough non-missing features to be classified."""
        value_counts = self.features.notna().sum(axis=1).to_numpy()
        return value_counts > _MIN_VALUE_FRACTION * np.median(value_counts)

    @property
    def train_mask(self) -> Mask:
        """The neurons that have both a label and measurements."""
        return pd.notna(self.labels) & self.measured_mask

    def select_rows(self, row_mask: Mask) -> Self:
        """Return the neurons in `row_mask`, without `annotations`."""
        rows = np.flatnonzero(row_mask).tolist()
        return replace(
            self,
            files=[self.files[row] for row in rows],
            labels=self.labels[rows],
            groups=self.groups[rows],
            features=self.features.iloc[rows].reset_index(drop=True),
            thumbnails=None if self.thumbnails is None else [self.thumbnails[row] for row in rows],
            annotations=pd.DataFrame(),
        )
