"""The values that mean 'no label'. This module imports nothing, so that `--help` is fast."""

UNKNOWN = "unknown"
UNKNOWN_CELL_NOTE, EMPTY_CELL_NOTE = "no labelled cell is like it", "all values are zero"
"""How an output table records that a cell was `unknown`, which survives an edit of `label`."""
UNLABELLED = ("NA", "N/A", "NaN", UNKNOWN, "unlabelled", "unlabeled", "unassigned", "?")
