"""The representation of loaded cells, independent of their source format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy import sparse

from celltaxa.array_types import Labels
from celltaxa.cells.io.lazy_matrices import read_rows

if TYPE_CHECKING:
    from celltaxa.cells.io.matrix import Matrix


@dataclass(frozen=True)
class Sample:
    """The cells of a query or a reference. Each label array has shape (cell_count,)."""

    name: str
    values: Any
    """Expression of shape (cell_count, gene_count), in memory or on disk. Use `block`."""
    cells: pd.Index
    genes: pd.DataFrame
    """Indexed by name. The optional column `other_name` has a symbol's id, or an id's symbol."""
    labels: Labels
    batches: Labels | None = None
    clusters: Labels | None = None
    """The cluster ids that the user supplied."""
    source_names: Labels | None = None
    """The name of each cell's source matrix, if the run has several."""
    notes: list[str] = field(default_factory=list)
    """Messages on what loading excluded and assumed."""
    matrices: Sequence["Matrix"] = ()
    """The source matrices, with their cell and gene metadata."""

    def read_block(self, row_slice: slice) -> sparse.csr_array:
        """Read consecutive rows as float32. The result may be a view, so do not modify it."""
        return read_rows(self.values, row_slice)
