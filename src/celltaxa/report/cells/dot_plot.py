"""The dot plot of marker genes, in panels that fit a printed page."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from celltaxa.cells.tools.rank_genes import ExpressionProfiles
from celltaxa.report.cells.genes import GeneEvidence

_LABELS_PER_PANEL, _GENES_PER_PANEL, _GENES_PER_LABEL = 14, 42, 8
_MAX_LABEL_COUNT = 210  # Limits the page to about 2 MB.
_CHAIN_WINDOW = 3

Dot = tuple[float, float] | None
"""A gene's detection rate and relative level, or None if it was not measured."""


@dataclass(frozen=True)
class Row:
    label: str | None
    """None for the maximum over the labels of other panels."""
    query: list[Dot]
    reference: list[Dot] | None


@dataclass(frozen=True)
class Panel:
    genes: list[tuple[str, str]]
    """Each column's label and gene."""
    rows: list[Row]


def build_panels(evidence: GeneEvidence) -> list[Panel]:
    labels = _order_by_similarity(list(evidence.observed)[:_MAX_LABEL_COUNT], evidence.query)
    chunks = np.array_split(labels, max(1, -(-len(labels) // _LABELS_PER_PANEL)))
    panels = [_build_panel(chunk.tolist(), evidence) for chunk in chunks if len(chunk)]
    return [panel for panel in panels if panel.genes]


def _build_panel(labels: list[str], evidence: GeneEvidence) -> Panel:
    gene_count = min(_GENES_PER_LABEL, _GENES_PER_PANEL // len(labels))
    gene_labels: dict[str, str] = {}
    for label in labels:
        # Observed and expected markers alternate, so that an unexpressed one is visible.
        expected = evidence.get_confirmed_markers(label) + evidence.expected.get(label, [])
        pairs = zip_longest(evidence.observed[label]["gene"], dict.fromkeys(expected))
        genes = dict.fromkeys(
            gene for pair in pairs for gene in pair if gene and gene not in gene_labels
        )
        gene_labels |= dict.fromkeys(list(genes)[:gene_count], label)

    def build_row(label: str | None) -> Row:
        query, reference = (
            _get_dots(profiles, label, labels, list(gene_labels))
            for profiles in (evidence.query, evidence.reference)
        )
        return Row(label, query or [], reference)

    other_labels = [None] if len(labels) < len(evidence.query.groups) else []
    columns = [(label, gene) for gene, label in gene_labels.items()]
    return Panel(columns, list(map(build_row, [*labels, *other_labels])))


def _get_dots(
    profiles: ExpressionProfiles | None,
    label: str | None,
    panel_labels: list[str],
    genes: list[str],
) -> list[Dot] | None:
    if profiles is None:
        return None
    groups = profiles.groups
    rows = np.flatnonzero(~groups.isin(panel_labels) if label is None else groups == label)
    if not len(rows):
        return None
    columns, levels = profiles.genes.get_indexer(genes), profiles.relative_levels
    rows = rows[levels[rows[:, None], columns].argmax(axis=0)]
    measured_mask = (columns >= 0) & (profiles.sums[0, rows, columns] > 0)
    dots = zip(profiles.detection_rates[rows, columns], levels[rows, columns], strict=True)
    return [dot if measured else None for dot, measured in zip(dots, measured_mask, strict=True)]


def _order_by_similarity(labels: list[str], profiles: ExpressionProfiles) -> np.ndarray:
    """Order by a greedy nearest-neighbour chain, so that similar types share a panel."""
    if len(labels) <= _LABELS_PER_PANEL:
        return np.array(labels, dtype=object)
    means = profiles.means[profiles.groups.get_indexer(pd.Index(labels))]
    centered = means - means.mean(axis=0)
    centered /= np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-9)
    similarity, order = centered @ centered.T, [0]
    while len(order) < len(labels):
        similarity[:, order[-1]] = -np.inf
        order.append(similarity[order[-_CHAIN_WINDOW:]].mean(axis=0).argmax())
    return np.array(labels, dtype=object)[order]
