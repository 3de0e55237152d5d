"""A table written from a model reads back as that model, or is rejected."""

import numpy as np
from hypothesis import given, reject
from hypothesis import strategies as st
from table_models import FILE_FORMATS, NAMES, SEEDED

from celltaxa.errors import InputError
from celltaxa.io.table import Table

NUMBERS = st.builds(
    lambda mantissa, exponent: mantissa / 10**exponent,
    st.integers(-99_999, 99_999),
    st.integers(0, 4),
)
TEXTS = st.sampled_from(["T cell", "naïve, CD4+", "a; b; c", "x|y", 'say "hi"', "l1\nl2", "", "7"])


@st.composite
def draw_rows(draw, fields):
    column_count = draw(st.integers(1, 4))
    header = [draw(st.sampled_from(["gene", "cell", "#id"]))]
    header += [f"s{index}" for index in range(column_count)]
    values = st.lists(fields, min_size=column_count, max_size=column_count)
    names = draw(st.lists(NAMES, min_size=1, max_size=6, unique=True))
    return [header, *([name, *draw(values)] for name in names)]


@SEEDED
@given(draw_rows(TEXTS), FILE_FORMATS)
def test_text_table_round_trips(tmp_path_factory, rows, file_format):
    frame = Table(file_format.write(rows, tmp_path_factory.mktemp("table"))).read_text_frame()
    assert list(frame)[1:] == rows[0][1:]
    assert frame.to_numpy().tolist() == rows[1:]


@SEEDED
@given(draw_rows(NUMBERS), FILE_FORMATS)
def test_numeric_table_round_trips_whole_and_streamed(tmp_path_factory, rows, file_format):
    table = Table(file_format.write(rows, tmp_path_factory.mktemp("table")))
    try:
        frame = table.read_text_frame()
        columns = [table.parse_numeric_column(frame[header]) for header in rows[0][1:]]
        (((names,), streamed),) = table.iter_blocks([0], table.columns[1:])
    except InputError as error:
        assert "could mark decimals or thousands" in str(error)
        reject()
    expected = np.array([row[1:] for row in rows[1:]]).T
    assert names == frame.iloc[:, 0].tolist() == [row[0] for row in rows[1:]]
    np.testing.assert_array_equal(columns, expected)
    np.testing.assert_array_equal(streamed, expected.astype(np.float32))
