"""Each label's marker genes: those observed in the query, and those expected."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices
from celltaxa.cells.diagnostics import profile_groups
from celltaxa.cells.genes.identifiers import get_display_names
from celltaxa.cells.genes.matching import GeneMatch, match_genes
from celltaxa.cells.result import Annotation
from celltaxa.cells.tools.rank_genes import ExpressionProfiles, compute_profiles, pool_profiles
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.report.cells.overview import Overview

_OBSERVED_COUNT, _EXPECTED_COUNT = 25, 10
# Conventions for when a label's cells confirm an expected marker.
_MIN_DETECTION_RATE, _MIN_RELATIVE_LEVEL = 0.05, 0.25


@dataclass(frozen=True)
class GeneEvidence:
    """All genes have the names that the query uses."""

    query: ExpressionProfiles
    """Of each label and each group of unknown cells."""
    reference: ExpressionProfiles | None
    observed: dict[str, pd.DataFrame]
    """The ranked marker genes of each group of `query`."""
    expected: dict[str, list[str]]
    """Each label's listed markers, or else its markers in the reference."""
    symbols: dict[str, str]

    def get_confirmed_markers(self, label: str) -> list[str]:
        """Return the expected markers that the label's cells express, most specific first."""
        if label not in self.observed:
            return []
        genes = np.array(self.expected.get(label, []), dtype=object)
        row, columns = self.query.groups.get_loc(label), self.query.genes.get_indexer(genes)
        levels = self.query.relative_levels[:, columns]
        is_expressed = self.query.detection_rates[row, columns] >= _MIN_DETECTION_RATE
        is_expressed &= levels[row] >= _MIN_RELATIVE_LEVEL
        order = np.argsort(levels.mean(axis=0) - levels[row], kind="stable")
        return genes[order][is_expressed[order]].tolist()

    def get_top_symbols(self, label: str, count: int) -> list[str]:
        genes = self.observed[label]["gene"][:count] if label in self.observed else []
        return [self.symbols[gene] for gene in genes]

    def to_frame(self) -> pd.DataFrame:
        """Return the table of markers.tsv."""
        columns = ["label", "gene", "symbol", "score", "log2_fold_change"]
        rows = [
            row | {"label": label, "symbol": self.symbols[row["gene"]]}
            for label, table in self.observed.items()
            for row in table.round(3).to_dict("records")
        ]
        return pd.DataFrame(rows, columns=[*columns, "share", "share_elsewhere"])


def collect_gene_evidence(overview: Overview) -> GeneEvidence:
    query = None
    group_markers: dict[str, pd.DataFrame] = {}
    symbols: dict[str, str] = {}
    for result in overview.results:
        genes, labels = result.sample.genes, result.labels[result.embedding.cell_indices]
        symbols |= dict(zip(genes.index, get_display_names(genes), strict=True))
        groups = [named for named in overview.groups if named.result is result]
        labels[labels == UNKNOWN] = None
        for named in groups:
            labels[named.group.cells] = named.name
        profiles = profile_groups(result, labels, genes.index)
        # Ranked within the sample, since another sample's group may be of the same type.
        for named in groups:
            group_markers[named.name] = profiles.find_markers(named.name, _OBSERVED_COUNT)
        query = pool_profiles([query, profiles] if query else [profiles])
    assert query is not None
    types = overview.types.index.intersection(query.groups, sort=False)
    observed = {label: query.find_markers(label, _OBSERVED_COUNT) for label in types}
    observed |= {named.name: group_markers[named.name] for named in overview.groups}
    reference, expected = _profile_reference(overview.results), {}
    if reference:
        for label in types.intersection(reference.groups):
            expected[label] = reference.find_markers(label, _EXPECTED_COUNT)["gene"].tolist()
    expected |= _get_listed_markers(overview.results)
    return GeneEvidence(query, reference, observed, expected, symbols)


def _profile_reference(results: list[Annotation]) -> ExpressionProfiles | None:
    """Profile the reference's classes, on the genes that it shares with the query."""
    if (reference := results[0].reference) is None:
        return None
    genes = reference.genes.index
    profiles = compute_profiles(reference.values, reference.codes, reference.classes, genes)
    columns: dict[str, int] = {}
    for result in results:
        query_indices, indices = _pair_genes(reference.match_genes(result.sample))
        columns |= dict(zip(result.sample.genes.index[query_indices], indices, strict=True))
    sums = profiles.sums[:, :, list(columns.values())]
    return ExpressionProfiles(profiles.groups, pd.Index(list(columns)), sums)


def _get_listed_markers(results: list[Annotation]) -> dict[str, list[str]]:
    """Return each type's positive markers that occur in a sample."""
    markers: dict[str, dict[str, None]] = {}
    for result in results:
        if result.markers is None:
            continue
        table, genes = result.markers.table.query("weight > 0"), result.sample.genes
        names = pd.Index(table["gene"].unique())
        query_indices, indices = _pair_genes(match_genes(genes, pd.DataFrame(index=names)))
        query_names = dict(zip(names[indices], genes.index[query_indices], strict=True))
        for label, gene in zip(table["label"], table["gene"], strict=True):
            if gene in query_names:
                markers.setdefault(label, {})[query_names[gene]] = None
    return {label: list(genes) for label, genes in markers.items()}


def _pair_genes(match: GeneMatch) -> tuple[Indices, Indices]:
    """Return each matched query gene's index, and that of its group's first reference gene."""
    groups, first_indices = np.unique(match.reference_groups, return_index=True)
    query_indices = np.flatnonzero(match.query_groups >= 0)
    return query_indices, first_indices[groups >= 0][match.query_groups[query_indices]]
