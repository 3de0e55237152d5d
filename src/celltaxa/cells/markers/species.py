"""Parse the species column of a marker table."""

import re

from celltaxa.io.number_format import MISSING_VALUES

_PATTERNS = {
    "human": r"h|hs|hsa|hu|humans?|homo|h?sapiens|9606",
    "mouse": r"m|mm|mmu|ms|mouse|mice|murine|mus|m?musculus|10090",
    "other": r"rn|rat|rattus|zebrafish|danio|fly|drosophila|macaque|macaca|monkey|marmoset|pig"
    r"|chicken|cow|dog|rabbit|xenopus|elegans|arabidopsis",
}
_ANY_SPECIES = re.compile(r"both|all|any|none|shared|conserved|-|\d{1,3}", re.IGNORECASE)


def parse_species(field: str) -> list[str]:
    """Return `human`, `mouse` or `other` for each species named; [""] for any; [] if unknown."""
    if field in MISSING_VALUES or _ANY_SPECIES.fullmatch(field):
        return [""]
    words = re.findall(r"[^\W_]+", field.casefold())
    if len(words) == 2 and len(words[0]) == 1 and len(words[1]) > 2:  # M. mulatta is no mouse.
        words = words[1:]
    return [
        species
        for species, pattern in _PATTERNS.items()
        if any(re.fullmatch(pattern, word) for word in words)
    ]
