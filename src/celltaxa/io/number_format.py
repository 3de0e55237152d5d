"""Parse numbers with a decimal point or comma, and with thousands separators."""

import re
from collections.abc import Iterable

from celltaxa.errors import InputError

SPREADSHEET_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    # #N/A in localized versions of Excel.
    *("#NV", "#N/D", "#N/B", "#I/T", "#N/D!", "#SAKNAS!", "#\u041d/\u0414"),
)
_NA_VALUES = ("", "NA", "N/A", "na", "n/a", "NaN", "nan", "NAN", "null", "NULL", "<NA>")
MISSING_VALUES = (*_NA_VALUES, *SPREADSHEET_ERRORS)

_UNICODE_MINUS = "\u2212"
_UNAMBIGUOUS_THOUSANDS_SEPARATORS = "' \u2019\u00a0\u202f"


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    ungrouped = rf"(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:e[+-]?\d+)?"
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{thousands}]\d\d)*"
        rf"(?:[{thousands}{_UNAMBIGUOUS_THOUSANDS_SEPARATORS}]\d{{3}})+(?:[{decimal}]\d*)?"
    )
    return re.compile(
        rf"[+{_UNICODE_MINUS}-]?(?:{ungrouped}|{grouped}|inf(?:inity)?)", re.IGNORECASE
    )


# Both are keyed by the decimal separator.
_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_FLOAT_TRANSLATIONS = {
    ".": str.maketrans(_UNICODE_MINUS, "-", f",{_UNAMBIGUOUS_THOUSANDS_SEPARATORS}"),
    ",": str.maketrans(f"{_UNICODE_MINUS},", "-.", f".{_UNAMBIGUOUS_THOUSANDS_SEPARATORS}"),
}


def is_number(field: str) -> bool:
    return bool(_NUMBER_PATTERNS["."].fullmatch(field) or _NUMBER_PATTERNS[","].fullmatch(field))


def is_mostly_numeric(fields: Iterable[str]) -> bool:
    """Return whether at least half of the non-missing fields are numbers."""
    present_fields = [field for field in fields if field not in MISSING_VALUES]
    return 2 * sum(map(is_number, present_fields)) >= len(present_fields)


def parse_number(field: str, decimal_separator: str) -> float | None:
    """Return the value of `field`, or None if it is not a number with this decimal separator."""
    if not _NUMBER_PATTERNS[decimal_separator].fullmatch(field):
        return None
    return float(field.translate(_FLOAT_TRANSLATIONS[decimal_separator]))


def detect_decimal_separator(fields: list[str], separator: str) -> str:
    """Return the decimal separator of `fields`, from a table delimited by `separator`.

    A field such as 1,234 is no evidence, because it parses both ways.
    """
    numbers = list(filter(is_number, fields))
    for decimal_separator, alternative in (".,", ",."):
        if not all(map(_NUMBER_PATTERNS[alternative].fullmatch, numbers)):
            return decimal_separator
    # Locales that delimit with semicolons use a decimal comma, and a point for thousands.
    default, alternative = ",." if separator == ";" else ".,"
    ambiguous_numbers = [number for number in numbers if alternative in number]
    if not ambiguous_numbers:
        return default
    if alternative == "." and len(ambiguous_numbers) == len(numbers):
        return alternative
    raise InputError(
        f"the {alternative!r} in {ambiguous_numbers[0]!r} could mark decimals or thousands. "
        "Save the numbers with a decimal point and no thousands separator."
    )
