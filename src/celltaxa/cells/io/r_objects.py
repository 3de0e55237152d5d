"""Read Seurat objects, SingleCellExperiments and matrices from .rds and .rda files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from scipy import sparse

from celltaxa.array_types import Indices, Mask
from celltaxa.cells.io.assay_selection import find_name, read_assay, remove_assay_prefix
from celltaxa.cells.io.column_mapping import map_columns_lazily
from celltaxa.cells.io.contents import Contents, Layer, ReadOptions, make_index_frame
from celltaxa.cells.io.hdf5 import add_identities
from celltaxa.cells.io.lazy_matrices import LazyCsr, load_into_memory, stack_blocks
from celltaxa.cells.io.orientation import infer_from_labels, infer_from_names
from celltaxa.cells.io.r_values import RValue, parse_r_objects
from celltaxa.errors import InputError, format_examples

_SEURAT_LAYERS = ("counts", "data", "scale.data")


def read_r_file(file: BinaryIO, options: ReadOptions) -> Contents:
    objects = parse_r_objects(file)
    class_names = [name for value in objects.values() for name in value.get_strings("class")]
    if len(objects) == 1 and _get_reader(value := next(iter(objects.values()))) is None:
        objects = value.items or objects  # A list, such as Read10X returns.
    readers = {name: reader for name, value in objects.items() if (reader := _get_reader(value))}
    if not readers:
        raise InputError(
            f"holds {format_examples(class_names) or 'plain values'}, "
            "and no Seurat object, SingleCellExperiment or matrix."
        )

    def read_object(name: str) -> Contents:
        layer = remove_assay_prefix(options.layer, name)
        return readers[name](objects[name], replace(options, layer=layer))

    # Beside a Seurat object or a SingleCellExperiment, a matrix is read only on request.
    requested_name = find_name(readers, options.layer or "")
    names = [
        name for name in readers if readers[name] is not _read_matrix or name == requested_name
    ]
    contents = read_assay(names or readers, read_object, options.layer)
    if not contents.layers:
        raise InputError(
            "its values are stored in other files, as with BPCells or HDF5Array. "
            'Load them with as(counts, "dgCMatrix"), and save the object again.'
        )
    return contents


def _get_reader(value: RValue) -> Callable[[RValue, ReadOptions], Contents] | None:
    if "meta.data" in value.slots and value.slots.keys() & {"active.assay", "raw.data"}:
        return _read_seurat
    if {"colData", "assays"} <= value.slots.keys():
        return _read_experiment
    return _read_matrix if value.is_matrix() or _is_numeric_frame(value) else None


def _read_seurat(seurat: RValue, options: ReadOptions) -> Contents:
    cells = seurat.slots["meta.data"].to_frame()
    if identities := seurat.get_slot("active.ident") or seurat.get_slot("ident"):
        labels = pd.Series(identities.to_vector(), identities.get_strings("names") or cells.index)
        add_identities(cells, pd.Categorical(labels.reindex(cells.index)))
    if "assays" not in seurat.slots:  # Version 2 has the slots of an assay in the object itself.
        return _read_seurat_assay(seurat, cells)
    assays = seurat.slots["assays"].items
    return read_assay(
        assays,
        lambda name: _read_seurat_assay(assays[name], cells),
        options.layer,
        *seurat.get_strings("active.assay"),
    )


def _read_seurat_assay(assay: RValue, cells: pd.DataFrame) -> Contents:
    if "layers" in assay.slots:
        return _read_seurat_v5_assay(assay, cells)
    layers = {}
    for slot in ("raw.data", *_SEURAT_LAYERS):
        if (matrix := assay.get_slot(slot)) and (matrix.is_matrix() or _is_numeric_frame(matrix)):
            gene_names, cell_names = _get_axis_names(matrix)
            # Version 2 keeps the counts of cells that were filtered out.
            cell_indices = pd.Index(cell_names).get_indexer(cells.index)
            if gene_names and (cell_indices >= 0).all():
                layers["counts" if slot == "raw.data" else slot] = Layer(
                    partial(_select_cells, matrix, cell_indices),
                    _build_gene_frame(gene_names, assay.get_slot("meta.features")),
                )
    return Contents(cells, layers)


def _read_seurat_v5_assay(assay: RValue, cells: pd.DataFrame) -> Contents:
    """An Assay5's layers have no dimnames, and each may cover a subset of the cells and genes."""
    cell_masks, gene_masks = (_read_log_map(assay.slots[key]) for key in ("cells", "features"))
    genes = _build_gene_frame(gene_masks.index.tolist(), assay.get_slot("meta.data"))
    matrices = {
        name: matrix for name, matrix in assay.slots["layers"].items.items() if matrix.is_matrix()
    }
    layers = {}
    for layer in dict.fromkeys((*_SEURAT_LAYERS, *matrices)):
        # A split layer is stored as `counts.sample1`, `counts.sample2` and so on.
        names = [name for name in matrices if name.startswith(f"{layer}.")]
        # Read10X's list also gives `counts.Antibody Capture`, for the same cells.
        names.sort(key=lambda name: "Gene Expression" not in name)
        if layer in matrices:
            names.insert(0, layer)
        if names and cell_masks[names].any(axis=1).all():
            first_indices = cell_masks[names].to_numpy().argmax(axis=1)
            names = [names[index] for index in np.unique(first_indices)]
            has_gene = gene_masks[names].any(axis=1).to_numpy()
            open_values = partial(
                _join_layers,
                [matrices[name] for name in names],
                cell_masks[names].to_numpy(),
                gene_masks[names].to_numpy()[has_gene],
            )
            layers[layer] = Layer(open_values, genes[has_gene])
    return Contents(cells.reindex(cell_masks.index), layers)


def _read_log_map(log_map: RValue) -> pd.DataFrame:
    """Convert Seurat's LogMap: the mask of the cells, or genes, (rows) in each layer (columns)."""
    names, layer_names = log_map.get_dimnames()
    masks = log_map.to_vector().reshape((len(names), len(layer_names)), order="F") == 1
    return pd.DataFrame(masks, pd.Index(names, dtype=object), layer_names)


def _join_layers(matrices: list[RValue], cell_masks: Mask, gene_masks: Mask) -> Any:
    """The masks have a column per matrix. A cell in several matrices is read from the first."""
    if len(matrices) == 1:
        return _transpose_matrix(matrices[0])
    blocks = [
        load_into_memory(
            map_columns_lazily(_transpose_matrix(matrix), np.flatnonzero(mask), len(gene_masks))
        )
        for matrix, mask in zip(matrices, gene_masks.T, strict=True)
    ]
    cell_indices = np.concatenate([np.flatnonzero(mask) for mask in cell_masks.T])
    return stack_blocks(blocks)[np.unique(cell_indices, return_index=True)[1]]


def _read_experiment(experiment: RValue, _: ReadOptions) -> Contents:
    container = experiment.slots["assays"]
    # Before Bioconductor 3.10 the assays were stored in an environment.
    assay_list = (
        container.get_slot("data") or container.items.get(".->data") or container.items["data"]
    )
    assays = {name: assay for name, assay in assay_list.items.items() if assay.is_matrix()}
    cells = experiment.slots["colData"].to_frame()
    if not assays:
        return Contents(cells, {})
    row_names, column_names = _get_axis_names(next(iter(assays.values())))
    if isinstance(cells.index, pd.RangeIndex):
        has_barcodes = "Barcode" in cells and cells["Barcode"].is_unique
        index = pd.Index(list(cells["Barcode"] if has_barcodes else column_names), dtype=object)
        cells = cells.reindex(range(len(column_names))).set_axis(index)
    genes = _build_gene_frame(
        experiment.get_strings("NAMES")
        or experiment.get_strings("rowRanges", "partitioning", "NAMES")
        or experiment.get_strings("rowRanges", "ranges", "NAMES")
        or row_names,
        experiment.get_slot("rowRanges", "elementMetadata")
        or experiment.get_slot("elementMetadata"),
    )
    layers = {name: Layer(partial(_transpose_matrix, assays[name]), genes) for name in assays}
    return Contents(cells, layers)


def _read_matrix(matrix: RValue, options: ReadOptions) -> Contents:
    """Genes are in rows, as is usual in R, unless the names show otherwise."""
    names = _get_axis_names(matrix)
    row_frame, column_frame = map(make_index_frame, names)
    cells_in = (
        options.cells_in or infer_from_labels(*names, options) or infer_from_names(*names, options)
    )
    values = _transpose_matrix(matrix)
    if cells_in == "rows":
        return Contents.from_matrix(load_into_memory(values).T.tocsr(), row_frame, column_frame)
    return Contents.from_matrix(values, column_frame, row_frame)


def _is_numeric_frame(value: RValue) -> bool:
    columns = (column.to_vector() for column in value.items.values())
    return "data.frame" in value.get_strings("class") and all(
        isinstance(column, np.ndarray) and column.dtype.kind in "if" for column in columns
    )


def _get_axis_names(matrix: RValue) -> tuple[list[str], list[str]]:
    """Return the row and column names. An axis without names is numbered from 0."""
    if not matrix.is_matrix():
        frame = matrix.to_frame()
        return list(map(str, frame.index)), list(frame)
    row_names, column_names = (
        names or list(map(str, range(size)))
        for names, size in zip(matrix.get_dimnames(), matrix.shape, strict=True)
    )
    return row_names, column_names


def _build_gene_frame(gene_names: list[str], metadata: RValue | None) -> pd.DataFrame:
    frame = metadata.to_frame() if metadata else pd.DataFrame()
    if len(frame) != len(gene_names):
        return make_index_frame(gene_names)
    return frame.set_axis(pd.Index(gene_names, dtype=object))


def _transpose_matrix(matrix: RValue) -> Any:
    """Convert R's genes x cells to cells x genes."""
    values = (matrix.to_matrix() if matrix.is_matrix() else matrix.to_frame().to_numpy()).T
    return LazyCsr.from_sparse(values) if sparse.issparse(values) else values


def _select_cells(matrix: RValue, cell_indices: Indices) -> Any:
    values = _transpose_matrix(matrix)
    is_identity = np.array_equal(cell_indices, np.arange(values.shape[0]))
    return values if is_identity else load_into_memory(values)[cell_indices]
