"""Match the genes of a query to those of a reference or of a marker list."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from celltaxa.cells.genes.identifiers import SPECIES, GeneIdentifiers
from celltaxa.cells.genes.normalization import normalize_names
from celltaxa.cells.genes.tables import read_mapping, read_valid_symbols
from celltaxa.errors import InputError, format_examples

# A group is counted under the last of these methods that any of its genes required.
_METHODS = ("by name", "by a previous symbol or alias", "by id", "by ortholog")
_BY_NAME, _BY_ALIAS, _BY_ID, _BY_ORTHOLOG = range(len(_METHODS))


@dataclass(frozen=True)
class GeneMatch:
    """The gene groups common to a query and a reference. Genes in one group are summed."""

    query_groups: NDArray[np.intp]
    """The group index of each query gene, or -1."""
    reference_groups: NDArray[np.intp]
    """The group index of each reference gene, or -1."""
    names: list[str]
    """The group names: sorted, in upper case, and human symbols if the species differ."""
    query_species: str | None
    reference_species: str | None
    summary: str
    """A message with the number of matches by each method."""
    unmatched_examples: tuple[str, str]
    """Quoted examples of the query's and of the reference's unmatched genes."""

    def require_shared_genes(self, min_count: int, query_name: str, reference_name: str) -> None:
        """Raise InputError if fewer than `min_count` gene groups are shared."""
        if len(self.names) >= min_count:
            return
        query_examples, reference_examples = self.unmatched_examples
        raise InputError(
            f"{query_name} and {reference_name} have {len(self.names)} genes in common, and at "
            f"least {min_count} are required. {query_name} has {query_examples}; {reference_name} "
            f"has {reference_examples}. Human and mouse genes match by symbol or Ensembl id, and "
            "those of other species by name alone."
        )


def match_genes(query_genes: pd.DataFrame, reference_genes: pd.DataFrame) -> GeneMatch:
    """Match two frames like `Sample.genes`: an index of names, and optionally `other_name`."""
    query, reference = GeneIdentifiers(query_genes), GeneIdentifiers(reference_genes)
    is_cross_species = {query.species, reference.species} == set(SPECIES)
    query_keys, query_methods = _compute_keys(query, is_cross_species)
    reference_keys, reference_methods = _compute_keys(reference, is_cross_species)
    keys = query_keys + reference_keys
    methods = np.array(query_methods + reference_methods, dtype=np.intp)
    # If both sides use the same previous symbol, the gene matches by name.
    shared_symbols = set(query.symbols).intersection(reference.symbols)
    symbols = query.symbols + reference.symbols
    alias_indices = np.flatnonzero(methods == _BY_ALIAS)
    methods[[index for index in alias_indices if symbols[index] in shared_symbols]] = _BY_NAME
    shared_keys = set(query_keys).intersection(reference_keys) - {""}

    # A gene without a current symbol still matches by an id or a name that both sides use.
    query_count = len(query_keys)
    fallbacks = ((_BY_ID, query.ids, reference.ids), (_BY_NAME, query.symbols, reference.symbols))
    for method, query_names, reference_names in fallbacks:
        if not (any(query_names) and any(reference_names)):
            continue
        unmatched = [
            "" if key in shared_keys else name
            for key, name in zip(keys, query_names + reference_names, strict=True)
        ]
        new_keys = set(unmatched[:query_count]).intersection(unmatched[query_count:])
        if new_keys := new_keys - shared_keys - {""}:
            indices = [index for index, name in enumerate(unmatched) if name in new_keys]
            for index in indices:
                keys[index] = unmatched[index]
            methods[indices] = method
            shared_keys |= new_keys

    names = sorted(shared_keys)
    groups = pd.Index(names, dtype=object).get_indexer(pd.Index(keys, dtype=object))
    group_methods = np.zeros(len(names), dtype=np.intp)
    np.maximum.at(group_methods, groups[groups >= 0], methods[groups >= 0])
    query_groups, reference_groups = groups[:query_count], groups[query_count:]
    return GeneMatch(
        query_groups,
        reference_groups,
        names,
        query.species,
        reference.species,
        _format_summary(group_methods, query, reference),
        (_format_unmatched(query, query_groups), _format_unmatched(reference, reference_groups)),
    )


def _compute_keys(genes: GeneIdentifiers, map_to_human: bool) -> tuple[list[str], list[int]]:
    """Return each gene's current symbol, and the index in `_METHODS` of how it was resolved."""
    keys = list(genes.resolve_aliases())
    methods = [
        _BY_NAME if key == symbol else _BY_ALIAS
        for key, symbol in zip(keys, genes.symbols, strict=True)
    ]
    if any(genes.ids):  # An id is stable when its gene is renamed, so it overrides the symbol.
        for index, symbol in enumerate(normalize_names(genes.resolve_ids())):
            if symbol and symbol != keys[index]:
                keys[index], methods[index] = symbol, _BY_ID
    if map_to_human:
        # A mostly human list, such as PanglaoDB's, may also contain mouse symbols.
        human_symbols = read_valid_symbols("human") if genes.species == "human" else frozenset()
        orthologs = read_mapping("orthologs")
        for index, key in enumerate(keys):
            if key not in human_symbols and key in orthologs:
                keys[index], methods[index] = orthologs[key], _BY_ORTHOLOG
    return keys, methods


def _format_summary(
    methods: NDArray[np.intp], query: GeneIdentifiers, reference: GeneIdentifiers
) -> str:
    sizes = [
        f"{len(genes.original_names):,} {genes.species or ''}".strip()
        for genes in (query, reference)
    ]
    counts = zip(np.bincount(methods, minlength=len(_METHODS)), _METHODS, strict=True)
    details = ", ".join(f"{count:,} {method}" for count, method in counts if count)
    return (
        f"Of {sizes[0]} and {sizes[1]} genes, {len(methods):,} matched{details and ': '}{details}."
    )


def _format_unmatched(genes: GeneIdentifiers, groups: NDArray[np.intp]) -> str:
    indices = np.flatnonzero(groups < 0)
    return format_examples(genes.original_names[index] for index in indices) or "no others"
