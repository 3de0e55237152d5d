"""Normalize gene names, so that the forms that different tools write compare equal."""

import re
import string
from collections.abc import Iterable

import pandas as pd

# R replaces any punctuation by a period, and Seurat replaces `_` and `|` by a hyphen.
_PUNCTUATION = string.punctuation + " "
_PUNCTUATION_TO_HYPHEN = str.maketrans(_PUNCTUATION, "-" * len(_PUNCTUATION))
# These patterns run on all names at once, one per line, which is several times faster.
_PREFIX = re.compile(
    r"\n(?:(?:HG19|HG38|GRCH3[78]|MM9|MM10|MM39|GRCM3[89])-+(?:20\d\d-A-+)?"  # Cell Ranger's genome
    r"|X(?=\d))"  # R's prefix before a leading digit
)
_CHROMOSOME_SUFFIX = re.compile(r"--CHR\w+")
# BD Rhapsody's targeted panels: IL6|NM_000600.4|Reference_end, IGHM_secreted|ENST...|PolyA_1.
_TRANSCRIPT_SUFFIX = re.compile(
    r"-(?:(?:SECRETED|MEMBRANE)-)?"
    r"(?:(?:[NX][MR]-\d{6,}|ENS[A-Z]*T\d{11})(?!.*ENS[A-Z]*G\d).*"
    r"|[A-Z]{1,2}-?\d{5,}(?:-\d+)?-(?:REFERENCE-END|POLYA-\d+).*)"
)
_ENSEMBL_ID = re.compile(r"(ENS[A-Z]*G\d{11})(?:-\d+\b)*(?:-PAR-Y)?")
# Entrez ids have up to nine digits. If no number exceeds this, the numbers are row indices.
_MAX_ROW_INDEX = 100_000


def normalize_names(names: Iterable[object]) -> list[str]:
    """Upper-case `names`, hyphenate punctuation, and strip genome, chromosome and transcript."""
    text = "".join([f"\n{str(name).strip().replace(chr(10), ' ')}" for name in names])
    text = _PREFIX.sub("\n", text.upper().translate(_PUNCTUATION_TO_HYPHEN))
    return _TRANSCRIPT_SUFFIX.sub("", _CHROMOSOME_SUFFIX.sub("", text)).split("\n")[1:]


def extract_symbols_and_ids(genes: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Return each gene's normalized symbol and its Ensembl or Entrez id, or "" if missing."""
    symbols, ids = split_symbols_and_ids(normalize_names(genes.index.tolist()))
    if "other_name" in genes:
        other_names = genes["other_name"].astype(object).where(genes["other_name"].notna(), "")
        other_symbols, other_ids = split_symbols_and_ids(normalize_names(other_names.tolist()))
        symbols = [symbol or other for symbol, other in zip(symbols, other_symbols, strict=True)]
        ids = [gene_id or other for gene_id, other in zip(ids, other_ids, strict=True)]
    return symbols, ids


def split_symbols_and_ids(names: list[str]) -> tuple[list[str], list[str]]:
    """Split normalized `names` into symbols and ids. A name may contain both, in either order."""
    symbols, ids = list(names), [""] * len(names)
    has_entrez_ids = any(name.isdecimal() and float(name) > _MAX_ROW_INDEX for name in names)
    for index, name in enumerate(names):
        if "ENS" in name and (match := _ENSEMBL_ID.search(name)):
            symbols[index] = (name[: match.start()] or name[match.end() :]).strip("-")
            ids[index] = match[1]
        elif name.isdecimal():
            symbols[index], ids[index] = "", name if has_entrez_ids else ""
    return symbols, ids
