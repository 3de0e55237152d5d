"""Which files a job reads for an input path, and under which name a URL is saved."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

_INDEX_WORDS = "barcodes|features|genes|cells"
_GENERIC_NAME_PARTS = re.compile(rf"matrix|counts?|{_INDEX_WORDS}|\.(?:mtx|tsv|csv|txt|gz)|[\W_]")
_UNREAD_FILE = re.compile(r"^\._|^\.DS_Store|\.(?:bam|bai|cram|cloupe|tiff?)$")
# Xenium, CosMx and MERSCOPE write these beside many gigabytes of images and transcripts.
_SPATIAL_MATRIX = re.compile(r"cell_feature_matrix|exprmat_file|cell_by_gene", re.IGNORECASE)
_SPATIAL_METADATA = re.compile(
    r"(?<![a-z])cells\.(?:csv|parquet)|metadata_file|cell_metadata", re.IGNORECASE
)


def list_input_files(path: Path) -> list[Path]:
    """Return the files of a directory, or a matrix file with its index and metadata files."""
    if path.is_dir():
        files = _list_directory(path)
    elif ".mtx" in path.name.lower() and path.exists():
        files = [path, *_find_index_files(path)]
    elif _SPATIAL_MATRIX.search(path.name) and path.exists():
        files = [path, *_filter_metadata_files(path.parent.iterdir())]
    else:
        files = [path]
    return sorted(file for file in files if not _UNREAD_FILE.search(file.name) and file.is_file())


def get_file_name(url: str) -> str:
    """Return the last component of `url`, with `_` for each character that is special in paths."""
    return re.sub(r"[^\w.+ -]|^\.|^$", "_", unquote(urlsplit(url).path).rpartition("/")[2])


def _list_directory(directory: Path) -> list[Path]:
    """Return all files, or only the matrix and cell metadata of a spatial platform's output."""
    files = [
        Path(parent, name)
        for parent, _, names in os.walk(directory, followlinks=True)
        for name in names
    ]
    matrix_files = [
        file for file in files if _SPATIAL_MATRIX.search(str(file.relative_to(directory)))
    ]
    if not matrix_files:
        return files
    # Xenium stores the same matrix in several formats.
    hdf5_files = [file for file in matrix_files if file.suffix == ".h5"]
    return (hdf5_files or matrix_files) + _filter_metadata_files(files)


def _filter_metadata_files(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if _SPATIAL_METADATA.search(file.name)]


def _find_index_files(matrix_path: Path) -> list[Path]:
    """Return the barcode and feature files with the matrix's sample name, or else all of them."""
    index_files = [
        file
        for file in matrix_path.parent.iterdir()
        if re.search(_INDEX_WORDS, name := file.name.lower()) and ".mtx" not in name
    ]
    sample_name = _get_sample_name(matrix_path)
    matches = [file for file in index_files if _get_sample_name(file) == sample_name]
    return matches if len(matches) >= 2 else index_files


def _get_sample_name(path: Path) -> str:
    return _GENERIC_NAME_PARTS.sub("", path.name.lower())
