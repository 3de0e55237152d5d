"""The names that GEO's submitters give a Matrix Market file and its lists of genes and cells.

The selection of a sample's downloads and the Matrix Market reader must agree on these.
"""

import re

COMPRESSION_SUFFIX = r"(\.(gz|bz2|xz|zst))?"
MATRIX_NAME = re.compile(rf".*\.mtx(\.txt)?{COMPRESSION_SUFFIX}", re.IGNORECASE)
LIST_NAME = re.compile(
    rf".*(\.(tsv|csv|txt|tab)|mtx_rows|mtx_cols|barcodes|genes|features){COMPRESSION_SUFFIX}",
    re.IGNORECASE,
)
AXIS_BY_KEYWORD = {
    "barcode": "cells",
    "feature": "genes",
    "gene": "genes",
    "cell": "cells",
    "row": "genes",
    "col": "cells",
    "var": "genes",
    "obs": "cells",
    "meta": "cells",
    "annot": "cells",
}
"""The axis that a keyword in a list's name indicates, in order of decreasing specificity."""

_SPECIFIC_KEYWORDS = ("barcode", "feature", "gene", "cell")


def find_axis_keyword(list_name: str, matrix_name: str) -> str | None:
    """Return the key of `AXIS_BY_KEYWORD` in `list_name`, if any.

    A keyword that `matrix_name` has as often may be part of the sample's name, so it ranks last.
    """
    list_name, matrix_name = list_name.lower(), matrix_name.lower()
    keywords = [key for key in AXIS_BY_KEYWORD if list_name.count(key) > matrix_name.count(key)]
    keywords += [key for key in _SPECIFIC_KEYWORDS if key in list_name]
    return keywords[0] if keywords else None
