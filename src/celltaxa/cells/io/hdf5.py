"""Open HDF5 files, and read the 10x Genomics, loom and h5Seurat formats."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from celltaxa.cells.io.assay_selection import read_assay
from celltaxa.cells.io.backed_arrays import open_dense, open_sparse
from celltaxa.cells.io.contents import Contents, Layer, make_index_frame
from celltaxa.cells.io.data_frames import decode_strings, is_group, make_categorical, read_frame
from celltaxa.cells.io.lazy_matrices import load_into_memory
from celltaxa.errors import InputError, format_examples

_LOOM_CELL_KEYS = (
    "CellID",
    "obs_names",
    "cell_names",
    "CellName",
    "cell_id",
    "Barcode",
    "barcode",
)
_LOOM_GENE_KEYS = ("Gene", "var_names", "gene_names", "gene_name", "GeneName", "Accession")


def open_hdf5(path: Path) -> h5py.File:
    """Open a file for reading. Plugin filters (zstd, Blosc, LZ4) are loaded only if it has one."""
    file = h5py.File(path)
    if file.visititems(lambda _, element: _has_unavailable_filter(element) or None):
        import_module("hdf5plugin")  # The import registers the filters.
    return file


def _has_unavailable_filter(element: Any) -> bool:
    if not isinstance(element, h5py.Dataset):
        return False
    properties = element.id.get_create_plist()
    filter_ids = (properties.get_filter(index)[0] for index in range(properties.get_nfilters()))
    return not all(map(h5py.h5z.filter_avail, filter_ids))


def read_tenx(file: h5py.File) -> Contents:
    # Cell Ranger 2 writes one group per genome. Later versions write one group, `matrix`.
    groups = {
        name: group
        for name, group in file.items()
        if is_group(group) and {"barcodes", "indptr"} <= group.keys()
    }
    if not groups:
        raise InputError(
            "an HDF5 file, but not h5ad, h5mu, loom, h5Seurat or a 10x matrix. "
            f"It holds {format_examples(file, 6)}."
        )
    matrices, barcodes, genes = zip(*map(_read_genome, groups.values()), strict=True)
    if len(groups) == 1:
        return Contents.from_matrix(matrices[0], make_index_frame(barcodes[0]), genes[0])
    # In a filtered file, each genome lists only the barcodes that were called as its cells.
    cell_names = pd.Index(np.concatenate(barcodes)).unique()
    blocks = []
    for matrix, genome_barcodes in zip(matrices, barcodes, strict=True):
        # The index -1 of an absent barcode selects the appended row of zeros.
        padded = sparse.vstack([load_into_memory(matrix), sparse.csr_array((1, matrix.shape[1]))])
        blocks.append(padded.tocsr()[genome_barcodes.get_indexer(cell_names)])
    return Contents.from_matrix(
        sparse.hstack(blocks, format="csr"),
        make_index_frame(cell_names),
        pd.concat(genes),
        f"Joined the genes of the genomes {format_examples(groups, 6)}, by barcode.",
    )


def _read_genome(group: h5py.Group) -> tuple[Any, pd.Index, pd.DataFrame]:
    """Return the matrix, the barcodes and the features."""
    is_version_3 = "features" in group
    genes = _read_index_frame(group["features/name" if is_version_3 else "gene_names"])
    for column, key in (
        ("gene_ids", "features/id" if is_version_3 else "genes"),
        ("feature_types", "features/feature_type"),
    ):
        if key in group:
            genes[column] = decode_strings(group[key][:])
    values = open_sparse(group, group["shape"][:][::-1])
    return values, _read_index_frame(group["barcodes"]).index, genes


def read_loom(file: h5py.File) -> Contents:
    genes = read_frame(file["row_attrs"], _LOOM_GENE_KEYS)
    arrays = {"X": file["matrix"], **file.get("layers", {})}
    layers = {
        name: Layer(partial(open_dense, array, is_transposed=True), genes)
        for name, array in arrays.items()
    }
    return Contents(read_frame(file["col_attrs"], _LOOM_CELL_KEYS), layers)


def read_h5seurat(file: h5py.File, layer: str | None) -> Contents:
    cells = read_frame(file["meta.data"])
    cells.index = _read_index_frame(file["cell.names"]).index
    if "active.ident/levels" in file:
        identities = file["active.ident"]
        levels = np.array(decode_strings(identities["levels"][:]), dtype=object)
        add_identities(cells, make_categorical(identities["values"][:] - 1, levels))
    return read_assay(
        list(file["assays"]),
        lambda name: _read_h5seurat_assay(file["assays"][name], cells),
        layer,
        *decode_strings(file.attrs.get("active.assay", [])),
    )


def _read_h5seurat_assay(assay: h5py.Group, cells: pd.DataFrame) -> Contents:
    elements, layers = assay.get("layers", assay), {}
    for name in filter(elements.__contains__, ("counts", "data", "scale.data")):
        has_own_genes = name == "scale.data" and "scaled.features" in assay
        genes = _read_index_frame(assay["scaled.features" if has_own_genes else "features"])
        if is_group(elements[name]):
            open_values = partial(open_sparse, elements[name], (len(cells), len(genes)))
        else:
            open_values = partial(open_dense, elements[name])
        layers[name] = Layer(open_values, genes)
    return Contents(cells, layers)


def add_identities(cells: pd.DataFrame, identities: pd.Categorical) -> None:
    """Add Seurat's active identities as the column `ident`, unless a column already equals them."""
    labels = np.asarray(identities.astype(str))
    text_columns = cells.select_dtypes(["category", "object"])
    if "ident" not in cells and not any(
        (labels == text_columns[key].astype(str)).all() for key in text_columns
    ):
        cells["ident"] = identities


def _read_index_frame(dataset: h5py.Dataset) -> pd.DataFrame:
    return make_index_frame(decode_strings(dataset[:]))
