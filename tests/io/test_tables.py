"""Every supported table format gives the same result; an invalid table gives a specific error."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from celltaxa.cells.api import read
from celltaxa.cells.loading import load_sample
from celltaxa.errors import InputError
from celltaxa.io import text_files
from celltaxa.io.table import Table
from celltaxa.labels.loading import read_labels
from celltaxa.neurons.feature_table import read_feature_table

CELLS = ["01", "c 2", "Zoë-1", "1e3"]
GENES = ["1-Mar", "1-Mar", "NA", "Actb", "Gapdh"]
VALUES = np.array([[0, 1.5, 2, 0, 7], [3, 0, 0, 0.25, 1], [0, 0, 4, 5, 1200.5], [1, 1, 1, 1, 1]])
LABELS = ["None", "01", None, "T cell, naïve"]
MATRIX = [
    ["gene", *CELLS],
    *([gene, *row] for gene, row in zip(GENES, VALUES.T.tolist(), strict=True)),
]
LABEL_TABLE = [["cell", "label"], *zip(CELLS, [label or "NA" for label in LABELS], strict=True)]


def format_rows(rows, delimiter=",", **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, **{"lineterminator": "\n", **options}).writerows(rows)
    return buffer.getvalue()


def convert_to_decimal_commas(rows):
    return [[str(f).replace(".", ",") if isinstance(f, float) else f for f in row] for row in rows]


def add_title_and_blank_rows(rows, title):
    blank = [""] * len(rows[0])
    return [[title, *blank[1:]], blank, *rows[:3], blank, *rows[3:], blank]


SERIALIZERS = {
    "plain": lambda rows: format_rows(rows).encode(),
    "tabs": lambda rows: format_rows(rows, "\t").encode(),
    "semicolons": lambda rows: format_rows(convert_to_decimal_commas(rows), ";").encode(),
    "tabs and decimal commas": lambda rows: format_rows(
        convert_to_decimal_commas(rows), "\t"
    ).encode(),
    "quoted decimal commas": lambda rows: format_rows(convert_to_decimal_commas(rows)).encode(),
    "gzip": lambda rows: gzip.compress(format_rows(rows).encode()),
    "byte-order mark": lambda rows: format_rows(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: format_rows(rows, "\t", lineterminator="\r\n").encode("utf-16"),
    "windows": lambda rows: format_rows(rows, lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda rows: format_rows(rows, lineterminator="\r").encode(),
    "quotes": lambda rows: format_rows(rows, quoting=csv.QUOTE_ALL).encode(),
    "title": lambda rows: ("Run 4, exported\n\n" + format_rows(rows) + "\n\n").encode(),
    "padded title and empty rows": lambda rows: format_rows(
        add_title_and_blank_rows(rows, "Run 4")
    ).encode(),
    "hash": lambda rows: ("# Run 4, by A\n# " + format_rows(rows)).encode(),
    "comment": lambda rows: ("# Run 4\n" + format_rows(rows)).encode(),
    "sep line": lambda rows: ("sep=;\n" + format_rows(rows, ";")).encode(),
    "empty corner": lambda rows: format_rows([["", *rows[0][1:]], *rows[1:]]).encode(),
    "R header": lambda rows: format_rows([rows[0][1:], *rows[1:]], "\t").encode(),
    "R spaces": lambda rows: format_rows(
        [rows[0][1:], *rows[1:]], " ", quoting=csv.QUOTE_NONNUMERIC
    ).encode(),
    "row numbers": lambda rows: format_rows(
        [[n or "", *row] for n, row in enumerate(rows)]
    ).encode(),
    "trailing separator": lambda rows: format_rows(
        [rows[0], *([*row, ""] for row in rows[1:])]
    ).encode(),
    "empty first column": lambda rows: format_rows([["", *row] for row in rows]).encode(),
}


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="table.csv"):
        path = tmp_path / "données 1" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("file_format", SERIALIZERS)
def test_matrix_and_labels_are_read_in_every_format(write_file, file_format, transposed):
    rows = [list(row) for row in zip(*MATRIX, strict=True)] if transposed else MATRIX
    matrix, table = (
        write_file(SERIALIZERS[file_format](rows)),
        write_file(SERIALIZERS[file_format](LABEL_TABLE), "labels.csv"),
    )
    sample = load_sample(matrix, labels=table)
    assert (list(sample.cells), list(sample.genes.index)) == (CELLS, GENES)
    assert list(sample.labels) == LABELS
    np.testing.assert_array_equal(sample.read_block(slice(None)).toarray(), VALUES)


@pytest.mark.parametrize("file_format", SERIALIZERS)
def test_feature_table_is_read_in_every_format(write_file, file_format):
    rows = [
        ["file", "a", "b", "label"],
        *([c, *v[:2], "x"] for c, v in zip(CELLS, VALUES.tolist(), strict=True)),
    ]
    table = read_feature_table(write_file(SERIALIZERS[file_format](rows)))
    assert (table.names, list(table.features)) == (CELLS, ["a", "b"])
    np.testing.assert_array_equal(table.features, VALUES[:, :2])


def test_read_labels_from_workbook(tmp_path):
    pd.DataFrame([["My labels"], [], *LABEL_TABLE]).to_excel(
        tmp_path / "l.xlsx", header=False, index=False
    )
    assert list(read_labels(tmp_path / "l.xlsx", CELLS)) == LABELS


@pytest.mark.parametrize(
    "content",
    [
        "a,T\nc,B\n",
        "label,cell\nT,a\nB,c\n",
        "Barcode;Cell type;note\nA;T;x\nb\nc;B;y\nz;B;y\n",
        "cell,label,best_guess,confidence,source\na,T,T,1,given\nb,unknown,T,0.2,predicted\nc,B,B,1,given\n",
    ],
)
def test_read_labels_accepts_alternative_layouts(write_file, content):
    assert list(read_labels(write_file(content), ["a", "b", "c"])) == ["T", None, "B"]


@pytest.mark.parametrize(
    "content",
    [
        "gene,a,b,Total\nx,1.5,2,3.5\ny,0,4,4\nTotal,1.5,6,7.5\n",
        "a,b,symbol\n1.5,2,x\n0,4,y\n",
        "id,a,b\nx,1.5,2\ny,0,4\n__no_feature,900,900\n",
    ],
)
def test_read_drops_totals_and_finds_name_column(write_file, content):
    cells = read(write_file(content), "columns")
    assert cells.to_df().to_dict("list") == {"x": [1.5, 2], "y": [0, 4]}


def test_read_separates_annotation_columns_from_values(write_file):
    genes = read(write_file("id,symbol,Length,a,b\nE1,X,900,1,2\nE2,X,70,3,4\n"), "columns")
    assert (genes.shape, list(genes.var)) == ((2, 2), ["symbol", "Length"])
    sample = load_sample(write_file("cell,g1,Mine,g2\na,1,01,2\nb,3,,4\n"), labels="mine")
    assert sample.read_block(slice(None)).toarray().tolist() == [[1, 2], [3, 4]]
    assert list(sample.labels) == ["01", None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("preceding_row_count", [0, 40_000])
def test_non_ascii_name_is_decoded_at_any_row(write_file, encoding, preceding_row_count):
    names = ["µ", "Zoë", "Ø"] if encoding == "cp1252" else ["β", "γδ", "Ã©", "神", "Ø±"]
    for name in names[: 1 if preceding_row_count else None]:
        path = write_file(
            ("cell,a,b\n" + "x,1.5,2\n" * preceding_row_count + f"{name},1,2\n").encode(encoding)
        )
        assert Table(path).read_text_frame()["cell"].iloc[-1] == name
        assert list(Table(path).iter_blocks([0], [1, 2]))[-1][0][0][-1] == name


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_encoding_is_determined_once_and_enforced(write_file, monkeypatch, encoding):
    monkeypatch.setattr(text_files, "_ENCODING_SAMPLE_BYTES", 12)
    table = Table(write_file("cell,a\nb,1\né,2\n".encode()))  # The sample ends inside "é".
    assert table.read_text_frame()["cell"].tolist() == ["b", "é"]
    table = Table(write_file(("cell,a\n" + "b,1\n" * 40_000 + "é,2\n").encode(encoding)))
    for read_last_name in (
        lambda: table.read_text_frame()["cell"].iloc[-1],
        lambda: list(table.iter_blocks([0], [1]))[-1][0][0][-1],
    ):
        if encoding == "utf-8":
            assert read_last_name() == "é"
        else:
            with pytest.raises(InputError, match="Save it as UTF-8"):
                read_last_name()


@pytest.mark.parametrize(
    "comment", ["# exported by A", "# a, b, c, d", "#see the notes", "# padded,,", "#----", "```"]
)
def test_comments_below_header_are_skipped_but_hash_names_are_kept(write_file, comment):
    names = ["#3", "#a", "# 4", "#N/A"]
    lines = ["cell,x,y", comment, *(f"{name},1,2" for name in names), comment]
    table = Table(write_file("\n".join(lines)))
    assert table.read_text_frame()["cell"].tolist() == names
    assert [row[0] for row in table.layout.sample_rows] == names
    assert [text for text, _ in table.iter_blocks([0], [1, 2])] == [[names]]


def test_commented_header_keeps_first_data_row(write_file):
    frame = Table(write_file("#cell,label\n#a,T\nb,B\nc,7\n")).read_text_frame()
    assert frame.to_dict("list") == {"cell": ["#a", "b", "c"], "label": ["T", "B", "7"]}


@pytest.mark.parametrize(
    ("separator", "fields"),
    [
        (",", ["4,012.50", "1,234,567", "-7"]),
        (",", ["4,012.5", "12,34,567.0", "\u22127"]),
        (";", ["4.012,50", "1.234.567", "-7"]),
        (";", ["4\u202f012,5", "1 234 567", "-7,0"]),
        ("\t", ["4'012.50", "1'234'567", "-7"]),
    ],
)
def test_unambiguous_thousands_separators_are_parsed(write_file, separator, fields):
    rows = [["name", "cable"], *zip("abcd", [*fields, "#VALUE!"], strict=True)]
    table = Table(write_file(format_rows(rows, separator)))
    numbers = table.parse_numeric_column(table.read_text_frame()["cable"])
    np.testing.assert_array_equal(numbers, [4012.5, 1234567, -7, np.nan])


@pytest.mark.parametrize(
    "content",
    ["name;cable\na;4.012\nb;987\n", "name\tcable\n" + "a\t1\n" * 300 + "b\t4,012\n"],
)
def test_ambiguous_decimal_separator_is_rejected(write_file, content):
    table = Table(write_file(content))
    with pytest.raises(InputError, match=r"'4.012' could mark decimals or thousands"):
        table.parse_numeric_column(table.read_text_frame()["cable"])


@pytest.mark.parametrize(
    ("matrix", "labels", "message"),
    [
        ("g,a,a\nx,1,2\n", "cell,label\na,T\n", "cells share a name: 'a'"),
        ("g,a,b\nx,1,2\n", "cell,label\nq,T\n", "labels name 'q'.*columns 'a', 'b'"),
        ("g,a,b\nx,1,\ny,1,2\n", "cell,label\na,T\n", "row 'x', column 'b' is missing"),
        ("g,a,b\nx,1,inf\n", "cell,label\na,T\n", "infinite"),
        ("g,a,b\nx,1,2\ny,1,2\nz,1,oops\n", "cell,label\na,T\n", "'oops' in column 'b'"),
        ("g,a,b\nx,1,2\ny,1,2\nz,1\n", "cell,label\na,T\n", "truncated or ragged"),
        ("g\ta\tb\nx\t1,234\t2\n", "cell,label\na,T\n", "decimals or thousands"),
        ('g,a,b\nx,"1,234.5",2\ny,1,2\n', "cell,label\na,T\n", "'1,234.5'.*thousands"),
        ("g,1,2\n1,1,2\n2,3,4\n", "cell,label\n1,T\n2,B\n", "--cells-in rows"),
        ("<!doctype html>\n<p>a,b", "cell,label\na,T\n", "web page"),
        # mtime=0 keeps the test id equal across parallel workers.
        (
            gzip.compress(b"g,a,b\n" + b"x,1,2\n" * 99, mtime=0)[:-9],
            "cell,label\na,T\n",
            "truncated",
        ),
        ("a,b\n1.5,2\n0,4\n", "cell,label\nb,T\n", "no column names the rows"),
        ("", "cell,label\na,T\n", "empty"),
        (bytes(range(256)), "cell,label\na,T\n", "not a text table|two or more columns"),
        ("g,a,b\nx,1,2\n", "cell,label\na,T\na,B\n", "labels 'a' both 'T' and 'B'"),
        ("g,a,b\nx,1,2\n", "cell,first,second\na,T,x\nb,B,y\n", "no column is called 'label'"),
    ],
)
def test_invalid_table_error_states_cause(write_file, matrix, labels, message):
    with pytest.raises(InputError, match=message):
        load_sample(write_file(matrix), labels=write_file(labels, "labels.csv"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("GSE53481_humanRNAseq.txt", None),
        ("GSE57249_fpkm.txt.gz", None),
        ("GSE75748_bulk_cell_type_ec.csv.gz", (19, 19097)),
        ("GSE64016_H1andFUCCI_normalized_EC.csv.gz", (460, 19084)),
    ],
)
def test_real_geo_tables_match_pandas(shared_data, name, shape):
    path = shared_data / "geo" / name
    expected = pd.read_csv(path, sep="," if ".csv" in name else "\t", index_col=0)
    cells = read(path, "columns")
    assert cells.shape == (shape or expected.T.shape)
    assert list(cells.obs_names) == list(expected)
    np.testing.assert_allclose(cells.X.toarray(), expected.T, rtol=1e-6, atol=1e-30)


def test_single_column_with_r_header_keeps_first_row(tmp_path):
    path = tmp_path / "cell.tsv"
    path.write_text("AAACCTG-1\nGENE0\t2\nGENE1\t3\n")
    table = Table(path)
    assert table.header == ["", "AAACCTG-1"]
    assert table.read_text_frame().to_numpy().tolist() == [["GENE0", "2"], ["GENE1", "3"]]
