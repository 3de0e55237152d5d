"""Write the h5ad copy of the input matrices that holds their annotations."""

import logging
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from celltaxa.array_types import Indices
from celltaxa.cells.anndata_output import restore_excluded_rows, store_result
from celltaxa.cells.anndata_slots import store_annotation
from celltaxa.cells.concatenation import compute_gene_union, concatenate_values
from celltaxa.cells.io.data_frames import read_frame
from celltaxa.cells.io.formats import is_h5ad
from celltaxa.cells.io.h5ad_writer import build_anndata, write_elements, write_h5ad
from celltaxa.cells.io.matrix import Matrix
from celltaxa.cells.obsm import read_obsm
from celltaxa.cells.result import Annotation
from celltaxa.cells.result_pooling import pool_results
from celltaxa.io.hdf5_writer import write_hdf5

log = logging.getLogger(__name__)


def write_annotated_copy(results: Sequence[Annotation], prefix: str, path: Path) -> None:
    """Write `results` with all of one h5ad file, or else the values and metadata that were read."""
    matrices = [matrix for result in results for matrix in result.sample.matrices]
    source_path = matrices[0].path
    if len(matrices) > 1:
        _write_concatenation(results, matrices, prefix, path)
    elif source_path and is_h5ad(source_path):
        _copy_h5ad(results[0], source_path, prefix, path)
    else:
        adata = _read_cell_metadata(matrices[0])
        store_annotation(results[0], adata, prefix)
        write_h5ad(path, matrices[0].values, adata, matrices[0].genes)


def _copy_h5ad(result: Annotation, source_path: Path, prefix: str, path: Path) -> None:
    """Copy the file's bytes, so that unrelated elements are neither loaded nor changed."""
    with h5py.File(source_path) as file:
        adata = build_anndata(read_frame(file["obs"]))
        source_keys = {slot: list(file.get(slot, ())) for slot in ("obsm", "uns")}
    placeholder = np.empty((adata.n_obs, 0))
    for slot, keys in source_keys.items():
        getattr(adata, slot).update(dict.fromkeys(keys, placeholder))
    matrix = result.sample.matrices[0]
    if matrix.coordinates is not None and "spatial" not in adata.obsm:
        adata.obsm["spatial"] = restore_excluded_rows(matrix.coordinates, matrix, adata.n_obs)
    store_result(result, adata, prefix)

    def write_file(temporary_path: Path) -> None:
        shutil.copyfile(source_path, temporary_path)
        file = h5py.File(temporary_path, "r+")
        write_elements(file, {"obs": adata.obs})
        for slot, keys in source_keys.items():
            if slot not in file:
                write_elements(file, {slot: {}})
            elements = getattr(adata, slot)
            for key in set(keys) - set(elements):
                del file[slot][key]
            updates = {key: value for key, value in elements.items() if value is not placeholder}
            write_elements(file[slot], updates)
        file.close()

    write_hdf5(write_file, path)


def _write_concatenation(
    results: Sequence[Annotation], matrices: Sequence[Matrix], prefix: str, path: Path
) -> None:
    """Write all cells on the union of the genes, with zeros where a gene was not measured."""
    origins = np.concatenate([np.asarray(result.sample.source_names) for result in results])
    sample_names = list(pd.unique(origins))
    gene_names, column_indices = compute_gene_union(matrices)
    adatas = list(map(_read_cell_metadata, matrices))
    if len(results) == 1:
        adata = _concatenate_cell_metadata(adatas, sample_names)
        store_annotation(results[0], adata, prefix)
    else:
        for result, sample_adata in zip(results, adatas, strict=True):
            store_annotation(result, sample_adata, prefix)
        sample_genes = [gene_names[indices] for indices in column_indices]
        uns = pool_results(results, adatas, sample_genes, prefix)
        adata = _concatenate_cell_metadata(adatas, sample_names)
        adata.uns.update(uns)
    if "sample" not in adata.obs:
        adata.obs["sample"] = pd.Categorical(origins)
    elif (is_missing := adata.obs["sample"].isna()).any():
        adata.obs["sample"] = adata.obs["sample"].astype(object).mask(is_missing, origins)
    if not adata.obs_names.is_unique:
        adata.obs_names = origins + "_" + adata.obs_names.to_numpy(object)
    if partial_count := np.sum(np.bincount(np.concatenate(column_indices)) < len(matrices)):
        log.info(
            "%s: %d of %d genes are not in every matrix, and are 0 where they were not measured. "
            "See var['measured_in_SAMPLE'].",
            *(path, partial_count, len(gene_names)),
        )
    var = _merge_gene_metadata(matrices, sample_names, gene_names, column_indices)
    write_h5ad(path, concatenate_values(matrices, column_indices, len(var)), adata, var)


def _read_cell_metadata(matrix: Matrix) -> AnnData:
    """Return an AnnData with only `obs` and `obsm`."""
    adata = build_anndata(matrix.cells)
    for key, value in read_obsm(matrix).items():
        adata.obsm[key] = value
    return adata


def _concatenate_cell_metadata(adatas: Sequence[AnnData], sample_names: Sequence[str]) -> AnnData:
    """Outer-join `obs` and `obsm`. Arrays that cannot be stacked get the key KEY_SAMPLE."""

    def get_layout(value: Any) -> tuple[object, ...]:
        return (type(value), *(() if isinstance(value, pd.DataFrame) else value.shape[1:]))

    # Only a data frame can store missing values beside booleans or strings.
    for adata in adatas:
        for key, value in list(adata.obsm.items()):
            if isinstance(value, np.ndarray) and value.dtype.kind not in "iuf" and value.ndim < 3:
                adata.obsm[key] = pd.DataFrame(value, adata.obs_names).rename(columns=str)
    for key in dict.fromkeys(key for adata in adatas for key in adata.obsm):
        if len({get_layout(adata.obsm[key]) for adata in adatas if key in adata.obsm}) > 1:
            for adata, name in zip(adatas, sample_names, strict=True):
                if key in adata.obsm:
                    adata.obsm[f"{key}_{name}".replace("/", "_")] = adata.obsm.pop(key)
    # anndata fills a missing key only for two-dimensional arrays.
    shapes = {key: value.shape[1:] for adata in adatas for key, value in adata.obsm.items()}
    for adata in adatas:
        for key, shape in shapes.items():
            if len(shape) > 1 and key not in adata.obsm:
                adata.obsm[key] = np.full((adata.n_obs, *shape), np.nan, np.float32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Observation names are not unique")
        return anndata.concat(adatas, join="outer")


def _merge_gene_metadata(
    matrices: Sequence[Matrix],
    sample_names: Sequence[str],
    gene_names: pd.Index,
    column_indices: Sequence[Indices],
) -> pd.DataFrame:
    """Outer-join `var`. A column on which samples disagree is kept as COLUMN_SAMPLE for each."""
    tables = {
        name: matrix.genes.set_axis(indices)
        for name, matrix, indices in zip(sample_names, matrices, column_indices, strict=True)
    }
    var = pd.DataFrame(index=pd.RangeIndex(len(gene_names)))
    columns = {}
    for key in dict.fromkeys(key for table in tables.values() for key in table):
        # Nullable dtypes keep booleans and integers intact for the genes that a sample lacks.
        by_sample = {
            name: table[key].convert_dtypes(convert_string=False, convert_floating=False)
            if table[key].dtype.kind in "biu"
            else table[key]
            for name, table in tables.items()
            if key in table
        }
        values = pd.concat(by_sample.values()).dropna()
        merged = values[~values.index.duplicated()]
        if np.array_equal(merged.loc[values.index].to_numpy(object), values.to_numpy(object)):
            columns[key] = merged
        else:
            columns |= {f"{key}_{name}": column for name, column in by_sample.items()}
    for name, table in tables.items():
        columns[f"measured_in_{name}"] = var.index.isin(table.index)
    return pd.DataFrame(columns, var.index).set_axis(gene_names)
