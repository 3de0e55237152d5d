"""Detect a file's format from its content, and call the reader for it."""

import lzma
import re
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Literal

import h5py
from xopen import xopen

from celltaxa.cells.io.anndata_reader import read_anndata, read_anndata_group, read_mudata
from celltaxa.cells.io.contents import Contents, ReadOptions
from celltaxa.cells.io.data_frames import is_group
from celltaxa.cells.io.directories import find_matrix
from celltaxa.cells.io.droplets import infer_is_filtered
from celltaxa.cells.io.hdf5 import open_hdf5, read_h5seurat, read_loom, read_tenx
from celltaxa.cells.io.matrix_market_files import find_name_files, is_matrix_market
from celltaxa.cells.io.spatial import add_cell_metadata, find_spatial_output
from celltaxa.datasets.matrix_market_names import COMPRESSION_SUFFIX
from celltaxa.errors import InputError, format_examples
from celltaxa.io.read_errors import add_path_to_errors, reject_web_page

_BINARY_SUFFIXES = {
    ".h5",
    ".h5ad",
    ".h5mu",
    ".loom",
    ".h5seurat",
    ".hdf5",
    ".rds",
    ".rda",
    ".rdata",
}
_ZARR_GROUP_FILES = ("zarr.json", ".zgroup")
_HEADER_SIZE = 512
_R_SIGNATURE = re.compile(rb"(RD[XAB][23]\n)?([XB]\n[\0\2\3]|A\r?\n[23]\r?\n\d{6})")
_ARCHIVE_SIGNATURE = re.compile(rb"PK[\3\5]|.{257}ustar", re.DOTALL)
_COMPRESSION_SIGNATURES: dict[Literal["gz", "bz2", "xz", "zst"], bytes] = {
    "gz": b"\x1f\x8b",
    "bz2": b"BZh",
    "xz": b"\xfd7zXZ\0",
    "zst": b"\x28\xb5\x2f\xfd",
}
_MAX_COMPRESSION_DEPTH = 3  # GEO compresses every file, including those that R has compressed.
_MTX_DIRECTORY_DEPTH = 2  # As in raw_gene_bc_matrices/hg19/matrix.mtx.


def read_contents(path: Path, options: ReadOptions) -> Contents:
    """Read a matrix file, or the only matrix in a directory."""
    with add_path_to_errors(path):
        matrix_path = _resolve_matrix_path(path)
    spatial_output = find_spatial_output(matrix_path)
    with add_path_to_errors(path):
        try:
            contents = _read_non_table(matrix_path, options)
        except InputError:
            raise
        except (KeyError, ValueError, RuntimeError, lzma.LZMAError) as error:
            raise InputError(f"truncated or damaged ({error}).") from error
    if contents is None:
        from celltaxa.cells.io.table import read_expression_table

        cells_in = options.cells_in or (
            spatial_output.platform.cells_in if spatial_output else None
        )
        contents = read_expression_table(matrix_path, replace(options, cells_in=cells_in))
    if spatial_output:
        return add_cell_metadata(contents, spatial_output)
    if contents.is_filtered is not None:
        return contents
    directory_depth = _MTX_DIRECTORY_DEPTH if is_matrix_market(matrix_path) else 0
    return replace(contents, is_filtered=infer_is_filtered(matrix_path, directory_depth))


def list_input_files(path: Path) -> list[Path]:
    """List the files that are read for `path`: the matrix, its name files and its cell metadata."""
    with add_path_to_errors(path):
        matrix_path = _resolve_matrix_path(path)
        name_files = find_name_files(matrix_path) if is_matrix_market(matrix_path) else ()
    spatial_output = find_spatial_output(matrix_path)
    metadata_path = spatial_output.metadata_path if spatial_output else None
    return [matrix_path, *name_files, *filter(None, [metadata_path])]


def has_cell_metadata(path: Path) -> bool:
    """Return whether the format of `path` stores cell metadata with the matrix."""
    suffix = Path(re.sub(f"{COMPRESSION_SUFFIX}$", "", path.name.lower())).suffix
    is_binary = suffix in _BINARY_SUFFIXES and path.is_file()
    return is_binary or _find_zarr_root(path) is not None


def is_h5ad(path: Path) -> bool:
    """Return whether `path` is an h5ad file in the layout of anndata 0.7 or later."""
    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with add_path_to_errors(path), open_hdf5(path) as file:
        return is_group(file.get("obs")) and "mod" not in file


def _resolve_matrix_path(path: Path) -> Path:
    return find_matrix(path) if path.is_dir() and _find_zarr_root(path) is None else path


def _read_non_table(path: Path, options: ReadOptions) -> Contents | None:
    """Return None if `path` is in none of the binary formats, and is not Matrix Market."""
    if (zarr_root := _find_zarr_root(path)) is not None:
        return _read_zarr(path, zarr_root, options.layer)
    if is_matrix_market(path):
        from celltaxa.cells.io.matrix_market import read_triplet

        return read_triplet(path, options)
    if h5py.is_hdf5(path):
        return _read_hdf5(path, options.layer)
    with ExitStack() as stack:
        header = _open_decompressed(path, stack).read(_HEADER_SIZE)
        reject_web_page(header)
        if header.startswith(b"\x89HDF"):
            copy = stack.enter_context(tempfile.NamedTemporaryFile(suffix=".h5"))
            shutil.copyfileobj(_open_decompressed(path, stack), copy)
            copy.flush()
            return _read_hdf5(Path(copy.name), options.layer)
        if _R_SIGNATURE.match(header):
            from celltaxa.cells.io.r_objects import read_r_file

            return read_r_file(_open_decompressed(path, stack), options)
    if _ARCHIVE_SIGNATURE.match(header) and path.suffix.lower() != ".xlsx":
        raise InputError("this is an archive. Extract it, and give the path of the matrix.")
    if path.suffix.lower() in _BINARY_SUFFIXES:
        raise InputError(f"truncated or damaged: it lacks the signature of {path.suffix} files.")
    return None


def _open_decompressed(path: Path, stack: ExitStack) -> BinaryIO:
    file: Any = stack.enter_context(path.open("rb"))
    for _ in range(_MAX_COMPRESSION_DEPTH):
        header = file.peek(_HEADER_SIZE)
        for compression, signature in _COMPRESSION_SIGNATURES.items():
            if header.startswith(signature):
                file = stack.enter_context(xopen(file, "rb", threads=0, format=compression))
    return file


def _find_zarr_root(path: Path) -> str | None:
    """Return the path of the root group within a zarr directory or zip file, or else None."""
    if any((path / name).is_file() for name in _ZARR_GROUP_FILES):
        return ""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        members = map(PurePosixPath, archive.namelist())
        groups = {member.parent for member in members if member.name in _ZARR_GROUP_FILES}
    roots = sorted("/".join(group.parts) for group in groups if groups.isdisjoint(group.parents))
    if len(roots) > 1:
        raise InputError(
            f"holds several zarr stores: {format_examples(roots)}. Extract it, and name one."
        )
    return roots[0] if roots else None


def _read_zarr(path: Path, root_path: str, layer: str | None) -> Contents:
    import zarr

    store = path if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
    root = zarr.open_group(store, mode="r", path=root_path)
    if "mod" in root:
        return read_mudata(root, layer)
    if "obs" not in root:
        raise InputError(
            f"a zarr store, but not AnnData or MuData. It holds {format_examples(root, 6)}."
        )
    return read_anndata_group(root)


def _read_hdf5(path: Path, layer: str | None) -> Contents:
    """The file stays open while any of its datasets is referenced."""
    file = open_hdf5(path)
    if "mod" in file:
        return read_mudata(file, layer)
    if "col_attrs" in file:
        return read_loom(file)
    if "assays" in file:
        return read_h5seurat(file, layer)
    if "obs" not in file:
        return read_tenx(file)
    if is_group(file["obs"]):
        return read_anndata_group(file)
    import anndata

    return read_anndata(anndata.read_h5ad(path))
