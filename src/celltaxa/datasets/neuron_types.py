"""The BMSF paper's seven neuron types, in NeuroMorpho.Org's vocabulary."""

from collections.abc import Iterable

PAPER_CLASS_SIZES = {
    "pyramidal": 4758,
    "motoneuron": 447,
    "sensory": 391,
    "tripolar": 142,
    "bipolar": 72,
    "multipolar": 36,
    "Purkinje": 16,
}
"""Training plus test neurons in Table 1 of Sun et al. 2015 (doi:10.1155/2015/626975)."""

PAPER_CUTOFF_DATE = "2015-05-01"
"""The month of release 6.1. The paper used release 6.0."""

_POLAR_TYPES = ("tripolar", "bipolar", "multipolar")
_TYPE_BY_TERM = {name.casefold(): name for name in PAPER_CLASS_SIZES} | {
    "sensory receptor": "sensory",
    "sensory neuron": "sensory",
}

# The server has mishandled values with spaces, so wildcards replace the two-word terms.
SEARCH_TERMS = (
    "pyramidal",
    "Motoneuron",
    "sensory",
    "sensory*",
    "Sensory*",
    *_POLAR_TYPES,
    "Purkinje",
)


def match_paper_types(cell_type: Iterable[str] | None) -> set[str]:
    """Return the types that a record's terms match. A polar type also requires `interneuron`.

    Whole terms are compared, so `Pyramidal-like` and `Nonpyramidal` match none.
    """
    terms = {term.strip().casefold() for term in cell_type or ()}
    types = {_TYPE_BY_TERM[term] for term in terms & _TYPE_BY_TERM.keys()}
    return types if "interneuron" in terms else types.difference(_POLAR_TYPES)
