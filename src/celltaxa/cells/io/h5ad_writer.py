"""Build writable AnnData objects, and write h5ad files in row blocks."""

import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem

from celltaxa.cells.io.lazy_matrices import list_row_slices, read_rows
from celltaxa.io.hdf5_writer import write_hdf5

_CHUNK_LENGTH = 2**16


def build_anndata(
    obs: pd.DataFrame, var: pd.DataFrame | None = None, values: Any = None
) -> AnnData:
    """Build an AnnData whose `obs` and `var` can be written to an h5ad file."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        return AnnData(values, _sanitise_frame(obs), None if var is None else _sanitise_frame(var))


def write_h5ad(path: str | Path, values: Any, adata: AnnData, var: pd.DataFrame) -> None:
    """Write `values` as X, `var`, and the `obs`, `obsm` and `uns` of `adata`.

    `values` is a matrix in memory or on disk, or None for a file without X.
    """

    def write_file(temporary_path: Path) -> None:
        file = h5py.File(temporary_path, "w")
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        if values is not None:
            _write_csr(file.create_group("X"), values)
        obsm = {
            key: _sanitise_frame(value) if isinstance(value, pd.DataFrame) else value
            for key, value in adata.obsm.items()
        }
        frames = {"obs": _sanitise_frame(adata.obs), "var": _sanitise_frame(var)}
        write_elements(file, frames | {"obsm": obsm, "uns": dict(adata.uns)})
        file.close()

    write_hdf5(write_file, path)


def write_elements(group: h5py.Group, elements: dict[str, Any]) -> None:
    """Write each of `elements` under its key in `group`, in anndata's encoding."""
    with anndata.settings.override(allow_write_nullable_strings=True):
        for key, element in elements.items():
            write_elem(group, key, element)


def _write_csr(group: h5py.Group, values: Any) -> None:
    """Write `values` as a CSR matrix, with one row block in memory at a time."""
    group.attrs.update(
        {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": values.shape}
    )
    for name, dtype in (("data", np.float32), ("indices", np.int32)):
        group.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=(_CHUNK_LENGTH,))
    indptr_blocks = [np.zeros(1, np.int64)]
    for row_slice in list_row_slices(values):
        block, offset = read_rows(values, row_slice).sorted_indices(), indptr_blocks[-1][-1]
        for name in ("data", "indices"):
            group[name].resize((offset + block.nnz,))
            group[name][offset:] = getattr(block, name)
        indptr_blocks.append(offset + block.indptr[1:].astype(np.int64))
    indptr = np.concatenate(indptr_blocks)
    group["indptr"] = indptr.astype(np.int32) if indptr[-1] <= np.iinfo(np.int32).max else indptr


def _sanitise_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with unique HDF5-safe column names, and mixed object columns as categories."""
    columns: dict[str, Any] = {}
    for key, column in frame.items():
        name = str(key).replace("/", "_") or "unnamed"
        shadows_index = name == frame.index.name and list(column) != list(frame.index)
        while name in (*columns, "_index", ".") or (shadows_index and name == frame.index.name):
            name += "_"
        if column.dtype == "category" and column.cat.categories.inferred_type.startswith("mixed"):
            column = column.astype(object)
        if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) != "string":
            column = column.map(str, na_action="ignore").astype("category")
        columns[name] = column.array
    return pd.DataFrame(columns, frame.index.astype(str).astype(object))
