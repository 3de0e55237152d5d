"""Detect the species of a list of genes, and resolve each name to its current symbol."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from celltaxa.cells.genes.normalization import (
    extract_symbols_and_ids,
    normalize_names,
    split_symbols_and_ids,
)
from celltaxa.cells.genes.tables import read_mapping, read_valid_symbols

SPECIES = ("human", "mouse")
_SPECIES_BY_ID_PREFIX = {"ENSG": "human", "ENSMUSG": "mouse"}
_ENSEMBL_DIGIT_COUNT = 11
# In the oldest human annotations, 40% of the names are clone names without a current symbol.
_MIN_KNOWN_FRACTION = 0.45


class GeneIdentifiers:
    """The names, symbols, ids and species of the genes in a frame like `Sample.genes`."""

    def __init__(self, genes: pd.DataFrame) -> None:
        self.original_names = [str(name) for name in genes.index.tolist()]
        self.symbols, self.ids = extract_symbols_and_ids(genes)
        has_ids = 2 * self.ids.count("") < len(self.ids)
        self.species = self._detect_species_by_id() if has_ids else self._detect_species_by_symbol()

    def resolve_ids(self) -> list[str]:
        """Return the approved symbol of each id, not normalized, or "" if it has none."""
        if self.species is None or not any(self.ids):
            return [""] * len(self.ids)
        symbols = read_mapping("entrez" if max(self.ids).isdecimal() else f"{self.species}_ids")
        return [symbols.get(gene_id, "") for gene_id in self.ids]

    def resolve_aliases(self) -> list[str]:
        """Return each gene's normalized current symbol. An unknown name is returned unchanged."""
        if self.species is None:
            return self.symbols
        current_symbols, names = read_valid_symbols(self.species), set(self.symbols)
        unknown_names = names - current_symbols - {""}
        if not unknown_names:
            return self.symbols
        aliases = read_mapping(f"{self.species}_aliases")
        replacements = {name: aliases[name] for name in unknown_names if name in aliases}
        for name in unknown_names.difference(replacements):
            # R and scanpy append a number to duplicate names: TBCE.1 and TBCE-1.
            stem, _, number = name.rpartition("-")
            if (
                stem in names
                and number.isdecimal()
                and (stem in current_symbols or stem in aliases)
            ):
                replacements[name] = aliases.get(stem, stem)
        return [replacements.get(name, name) for name in self.symbols]

    def _detect_species_by_id(self) -> str | None:
        if max(self.ids).isdecimal():
            known_ids = read_mapping("entrez").keys() & self.ids
            return "human" if len(known_ids) >= _MIN_KNOWN_FRACTION * len(self.ids) else None
        counts = Counter([gene_id[:-_ENSEMBL_DIGIT_COUNT] for gene_id in self.ids if gene_id])
        return _SPECIES_BY_ID_PREFIX.get(max(sorted(counts), key=counts.__getitem__))

    def _detect_species_by_symbol(self) -> str | None:
        names = set(self.symbols) - {""}
        human_count, mouse_count = (len(names & read_valid_symbols(species)) for species in SPECIES)
        if human_count == mouse_count:  # Most symbols differ between the two only in case.
            upper_case_count = sum(name.isupper() for name in self.original_names)
            species = "human" if 2 * upper_case_count >= len(self.original_names) else "mouse"
        else:
            species = "human" if human_count > mouse_count else "mouse"
        known_count = max(human_count, mouse_count)
        min_count = max(1, _MIN_KNOWN_FRACTION * len(names))
        if known_count < min_count:
            known_count += len(read_mapping(f"{species}_aliases").keys() & names)
        return species if known_count >= min_count else None


def detect_species(genes: pd.DataFrame) -> str | None:
    """Detect `human` or `mouse`. Return None for another species, or if no name is a gene."""
    return GeneIdentifiers(genes).species


def get_display_names(genes: pd.DataFrame) -> list[str]:
    """Get a display name for each gene: the file's own name, or the symbol if that is an id."""
    names = [str(name) for name in genes.index.tolist()]
    _, ids = split_symbols_and_ids(normalize_names(names))
    if not any(ids):
        return names
    other_names = genes["other_name"].tolist() if "other_name" in genes else [""] * len(names)
    other_names = [name if isinstance(name, str) else "" for name in other_names]
    other_symbols, _ = split_symbols_and_ids(normalize_names(other_names))
    for index, symbol in enumerate(GeneIdentifiers(genes).resolve_ids()):
        if ids[index]:
            names[index] = other_names[index] if other_symbols[index] else symbol or names[index]
    return names


def compute_known_gene_fraction(names: Iterable[object]) -> float:
    """Compute the fraction of `names` that are Ensembl ids, or current human or mouse symbols."""
    symbols, ids = split_symbols_and_ids(normalize_names(names))
    unknown = [symbol for symbol, gene_id in zip(symbols, ids, strict=True) if gene_id[:3] != "ENS"]
    for species in SPECIES:
        unknown = [symbol for symbol in unknown if symbol not in read_valid_symbols(species)]
    return 1 - len(unknown) / len(symbols) if symbols else 0.0


def is_known_gene(name: str) -> bool:
    """Return whether `name` is a current symbol or an alias of a human or mouse gene."""
    (symbol,) = normalize_names([name])
    return any(symbol in read_valid_symbols(species) for species in SPECIES) or any(
        symbol in read_mapping(f"{species}_aliases") for species in SPECIES
    )
