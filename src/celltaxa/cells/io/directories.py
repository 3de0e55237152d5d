"""Find the expression matrix in an output directory."""

import re
from pathlib import Path

from celltaxa.datasets.matrix_market_names import COMPRESSION_SUFFIX, MATRIX_NAME
from celltaxa.errors import InputError, format_examples

# Xenium, CosMx and MERSCOPE.
_SPATIAL_MATRIX_NAME = re.compile(
    rf".*(cell_feature_matrix\.h5|(exprMat_file|cell_by_gene).*\.csv){COMPRESSION_SUFFIX}",
    re.IGNORECASE,
)
_CELL_RANGER_H5_NAME = re.compile(rf".*_bc_matri.*\.h5{COMPRESSION_SUFFIX}", re.IGNORECASE)
_BARCODES_NAME = re.compile(rf".*barcodes(.*\.(tsv|csv|txt|tab))?{COMPRESSION_SUFFIX}")


def find_matrix(directory: Path) -> Path:
    """Return the only matrix in `directory`, at any depth."""
    files = list_files(directory, "**/*")
    spatial_matrices = _filter_by_name(files, _SPATIAL_MATRIX_NAME)
    # Xenium writes its matrix twice: as cell_feature_matrix.h5 and in cell_feature_matrix/.
    duplicate_directories = {path.with_suffix("") for path in spatial_matrices}
    mtx_files = [
        path
        for path in _filter_by_name(files, MATRIX_NAME)
        if path.parent not in duplicate_directories
    ]
    # STARsolo writes other counts of the same barcodes beside matrix.mtx.
    main_files = [path for path in mtx_files if path.name.startswith("matrix.mtx")]
    if len(main_files) == 1 and len(_filter_by_name(files, _BARCODES_NAME)) == 1:
        mtx_files = main_files
    matrices = spatial_matrices + mtx_files or _filter_by_name(files, _CELL_RANGER_H5_NAME)
    if not matrices:
        raise InputError(
            "found no .mtx file, and no matrix of Cell Ranger, Xenium, CosMx or MERSCOPE, in this "
            "directory. Give the path of the matrix file."
        )
    if len(matrices) > 1:
        names = format_examples((path.relative_to(directory) for path in matrices), 6)
        raise InputError(f"holds several matrices: {names}. Name one, or each as a MATRIX.")
    return matrices[0]


def list_files(directory: Path, glob_pattern: str = "*") -> list[Path]:
    """List the files that are not hidden. Of a file and its compressed copy, one is listed."""
    files: dict[str, Path] = {}
    for path in sorted(directory.glob(glob_pattern)):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if not is_hidden and path.is_file():
            files.setdefault(re.sub(f"{COMPRESSION_SUFFIX}$", "", str(path)), path)
    return list(files.values())


def _filter_by_name(paths: list[Path], pattern: re.Pattern[str]) -> list[Path]:
    return [path for path in paths if pattern.fullmatch(path.name)]
