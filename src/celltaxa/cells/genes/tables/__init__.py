"""The bundled gene tables, each read on first use. README.md lists their sources."""

import gzip
from functools import cache
from importlib.resources import files


@cache
def read_valid_symbols(species: str) -> frozenset[str]:
    """Read the normalized current symbols of `species`."""
    return frozenset(_read_fields(f"{species}_symbols"))


@cache
def read_mapping(table_name: str) -> dict[str, str]:
    """Read a two-column table: `SPECIES_aliases`, `SPECIES_ids`, `entrez` or `orthologs`."""
    fields = iter(_read_fields(table_name))
    return dict(zip(fields, fields, strict=True))


def _read_fields(table_name: str) -> list[str]:
    return gzip.decompress((files(__name__) / f"{table_name}.tsv.gz").read_bytes()).decode().split()
