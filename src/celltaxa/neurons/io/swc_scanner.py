"""Tokenize the bytes of an SWC file into rows of seven numbers.

Parsing dominates the time to measure a neuron, and general-purpose parsers hold the GIL, so this
one is compiled. It never reads past a line terminator, and the caller appends a final line feed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel

Bytes = NDArray[np.uint8]

COLUMNS = ("id", "type", "x", "y", "z", "radius", "parent")
_COLUMN_COUNT = len(COLUMNS)
_RADIUS = COLUMNS.index("radius")

_LINE_FEED, _CARRIAGE_RETURN, _COMMA, _POINT, _PLUS, _MINUS, _ZERO = b"\n\r,.+-0"
_LOWERCASE_A, _LOWERCASE_E, _LOWERCASE_N = b"aen"
_LOWERCASE_BIT = 0x20
_IS_WHITESPACE = np.isin(np.arange(256), list(b" \t\"'\x1a"))
_ENDS_DATA = np.isin(np.arange(256), list(b"\n\r#"))
_ENDS_FIELD = _IS_WHITESPACE | _ENDS_DATA | np.isin(np.arange(256), list(b",;"))
_MAX_MANTISSA = 10**17  # One more digit still fits in int64.
_EXACT_POWERS_OF_TEN = 10.0 ** np.arange(23)


@kernel
def _get_byte(content: Bytes, offset: int) -> int:
    """Return content[offset]. An unsigned index avoids the check for negative indices."""
    return content[np.uint64(offset)]


@kernel
def _is_digit(content: Bytes, offset: int) -> bool:
    return bool(np.uint8(_get_byte(content, offset) - _ZERO) <= 9)


@kernel
def _parse_digits(content: Bytes, offset: int, value: int) -> tuple[int, int, int]:
    """Append the digits at `offset` to `value`; return it, the overflow digit count and the end."""
    dropped_count = 0
    while _is_digit(content, offset):
        if value < _MAX_MANTISSA:
            value = 10 * value + (_get_byte(content, offset) - _ZERO)
        else:
            dropped_count += 1
        offset += 1
    return value, dropped_count, offset


@kernel
def _parse_sign(content: Bytes, offset: int) -> tuple[int, int]:
    is_minus = _get_byte(content, offset) == _MINUS
    return 1 - 2 * is_minus, offset + (is_minus | (_get_byte(content, offset) == _PLUS))


@kernel
def _parse_number(content: Bytes, offset: int, decimal_mark: int) -> tuple[float, int]:
    """Return the number at `offset`, or NaN if the field is not numeric, and its end offset."""
    sign, start = _parse_sign(content, offset)
    mantissa, exponent, offset = _parse_digits(content, start, 0)
    is_number = offset > start
    if _get_byte(content, offset) == _POINT or _get_byte(content, offset) == decimal_mark:
        start = offset + 1
        mantissa, dropped_count, end = _parse_digits(content, start, mantissa)
        # A comma with no digit after it is a delimiter.
        if end > start or _get_byte(content, offset) == _POINT:
            exponent, offset = exponent - (end - start - dropped_count), end
            is_number |= end > start
        if _get_byte(content, offset) == decimal_mark and _is_digit(content, offset + 1):
            is_number = False  # as in 1,234,567
    if _get_byte(content, offset) | _LOWERCASE_BIT == _LOWERCASE_E:
        exponent_sign, start = _parse_sign(content, offset + 1)
        power, _, offset = _parse_digits(content, start, 0)
        exponent += exponent_sign * power
        is_number &= offset > start
    if not is_number or not _ENDS_FIELD[_get_byte(content, offset)]:
        return math.nan, offset
    if -len(_EXACT_POWERS_OF_TEN) < exponent <= 0:
        return sign * mantissa / _EXACT_POWERS_OF_TEN[-exponent], offset
    return sign * mantissa * 10.0 ** float(exponent), offset


@kernel
def scan_rows(content: Bytes, rows: NDArray[np.float64]) -> tuple[int, int, int]:
    """Fill `rows` with the seven columns and the line number of each node.

    Fields are delimited by whitespace, commas or semicolons. A comma is a decimal mark on a line
    whose first field does not end in one. Text lines before the first node are skipped. Extra
    columns are ignored, and a radius of NA or NaN is stored as NaN.

    Returns the node count, then the line number and column of the first invalid field, or 0 and 0.
    Scanning stops when `rows` is full.
    """
    offset, line_number, node_count = 0, 0, 0
    while offset < len(content) and node_count < len(rows):
        line_number += 1
        column, delimiter_count, decimal_mark = 0, 0, _POINT
        while column < _COLUMN_COUNT and not _ENDS_DATA[_get_byte(content, offset)]:
            if _ENDS_FIELD[_get_byte(content, offset)]:
                delimiter_count += not _IS_WHITESPACE[_get_byte(content, offset)]
                offset += 1
                continue
            if column and delimiter_count > 1:
                return node_count, line_number, column
            start = offset
            value, offset = _parse_number(content, offset, decimal_mark)
            if not math.isfinite(value):
                if column == 0 and node_count == 0:
                    break
                if (
                    column != _RADIUS
                    or _get_byte(content, start) | _LOWERCASE_BIT != _LOWERCASE_N
                    or _get_byte(content, start + 1) | _LOWERCASE_BIT != _LOWERCASE_A
                ):
                    return node_count, line_number, column
                while not _ENDS_FIELD[_get_byte(content, offset)]:
                    offset += 1
            if column == 0 and _get_byte(content, offset) != _COMMA:
                decimal_mark = _COMMA
            rows[node_count, column] = value
            column, delimiter_count = column + 1, 0
        if column == _COLUMN_COUNT:
            rows[node_count, column] = line_number
            node_count += 1
        elif column:
            return node_count, line_number, column
        while (
            _get_byte(content, offset) != _LINE_FEED
            and _get_byte(content, offset) != _CARRIAGE_RETURN
        ):
            offset += 1
        offset += (
            2
            if _get_byte(content, offset) == _CARRIAGE_RETURN
            and _get_byte(content, offset + 1) == _LINE_FEED
            else 1
        )
    return node_count, 0, 0
