"""Read AnnData from memory, from h5ad files and zarr stores, and from MuData."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from celltaxa.cells.io.assay_selection import read_assay
from celltaxa.cells.io.backed_arrays import open_dense, open_sparse
from celltaxa.cells.io.contents import Contents, Layer
from celltaxa.cells.io.data_frames import decode_strings, is_group, read_frame
from celltaxa.cells.io.lazy_matrices import LazyCsr

if TYPE_CHECKING:
    from anndata import AnnData

_Element = tuple[Any, pd.DataFrame]
"""A matrix and its `var`."""


def read_anndata(adata: "AnnData") -> Contents:
    layers = {name: (adata.layers[name], adata.var) for name in filter(None, adata.layers)}
    main = (adata.X, adata.var) if not adata.isbacked or "X" in adata.file else None
    raw = None if adata.raw is None else (adata.raw.X, adata.raw.var)
    coordinates = _convert_coordinates(adata.obsm.get("spatial"), adata.n_obs)
    return Contents(adata.obs, _collect_layers(layers, main, raw), coordinates=coordinates)


def read_anndata_group(group: Any) -> Contents:
    """Read `obs`, `var` and the coordinates of an HDF5 or zarr group. Matrices open lazily."""
    cells, genes = read_frame(group["obs"]), read_frame(group["var"])
    layer_group = group["layers"] if "layers" in group else {}  # noqa: SIM401
    layers = {name: (layer_group[name], genes) for name in layer_group}
    main = (group["X"], genes) if "X" in group else None
    has_raw = "raw" in group and is_group(group["raw"]) and "X" in group["raw"]
    raw = (group["raw/X"], read_frame(group["raw/var"])) if has_raw else None
    return Contents(
        cells,
        _collect_layers(layers, main, raw),
        coordinates=_read_coordinates(group, len(cells)),
        obsm_group=group["obsm"] if "obsm" in group and is_group(group["obsm"]) else None,
    )


def read_mudata(root: Any, layer: str | None) -> Contents:
    """Read one modality, and add the global `obs` columns and coordinates that it lacks."""
    modalities = root["mod"]
    contents = read_assay(
        list(modalities), lambda name: read_anndata_group(modalities[name]), layer
    )
    cells, coordinates = contents.cells, contents.coordinates
    global_cells = read_frame(root["obs"])
    is_first = ~global_cells.index.duplicated()
    if (
        coordinates is None
        and (global_coordinates := _read_coordinates(root, len(global_cells))) is not None
    ):
        frame = pd.DataFrame(global_coordinates, global_cells.index)
        coordinates = frame[is_first].reindex(cells.index).to_numpy()
    extra_columns = global_cells.loc[is_first, ~global_cells.columns.isin(cells.columns)]
    cells = pd.concat([cells, extra_columns.reindex(cells.index)], axis=1)
    return replace(contents, cells=cells, coordinates=coordinates)


def _collect_layers(
    layers: dict[str, _Element], main: _Element | None, raw: _Element | None
) -> dict[str, Layer]:
    """Name every matrix. `.raw` is `raw.X` if a layer is called `raw`."""
    elements = {"layers/X" if name == "X" else name: layers[name] for name in layers}
    if main is not None:
        elements["X"] = main
    if raw is not None:
        elements["raw.X" if "raw" in layers else "raw"] = raw
    return {
        name: Layer(partial(_open_values, values), genes)
        for name, (values, genes) in elements.items()
        if is_group(values) or len(getattr(values, "shape", None) or ()) == 2
    }


def _open_values(values: Any) -> Any:
    if sparse.issparse(values):
        return LazyCsr.from_sparse(values)
    if isinstance(values, np.ndarray | pd.DataFrame):
        return np.asarray(values)
    values = getattr(values, "group", values)  # A backed AnnData wraps the group.
    if hasattr(values, "compute"):  # A Dask array.
        return _open_values(values.compute())
    if not is_group(values):
        return open_dense(values)
    encoding = values.attrs.get("encoding-type", values.attrs.get("h5sparse_format"))
    shape = values.attrs.get("shape", values.attrs.get("h5sparse_shape"))
    return open_sparse(values, shape, is_csc=decode_strings(encoding)[0].startswith("csc"))


def _read_coordinates(group: Any, cell_count: int) -> NDArray[np.float64] | None:
    if "obsm" not in group or not is_group(group["obsm"]) or "spatial" not in group["obsm"]:
        return None
    element = group["obsm/spatial"]
    values = read_frame(element) if is_group(element) else element[...]
    return _convert_coordinates(values, cell_count)


def _convert_coordinates(values: Any, cell_count: int) -> NDArray[np.float64] | None:
    """Return `values` as floats if they are two or three numbers for each cell, or else None."""
    array = np.asarray(values)
    is_valid = array.shape in ((cell_count, 2), (cell_count, 3)) and array.dtype.kind in "iuf"
    return array.astype(np.float64) if is_valid else None
