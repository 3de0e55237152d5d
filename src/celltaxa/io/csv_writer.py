"""Format a table as delimited text, with spreadsheet formulas escaped.

The bytes are those of `DataFrame.to_csv`, which is several times slower on per-cell results and
probabilities: benchmarks/csv_writer.py compares them. Arrow's own writer quotes every string and
formats floats differently, so only its string kernels are used.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Text that a spreadsheet evaluates as a formula. Signed numbers and a lone sign are harmless.
# Leading apostrophes match too, so that unescaping is the exact inverse of escaping.
_FORMULA = re.compile(r"'*\s*(?![+-][\d.]*(?:[eE][+-]?\d+)?\Z)[=+\-@]")
_FIELDS_PER_CHUNK = 2_000_000
# Between these magnitudes, neither Arrow nor NumPy uses an exponent.
_MIN_POSITIONAL, _MAX_POSITIONAL = 1e-4, 1e6


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def format_table(frame: pd.DataFrame, separator: str) -> Iterator[bytes]:
    """Yield the header and the rows as chunks of UTF-8."""
    header = (_quote_field(escape_formula(str(name)), separator) for name in frame)
    yield (separator.join(header) + "\n").encode()
    row_count, column_count = frame.shape
    chunk_size = max(1, _FIELDS_PER_CHUNK // max(1, column_count))
    for start in range(0, row_count if column_count else 0, chunk_size):
        chunk = frame.iloc[start : start + chunk_size]
        columns = [_format_column(column, separator) for _, column in chunk.items()]
        if column_count == 1:  # Otherwise a missing value would be a blank line.
            columns = [pc.if_else(pc.equal(columns[0], ""), '""', columns[0])]
        lines = pc.binary_join_element_wise(*columns, separator)
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()
        yield b"\n"


def _format_column(column: pd.Series, separator: str) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype in (np.float32, np.float64):
        return _format_floats(column.to_numpy())
    if pd.api.types.infer_dtype(column) == "string":
        fields = pa.array(column.to_numpy(object), pa.string(), from_pandas=True).fill_null("")
        may_need_escaping = pc.match_substring_regex(fields, f'^[^0-9A-Za-z]|["\r\n{separator}]')
        if not may_need_escaping.true_count:
            return fields
    elif column.dtype == object:  # `factorize` treats 1, 1.0 and True as one value.
        column = column.map(str, na_action="ignore")
    codes, unique_values = pd.factorize(column)
    unique_fields = [
        _quote_field(escape_formula(value) if isinstance(value, str) else str(value), separator)
        for value in unique_values
    ]
    # A missing value has the code -1, which selects the final empty field.
    return pa.array([*unique_fields, ""]).take(codes % (len(unique_fields) + 1))


def _format_floats(values: np.ndarray) -> pa.Array:
    """Format with Arrow where its shortest representation equals NumPy's, else with NumPy."""
    magnitudes = np.abs(values)
    arrow_mask = (magnitudes > _MIN_POSITIONAL) & (magnitudes < _MAX_POSITIONAL)
    arrow_mask &= values != np.floor(values)
    arrow_fields = pc.cast(pa.array(values[arrow_mask]), pa.string())
    # Factorizing the bit patterns keeps 0.0 and -0.0 apart.
    codes, unique_bits = pd.factorize(values[~arrow_mask].view(f"u{values.itemsize}"))
    unique_values = unique_bits.view(values.dtype)
    numpy_fields = np.where(np.isnan(unique_values), "", unique_values.astype(str))
    indices = np.cumsum(arrow_mask) - 1
    indices[~arrow_mask] = len(arrow_fields) + codes
    return pa.concat_arrays([arrow_fields, pa.array(numpy_fields, pa.string())]).take(indices)


def _quote_field(text: str, separator: str) -> str:
    needs_quotes = any(character in text for character in (separator, '"', "\r", "\n"))
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
