"""Detect the empty droplets of an unfiltered matrix from the number of genes per barcode."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from celltaxa.array_types import Indices, Mask
from celltaxa.cells.io.lazy_matrices import read_rows

# An empty droplet has a few dozen genes at most, and a low-quality cell a few hundred.
_MIN_CELL_MEDIAN_GENES = 100
_MAX_THRESHOLD = 200  # The `min_genes` of Seurat's and scanpy's tutorials.
# A shallow sample or a small panel is unimodal: the medians of its halves differ 2 to 3 times.
_MIN_MEDIAN_RATIO = 5
_MIN_FIRST_MODE_FRACTION = 0.25
# Droplets of ambient RNA outnumber the cells. A smaller mode above the first is a cell type.
_MIN_LATER_MODE_FRACTION = 0.5
# Neither a cell type with little RNA nor small segmented cells reach these (genes, fraction) pairs.
_UNFILTERED_CRITERIA = ((5, 0.5), (50, 0.9))
_MIN_AMBIENT_COVERAGE = 0.5
_BLOCK_ROWS = 8192

# The output names of Cell Ranger, CellBender, STARsolo, kallisto, Parse and BD Rhapsody.
_FILTERED_NAME = re.compile(r"(?<!un)(?<!non)(?<!(un|no)[._-])(?<!no[nt][._-])filtered")
_UNFILTERED_NAME = re.compile(r"raw_(feature|gene)_bc_matri|unfiltered|^gene(full\w*)?/raw/")


@dataclass(frozen=True)
class LowCountMode:
    """The barcodes of the modes below the cells' in the distribution of detected genes."""

    mask: Mask
    min_genes: int
    """The threshold: barcodes in `mask` have fewer detected genes."""
    is_ambient: bool
    """Whether the counts alone show that these barcodes are empty droplets."""


def infer_is_filtered(path: Path, directory_depth: int) -> bool | None:
    """Return what the file's name, or its `directory_depth` nearest directories, state; or None."""
    for part_count in range(1, directory_depth + 2):
        name = "/".join(path.absolute().parts[-part_count:]).lower()
        if _FILTERED_NAME.search(name):
            return True
        if _UNFILTERED_NAME.search(name):
            return False
    return None


def find_low_count_mode(values: Any, sampled_rows: sparse.csr_array) -> LowCountMode | None:
    """Return the barcodes that are well separated below the cells, or None if there are none."""
    low_fraction = np.mean(_count_genes(sampled_rows) < _MIN_CELL_MEDIAN_GENES)
    if values.shape[1] <= _MIN_CELL_MEDIAN_GENES or low_fraction < _MIN_FIRST_MODE_FRACTION / 2:
        return None
    gene_counts, ambient_coverage = _scan_barcodes(values)
    if not (min_genes := _find_threshold(gene_counts)):
        return None
    is_ambient = ambient_coverage >= _MIN_AMBIENT_COVERAGE and any(
        np.mean(gene_counts <= max_genes) >= min_fraction
        for max_genes, min_fraction in _UNFILTERED_CRITERIA
    )
    return LowCountMode(gene_counts < min_genes, min_genes, is_ambient)


def _scan_barcodes(values: Any) -> tuple[Indices, float]:
    """Return the number of detected genes per barcode, and the ambient coverage.

    The coverage is the fraction of the cells' counts in genes that any low-count barcode detects,
    plus the Good-Turing estimate of the genes that these barcodes missed (singletons / counts).
    It is near 1 for ambient RNA, and low for a small panel in an outer join of two samples.
    """
    gene_counts = []
    low_totals, cell_totals = np.zeros((2, values.shape[1]))
    for start in range(0, values.shape[0], _BLOCK_ROWS):
        block = read_rows(values, slice(start, start + _BLOCK_ROWS))
        gene_counts.append(_count_genes(block))
        is_low = gene_counts[-1] < _MIN_CELL_MEDIAN_GENES
        low_totals += is_low.astype(np.float32) @ block
        cell_totals += (~is_low).astype(np.float32) @ block
    coverage = cell_totals[low_totals > 0].sum() / max(1, cell_totals.sum())
    coverage += np.sum(low_totals == 1) / max(1, low_totals.sum())
    return np.concatenate(gene_counts), float(coverage)


def _count_genes(block: sparse.csr_array) -> Indices:
    return np.diff((block if block.data.all() else block != 0).indptr)


def _find_threshold(gene_counts: Indices) -> int:
    """Return the minimum number of genes of a cell, or 0 if no mode lies below the cells'."""
    # Two modes can lie below the cells': barcode errors, then droplets of ambient RNA.
    min_genes, remaining = 0, gene_counts[gene_counts > 0]
    while len(remaining) and remaining.min() < min(remaining.max(), _MAX_THRESHOLD):
        threshold = _compute_otsu_threshold(remaining)
        is_low = remaining < threshold
        low_median, high_median = np.median(remaining[is_low]), np.median(remaining[~is_low])
        min_high_median = max(_MIN_CELL_MEDIAN_GENES, _MIN_MEDIAN_RATIO * low_median)
        min_fraction = _MIN_LATER_MODE_FRACTION if min_genes else _MIN_FIRST_MODE_FRACTION
        is_separated = low_median < _MAX_THRESHOLD and high_median >= min_high_median
        if is_separated and is_low.mean() >= min_fraction:
            min_genes = min(threshold, _MAX_THRESHOLD)
        remaining = remaining[~is_low]
    return min_genes


def _compute_otsu_threshold(gene_counts: Indices) -> int:
    """Return the threshold that maximises w0 * w1 * (m0 - m1)^2 (Otsu, 1979).

    w and m are each side's total weight and weighted mean of log(gene_counts). A barcode has the
    weight sqrt(gene_count), so that the millions with one or two genes do not dominate.
    """
    levels, barcode_counts = np.unique(gene_counts, return_counts=True)
    weights = np.cumsum(barcode_counts * np.sqrt(levels))
    sums = np.cumsum(barcode_counts * np.sqrt(levels) * np.log(levels))
    low_weights, high_weights = weights[:-1], weights[-1] - weights[:-1]
    mean_differences = sums[:-1] / low_weights - (sums[-1] - sums[:-1]) / high_weights
    index = np.argmax(low_weights * high_weights * mean_differences**2)
    return int(np.ceil(np.sqrt(levels[index] * float(levels[index + 1]))))
