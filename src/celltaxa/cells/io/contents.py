"""The format-independent contents of a file, before a layer is selected or features are removed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from celltaxa.errors import InputError

CellsIn = Literal["rows", "columns"]

MAX_CELLS = 20_000_000  # An unfiltered 10x matrix has up to 7.4 million barcodes.
MAX_GENES = 1_000_000


@dataclass(frozen=True)
class ReadOptions:
    """Read options: the layer, and known names from which a table's orientation is inferred."""

    cells_in: CellsIn | None = None
    cell_names: Collection[str] = ()
    """Cell names from a label table."""
    gene_names: Collection[str] = ()
    """Gene names from a reference or a marker list."""
    metadata_columns: Collection[str] = ()
    """Names of cell metadata, such as the label and batch columns."""
    annotation_columns: Collection[str] = ()
    """Table columns that hold no expression, in either orientation."""
    layer: str | None = None
    """A layer, an assay or `assay/layer`. None selects the counts, or else unscaled values."""


@dataclass(frozen=True)
class Layer:
    """One matrix of a file: X, raw, an AnnData or Seurat layer, or a SingleCellExperiment assay."""

    open_values: Callable[[], Any]
    """Returns cells x genes, in any form that `lazy_matrices` reads."""
    genes: pd.DataFrame


@dataclass(frozen=True)
class Contents:
    cells: pd.DataFrame
    layers: dict[str, Layer]
    """By name. The main matrix, if the file has one, is `X`."""
    notes: list[str] = field(default_factory=list)
    coordinates: NDArray[np.float64] | None = None
    """Spatial coordinates, of shape (cell_count, 2) or (cell_count, 3)."""
    is_filtered: bool | None = None
    """Whether cell calling has removed the empty droplets; None if the source does not state it."""
    assay_path: tuple[str, ...] = ()
    """The R object, Seurat assay or MuData modality that contains `layers`, outermost first."""
    other_assays: tuple[str, ...] = ()
    """The objects, assays or modalities that were not read."""
    obsm_group: Any = None
    """The unread HDF5 or zarr group `obsm` of an AnnData file."""

    @classmethod
    def from_matrix(
        cls, values: Any, cells: pd.DataFrame, genes: pd.DataFrame, *notes: str
    ) -> "Contents":
        """Return the contents of a file with a single matrix."""
        return cls(cells, {"X": Layer(lambda: values, genes)}, list(notes))


def make_index_frame(names: Any) -> pd.DataFrame:
    """Return a frame with `names` as its index and no columns."""
    return pd.DataFrame(index=pd.Index(names, dtype=object))


def check_size(cell_count: int, gene_count: int) -> None:
    for count, limit, unit in ((cell_count, MAX_CELLS, "cells"), (gene_count, MAX_GENES, "genes")):
        if count > limit:
            raise InputError(f"{count:,} {unit} exceed the limit of {limit:,}. Split the data.")
