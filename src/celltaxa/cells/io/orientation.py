"""Infer from row and column names whether a matrix has its cells in rows or in columns."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from celltaxa.cells.io.contents import CellsIn, ReadOptions
from celltaxa.errors import InputError
from celltaxa.labels.name_matching import match_names

_BARCODE = re.compile(r"[ACGT]{8}", re.IGNORECASE)
_MAX_SAMPLED_NAMES = 2000
_MIN_MATCH_FRACTION = 0.2  # Of names that are barcodes or genes. Other names score far lower.
_MIN_GENE_COUNT = 20  # Cell names such as C2, C3 and C5 are also gene symbols.
_MIN_SCORE_RATIO = 2


def infer_from_labels(
    row_names: Sequence[str], column_names: Sequence[str], options: ReadOptions
) -> CellsIn | None:
    """Return the axis that has the labelled cells' names."""
    scores = (_count_labelled(options.cell_names, names) for names in (row_names, column_names))
    return _select_axis(*scores, min_score=0)


def infer_from_names(
    row_names: Sequence[str], column_names: Sequence[str], options: ReadOptions
) -> CellsIn | None:
    """Return the axis that has barcodes, or else the axis opposite to the one with gene names."""
    known_genes = {gene.casefold() for gene in options.gene_names if not gene.isdigit()}
    known_gene_counts = (
        sum(name.casefold() in known_genes for name in names) for names in (column_names, row_names)
    )
    samples = [
        names[:: 1 + len(names) // _MAX_SAMPLED_NAMES] for names in (row_names, column_names)
    ]
    barcode_fractions = (
        sum(map(bool, map(_BARCODE.search, names))) / max(1, len(names)) for names in samples
    )
    return (
        _select_axis(*barcode_fractions, min_score=_MIN_MATCH_FRACTION)
        or _select_axis(*known_gene_counts, min_score=1)
        or _select_axis(*map(_compute_gene_fraction, samples[::-1]), min_score=_MIN_MATCH_FRACTION)
    )


def _compute_gene_fraction(names: Sequence[str]) -> float:
    from celltaxa.cells.genes.identifiers import compute_known_gene_fraction

    fraction = compute_known_gene_fraction(names)
    return fraction if fraction * len(names) >= _MIN_GENE_COUNT else 0


def _count_labelled(labelled_names: Collection[str], names: Sequence[str]) -> int:
    if not labelled_names:
        return 0
    try:
        return int((match_names(list(labelled_names), pd.Index(names).unique()) >= 0).sum())
    except InputError:  # The names match, but not one to one. The label join reports that.
        return len(labelled_names)


def _select_axis(row_score: float, column_score: float, *, min_score: float) -> CellsIn | None:
    if row_score > max(min_score, _MIN_SCORE_RATIO * column_score):
        return "rows"
    return "columns" if column_score > max(min_score, _MIN_SCORE_RATIO * row_score) else None
