"""Read the worksheets of an xlsx workbook as rows of text fields."""

from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd

from celltaxa.errors import InputError
from celltaxa.io.read_errors import add_path_to_errors


def is_workbook(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".xlsx"


def read_worksheets(path: str | Path) -> dict[str, list[list[str]]]:
    """Return the non-empty worksheets by name, in workbook order.

    The rows of one worksheet have equal length; an empty cell is "". Fields are not stripped.
    """
    with add_path_to_errors(path):
        try:
            frames = pd.read_excel(
                path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
            )
        except (KeyError, ValueError, ParseError) as error:
            raise InputError(f"damaged, or not an xlsx workbook ({error}).") from error
    worksheets = {str(name): frame.fillna("").to_numpy().tolist() for name, frame in frames.items()}
    return {
        name: rows
        for name, rows in worksheets.items()
        if any(field.strip() for row in rows for field in row)
    }
