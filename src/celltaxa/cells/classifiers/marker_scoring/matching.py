"""Match lists of marker genes to the genes of a query."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Indices, Labels, Mask
from celltaxa.cells.genes.identifiers import detect_species
from celltaxa.cells.genes.matching import match_genes
from celltaxa.cells.markers.lists import MarkerLists
from celltaxa.cells.sample import Sample
from celltaxa.errors import format_examples

_MAX_LISTED_NAMES = 30


class MatchedMarkers(NamedTuple):
    classes: Labels
    """The types with at least one positive marker in the query."""
    marker_indices: Indices
    """For each gene of the query, its row in `weights`, or -1."""
    weights: Floats
    """Shape (marker_count, class_count)."""
    notes: list[str]
    warnings: list[str]


def match_markers(
    query: Sample, markers: MarkerLists, is_measured: Mask | None = None
) -> MatchedMarkers:
    """Match `markers` to the genes that `is_measured` selects, by default all."""
    is_measured = np.ones(len(query.genes), bool) if is_measured is None else is_measured
    table = markers.select_species(detect_species(query.genes)).table
    gene_codes, genes = pd.factorize(table["gene"], sort=True)
    match = match_genes(query.genes[is_measured], pd.DataFrame(index=genes))
    rows = match.reference_groups[gene_codes]
    class_codes, classes = pd.factorize(table["label"].to_numpy(object), sort=True)
    weights = np.zeros((len(match.names), len(classes)), np.float32)
    weights[rows[rows >= 0], class_codes[rows >= 0]] = table["weight"][rows >= 0]
    has_marker = (weights > 0).any(axis=0)
    # Negative markers alone identify no type, so they do not count towards the minimum.
    match.require_shared_genes(
        1 if has_marker.any() else len(match.names) + 1, query.name, markers.source
    )

    notes, warnings = [*markers.notes, match.summary], []
    if len(missing := genes[match.reference_groups < 0]):
        names = format_examples(missing, _MAX_LISTED_NAMES)
        notes.append(f"Markers that the data lack ({len(missing)}): {names}")
    if not has_marker.all():
        names = format_examples(classes[~has_marker], _MAX_LISTED_NAMES)
        warnings.append(f"The data have no marker of {names}, so no cell can get those labels.")
    marker_indices = np.full(len(is_measured), -1)
    marker_indices[is_measured] = match.query_groups
    return MatchedMarkers(
        classes[has_marker], marker_indices, weights[:, has_marker], notes, warnings
    )
