"""Read the multidimensional cell metadata of an input, which only its copies need."""

import logging
import warnings
from typing import Any

import numpy as np
import pandas as pd
from anndata import OldFormatWarning
from anndata.io import read_elem

from celltaxa.cells.io.matrix import Matrix
from celltaxa.io.read_errors import add_path_to_errors

log = logging.getLogger(__name__)


def read_obsm(matrix: Matrix) -> dict[str, Any]:
    """Return the `obsm` of an h5ad, h5mu or zarr input, and any spatial coordinates."""
    obsm: dict[str, Any] = {}
    if matrix.path and matrix.open_obsm:
        group = matrix.open_obsm()
        with add_path_to_errors(matrix.path):
            obsm = _read_group(group, matrix)
    if matrix.coordinates is not None:
        obsm.setdefault("spatial", matrix.coordinates)
    return obsm


def _read_group(group: Any, matrix: Matrix) -> dict[str, Any]:
    obsm = {}
    row_indices = np.s_[:] if matrix.source_indices is None else matrix.source_indices
    for key in group:
        with warnings.catch_warnings(action="ignore", category=OldFormatWarning):
            value = read_elem(group[key])
        if isinstance(value, pd.DataFrame):
            obsm[key] = value.iloc[row_indices].set_axis(matrix.cells.index)
        elif hasattr(value, "shape"):
            obsm[key] = value[row_indices]
        else:
            log.warning("%s: obsm[%r] is not an array, and is not copied.", matrix.path, key)
    return obsm
