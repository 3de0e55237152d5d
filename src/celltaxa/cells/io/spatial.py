"""The cell metadata and coordinates that Xenium, CosMx and MERSCOPE write beside the matrix."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from xopen import xopen

from celltaxa.cells.io.contents import CellsIn, Contents
from celltaxa.cells.io.directories import list_files
from celltaxa.datasets.matrix_market_names import COMPRESSION_SUFFIX, MATRIX_NAME
from celltaxa.errors import InputError, format_examples
from celltaxa.io.read_errors import add_path_to_errors

COSMX_KEY_COLUMNS = ("cell_ID", "fov")


@dataclass(frozen=True)
class Platform:
    matrix_stem: str
    metadata_stem: str
    """The name of the metadata file is the matrix's, with this in place of `matrix_stem`."""
    key_columns: tuple[str, ...]
    """The metadata columns that identify a cell. If they are absent, the first column does."""
    coordinate_columns: tuple[str, str]
    cells_in: CellsIn | None = None
    """The orientation of a matrix table whose header does not show it."""


_PLATFORMS = (
    # Xenium
    Platform("cell_feature_matrix", "cells", ("cell_id",), ("x_centroid", "y_centroid")),
    # CosMx
    Platform(
        "exprMat_file",
        "metadata_file",
        COSMX_KEY_COLUMNS,
        ("CenterX_global_px", "CenterY_global_px"),
    ),
    # MERSCOPE
    Platform("cell_by_gene", "cell_metadata", ("EntityID",), ("center_x", "center_y"), "rows"),
)
_EXTENSION = re.compile(rf"(\.(h5|csv|parquet))?{COMPRESSION_SUFFIX}$")


@dataclass(frozen=True)
class SpatialOutput:
    platform: Platform
    metadata_path: Path | None


def find_spatial_output(matrix_path: Path) -> SpatialOutput | None:
    """Return the platform and metadata file of a matrix that has a vendor's name, or else None."""
    # Xenium's .mtx file is in a directory that has the vendor's name.
    is_mtx = MATRIX_NAME.fullmatch(matrix_path.name)
    path = matrix_path.absolute().parent if is_mtx else matrix_path
    stem = _get_stem(path)
    for platform in _PLATFORMS[:1] if is_mtx else _PLATFORMS:
        if platform.matrix_stem.lower() in stem:
            metadata_stem = stem.replace(platform.matrix_stem.lower(), platform.metadata_stem)
            matches = [
                file
                for file in list_files(path.parent)
                if _get_stem(file) == metadata_stem and {".csv", ".parquet"} & {*file.suffixes}
            ]
            return SpatialOutput(platform, min(matches, default=None))  # CSV before Parquet.
    return None


def add_cell_metadata(contents: Contents, output: SpatialOutput) -> Contents:
    """Join the metadata file's columns and coordinates to the cells, by their key."""
    contents = replace(contents, is_filtered=True)
    platform, path = output.platform, output.metadata_path
    if path is None:
        return contents
    with add_path_to_errors(path):
        metadata = _read_metadata(path, platform.key_columns)
    cells = contents.cells
    has_keys = set(platform.key_columns) <= set(cells)
    keys = join_key_columns(cells, platform.key_columns) if has_keys else cells.index
    if not (is_matched := keys.isin(metadata.index)).any():
        message = (
            f"Left out {path.name}: its cells are {format_examples(metadata.index)}, "
            f"and the matrix has {format_examples(keys)}."
        )
        return replace(contents, notes=[*contents.notes, message])
    metadata = metadata.reindex(keys).set_axis(cells.index)
    notes = [*contents.notes, f"Read the cell metadata in {path.name}."]
    if not is_matched.all():
        notes.append(f"{(~is_matched).sum():,} cells have no row in {path.name}.")
    coordinates = metadata.filter(platform.coordinate_columns).select_dtypes("number")
    has_coordinates = coordinates.shape[1] == len(platform.coordinate_columns)
    if not has_coordinates:
        columns = format_examples(platform.coordinate_columns)
        notes.append(f"There are no coordinates: {path.name} lacks the numeric columns {columns}.")
    return replace(
        contents,
        cells=pd.concat([cells, metadata.loc[:, ~metadata.columns.isin(cells.columns)]], axis=1),
        notes=notes,
        coordinates=coordinates.to_numpy(np.float64) if has_coordinates else None,
    )


def join_key_columns(frame: pd.DataFrame, key_columns: Sequence[str]) -> pd.Index:
    """Return names such as `7_2` for CosMx's cell 7 of fov 2, as squidpy and Seurat do."""
    columns = (frame[key].tolist() for key in key_columns)
    return pd.Index(["_".join(map(str, keys)) for keys in zip(*columns, strict=True)], dtype=object)


def _read_metadata(path: Path, key_columns: Sequence[str]) -> pd.DataFrame:
    """Read the table, indexed by its key as text."""
    try:
        if ".parquet" in path.suffixes:
            with xopen(path, "rb", threads=0) as stream:  # GEO compresses Parquet files too.
                metadata = pd.read_parquet(io.BytesIO(stream.read()))
        else:
            # MERSCOPE's ids, in the first column, can exceed 64 bits.
            text_columns = dict.fromkeys((0, *key_columns), str)
            metadata = pd.read_csv(path, dtype=text_columns, low_memory=False)
    except ValueError as error:
        raise InputError(f"truncated or damaged ({error}).") from error
    for key in metadata.select_dtypes("object"):
        if pd.api.types.infer_dtype(metadata[key]) == "bytes":  # Xenium 1 wrote binary columns.
            metadata[key] = metadata[key].str.decode("utf-8")
    if not set(key_columns) <= set(metadata):
        key_columns = metadata.columns[:1].tolist()
    index = join_key_columns(metadata, key_columns)
    if not index.is_unique:
        duplicates = format_examples(index[index.duplicated()])
        raise InputError(f"cells share a value of {format_examples(key_columns)}: {duplicates}.")
    is_unnamed = metadata.columns.str.fullmatch("Unnamed: 0|")
    return metadata.loc[:, ~is_unnamed & ~metadata.columns.isin(key_columns)].set_axis(index)


def _get_stem(path: Path) -> str:
    return _EXTENSION.sub("", path.name.lower(), count=1)
