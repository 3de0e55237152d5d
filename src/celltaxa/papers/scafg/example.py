"""The example dataset: every cell of a matrix, and a random subset of its genes."""

import gzip
import logging
from pathlib import Path

import numpy as np

from celltaxa.cells.api import read
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_atomically
from celltaxa.papers.scafg.fusion import (
    PAPER_K,
    compute_agreement,
    compute_fused_levels,
    compute_threshold_levels,
    get_threshold,
)
from celltaxa.papers.scafg.similarity import compute_cosine_similarity

log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 100


def write_gene_subset(input_path: Path, output_path: Path, gene_count: int) -> None:
    """Copy the header and `gene_count` lines of a gzipped genes x cells table, unchanged.

    The subset is that of the first seed whose fused threshold equals the full table's, so that the
    example trains on a similar graph. Labels are not used.
    """
    values = read(input_path, "columns").X

    def compute_level(gene_indices: np.ndarray | slice) -> int:
        levels = compute_threshold_levels(compute_cosine_similarity(values[:, gene_indices]))
        return compute_fused_levels(compute_agreement(levels))[PAPER_K]

    expected_level = compute_level(slice(None))
    for seed in range(_MAX_ATTEMPTS):
        rng = np.random.default_rng(seed)
        gene_indices = np.sort(rng.choice(values.shape[1], gene_count, replace=False))
        if compute_level(gene_indices) == expected_level:
            break
    else:
        raise InputError(
            f"No subset of gene_count={gene_count} genes has the fused threshold of {input_path}. "
            "Increase gene_count."
        )
    log.info("Seed %d gives the full table's threshold, %.1f.", seed, get_threshold(expected_level))
    header, *lines = gzip.decompress(input_path.read_bytes()).splitlines(keepends=True)
    content = b"".join([header, *(lines[index] for index in gene_indices)])
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_bytes(gzip.compress(content, mtime=0))
