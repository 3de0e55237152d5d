"""`celltaxa.annotate` and `celltaxa.read`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from celltaxa.array_types import Labels
from celltaxa.cells.anndata_output import check_key_prefix, store_result
from celltaxa.cells.io.contents import CellsIn, ReadOptions
from celltaxa.cells.io.h5ad_writer import build_anndata
from celltaxa.cells.io.lazy_matrices import load_into_memory
from celltaxa.cells.io.matrix import open_matrix
from celltaxa.cells.loading import SampleLoader
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.reading import MarkerSource, read_markers
from celltaxa.cells.pipeline import annotate_sample
from celltaxa.cells.reference import Reference
from celltaxa.cells.reference_loading import load_reference
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.label_table import LabelSource, LabelTable
from celltaxa.labels.normalization import clean_labels
from celltaxa.labels.unlabelled import UNLABELLED


def annotate(
    adata: AnnData,
    label_key: str | None = None,
    *,
    reference: Reference | AnnData | str | Path | None = None,
    reference_key: str | None = None,
    reference_layer: str | None = None,
    markers: MarkerSource | None = None,
    marker_options: Mapping[str, Any] | None = None,
    tissue: str | None = None,
    layer: str | None = None,
    batch_key: str | None = None,
    cluster_key: str | None = None,
    cluster_labels: LabelSource | None = None,
    suggest: int = 0,
    unlabelled: Collection[str] = UNLABELLED,
    key_added: str = "celltaxa",
    copy: bool = False,
    threads: int | None = None,
) -> AnnData | None:
    """Annotate cell types from a few labels, a reference, marker genes, or any combination.

    Args:
        adata: Cells by genes: counts, TPM, log values or centred values. It may be backed.
        label_key: The column of `adata.obs` that holds the labels.
        reference: One study for label transfer: a `Reference`, a labelled AnnData, or a path.
        reference_key: The reference's label column, if that is not `label` or `cell_type`.
        reference_layer: As `layer`, for a reference that is not fitted yet.
        markers: A file, the name of a bundled list, a dict of genes by type, or a data frame.
        marker_options: How to read `markers`, by the keys `label_column`, `gene_column`,
            `score_column`, `sign_column`, `sheet` and `ignore_columns`.
        tissue: The tissue to use, if `markers` covers several.
        layer: The matrix of `adata` to read: "X", "raw" or a key of `adata.layers`. By default,
            the counts wherever they are stored.
        batch_key: A column of `adata.obs` with each cell's batch, for batch correction.
        cluster_key: A column of `adata.obs` with each cell's cluster, instead of Leiden clusters.
        cluster_labels: Labels for the clusters in `cluster_key`: a mapping, a series, a data frame
            or a file. Other clusters are predicted. A cell's label in `label_key` takes precedence.
        suggest: The number of most informative cells to select for labelling next.
        unlabelled: Labels that mean "no label", in any letter case. A blank always does.
        key_added: The prefix of all keys that are added.
        copy: Return an annotated copy, and do not modify `adata`.
        threads: The number of threads. By default, all available cores.

    Returns:
        None, or the copy. `obs` gains the columns of the command's table, as `celltaxa_label`
            (which may be "unknown"), `celltaxa_confidence` and so on. `obsm` and `uns` gain the
            UMAP, the class probabilities and the ranked marker genes.
    """
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected AnnData, not {type(adata).__name__}. `read` opens a file.")
    if not isinstance(reference, Reference | AnnData | str | Path | None):
        raise InputError(
            "reference must be one Reference, AnnData or path, not a "
            f"{type(reference).__name__}. To use several studies, concatenate them first."
        )
    _check_single_names(
        label_key=label_key,
        reference_key=reference_key,
        reference_layer=reference_layer,
        layer=layer,
        batch_key=batch_key,
        cluster_key=cluster_key,
    )
    for name, value, required_name, required_value in (
        ("cluster_labels", cluster_labels, "cluster_key", cluster_key or None),
        ("marker_options", marker_options or None, "markers", markers),
        ("reference_layer", reference_layer, "reference", reference),
    ):
        if value is not None and required_value is None:
            raise InputError(f"{name} is given without {required_name}, which it needs.")
    label_sources = label_key, cluster_labels, reference, markers
    if all(source is None for source in label_sources) and not suggest:
        raise InputError(
            "Give label_key, cluster_labels, reference or markers, or suggest=N to select the "
            "cells to label first."
        )
    if label_key is not None and label_key not in adata.obs:
        columns = format_examples(adata.obs, 12) or "none"
        raise InputError(f"No column is called {label_key!r} in adata.obs, which has {columns}.")
    check_key_prefix(key_added, label_key)

    marker_lists = None
    if markers is not None:
        marker_lists = read_markers(markers, tissue, MarkerOptions.from_mapping(marker_options))
    if reference is not None:
        reference = load_reference(
            reference,
            label_column=reference_key,
            layer=reference_layer,
            unlabelled=unlabelled,
            threads=threads,
        )
    loader = SampleLoader(adata, None, ReadOptions(layer=layer), cluster_key=cluster_key)
    labels = _read_labels(loader, label_key, cluster_labels, unlabelled)
    sample = loader.build_sample(labels, batch_key, cluster_key)
    result = annotate_sample(
        sample, reference=reference, markers=marker_lists, suggest=suggest, threads=threads
    )
    if copy:
        adata = adata.to_memory(copy=True)
    store_result(result, adata, key_added)
    return adata if copy else None


def read(path: str | Path, cells_in: CellsIn | None = None, *, layer: str | None = None) -> AnnData:
    """Read a matrix in any format that the command reads.

    Args:
        path: An h5ad, zarr, h5mu, loom, h5Seurat, .rds or .rda file, 10x output, or a table.
        cells_in: `rows` or `columns`, for a table whose orientation cannot be detected.
        layer: The matrix of the file to read. By default, the RNA counts wherever they are stored,
            or else the unscaled values.

    Returns:
        Cells by genes, with a sparse `X`, the file's metadata as `obs` and `var`, and any spatial
            coordinates as `obsm["spatial"]`.
    """
    _check_single_names(path=path, layer=layer)
    matrix = open_matrix(path, ReadOptions(cells_in, layer=layer))
    values = sparse.csr_matrix(load_into_memory(matrix.values))
    values.sum_duplicates()
    adata = build_anndata(matrix.cells, matrix.genes, values)
    if matrix.coordinates is not None:
        adata.obsm["spatial"] = matrix.coordinates
    return adata


def _check_single_names(**arguments: object) -> None:
    for name, value in arguments.items():
        if isinstance(value, list | tuple | set | Mapping | np.ndarray | pd.Series | pd.Index):
            raise InputError(f"{name} must be one name, not a {type(value).__name__}.")


def _read_labels(
    loader: SampleLoader,
    label_key: str | None,
    cluster_labels: LabelSource | None,
    unlabelled: Collection[str],
) -> Labels | None:
    cell_labels = None if label_key is None else loader.read_labels(label_key, unlabelled)
    if cluster_labels is None:
        return cell_labels
    # A list has no cluster ids, and its order is ambiguous: "10" sorts before "2".
    if not isinstance(cluster_labels, str | Path | pd.DataFrame | pd.Series | Mapping):
        raise InputError(
            "cluster_labels must map cluster ids to labels, as {0: 'T cell'} does, and cannot be "
            f"a {type(cluster_labels).__name__}."
        )
    if isinstance(cluster_labels, Mapping):
        _check_single_names(
            **{f"cluster_labels[{key!r}]": label for key, label in cluster_labels.items()}
        )
    labels = loader.read_cluster_labels(LabelTable(cluster_labels), unlabelled)
    if cell_labels is None:
        return labels
    return clean_labels(np.where(pd.notna(cell_labels), cell_labels, labels), ())
