"""Memory and run time that scale with the size of a job's input, and double on each retry."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from .input_files import list_input_files

Resource = Callable[[Any, Any, int], int]

BASE_MEMORY_MB = 2000
_BYTES_PER_MB = 2**20
# These formats are read from disk in chunks, so a job holds only a few numbers per cell.
_BACKED_SUFFIXES = {".h5ad", ".h5", ".h5mu", ".loom", ".zarr"}
# Memory relative to the size of the file, which may be compressed.
_BACKED_MEMORY_RATIO, _IN_MEMORY_RATIO = 1.5, 15


def scale_with_input(base: float, per_input_mb: float = 0) -> Resource:
    """Return the resource (base + per_input_mb * input size) * 2^(attempt - 1)."""

    def compute_amount(wildcards: Any, input: Any, attempt: int) -> int:
        size_mb = get_input_size_mb(input) if per_input_mb else 0
        return int((base + per_input_mb * size_mb) * 2 ** (attempt - 1))

    return compute_amount


def estimate_matrix_memory(wildcards: Any, input: Any, attempt: int) -> int:
    """Estimate the megabytes of a job that reads expression matrices and may annotate them."""
    byte_count = 0.0
    for path in map(Path, input):
        for file in list_input_files(path):
            is_backed = {path.suffix, file.suffix.lower()} & _BACKED_SUFFIXES
            ratio = _BACKED_MEMORY_RATIO if is_backed else _IN_MEMORY_RATIO
            byte_count += file.stat().st_size * ratio
    return scale_with_input(BASE_MEMORY_MB + byte_count / _BYTES_PER_MB)(wildcards, input, attempt)


def get_input_size_mb(input: Any) -> float:
    """Return the size of the existing input files. Snakemake's `size_mb` omits directories."""
    files = (file for path in input for file in list_input_files(Path(path)))
    return sum(file.stat().st_size for file in files) / _BYTES_PER_MB
