"""Short marker lists for common tissues. A language model wrote them from textbook markers."""

from pathlib import Path

BUNDLED_NAMES = ("blood", "brain", "liver", "lung", "pancreas", "tumour")
_ALIASES = {"pbmc": "blood", "tumor": "tumour", "tumors": "tumour", "tumours": "tumour"}


def find_bundled_path(name: str) -> Path | None:
    """Return the path of the bundled list `name`, or None if there is no such list."""
    name = _ALIASES.get(name.casefold(), name.casefold())
    return Path(__file__).with_name(f"{name}.tsv") if name in BUNDLED_NAMES else None
