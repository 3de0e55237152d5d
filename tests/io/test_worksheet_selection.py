"""A workbook's data worksheet is read wherever it is, and a second one is never dropped."""

import zipfile

import pytest
from table_models import NOTES_WORKSHEETS, write_workbook

from celltaxa.errors import InputError
from celltaxa.io.table import Table
from celltaxa.io.workbook import read_worksheets

LABELS = [["cell", "label"], ["a1", "T"], ["a2", "B"]]
MATRIX = [["gene", "c1", "c2"], ["Actb", "1", "2"], ["Cd3e", "0", "3"]]
SAMPLES = [["sample", "path"], ["control", "a.h5"], ["treated", "b.h5"]]


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("data", [LABELS, MATRIX, SAMPLES])
@pytest.mark.parametrize(
    ("name", "notes"),
    [
        *NOTES_WORKSHEETS,
        ("Sheet3", []),
        ("Sheet1", [["Study 4"], ["Protocol", "Cells were sorted by Ann on the new sorter."]]),
        ("Columns", None),
    ],
)
def test_notes_worksheet_is_skipped(tmp_path, name, notes, data, is_first):
    legend = [["Header", "Content"], *([header, "text"] for header in data[0])]
    worksheets = [("Data", data), (name, legend if notes is None else notes)]
    path = write_workbook(dict(worksheets[:: -1 if is_first else 1]), tmp_path / "book.xlsx")
    frame = Table(path).read_text_frame()
    assert [list(frame), *frame.to_numpy().tolist()] == data


@pytest.mark.parametrize(
    ("first", "name", "second"),
    [
        (LABELS, "Batch 2", [LABELS[0], ["b1", "NK"]]),
        (LABELS, "Notes", [LABELS[0], ["b1", "NK"]]),
        (LABELS, "Batch 2", [["barcode", "type"], ["b1", "NK"]]),
        (LABELS, "Batch 2", [["b1", "NK"]]),
        (LABELS, "Doublets", [["b1"], ["b2"], ["b3"]]),
        (LABELS, "Counts", MATRIX),
        (MATRIX, "Plate 2", [["gene", "c3", "c4"], *MATRIX[1:]]),
        (SAMPLES, "Week 2", [["Sample", "File"], ["rescue", "c.h5"]]),
    ],
)
def test_second_data_worksheet_is_rejected_by_name(tmp_path, first, name, second):
    path = write_workbook({"First": first, name: second}, tmp_path / "book.xlsx")
    with pytest.raises(InputError, match=f"worksheets 'First', '{name}' all hold data"):
        Table(path)


def test_metadata_worksheet_after_a_matrix_is_skipped(tmp_path):
    path = write_workbook({"Counts": MATRIX, "Cells": LABELS}, tmp_path / "book.xlsx")
    assert Table(path).header == MATRIX[0]


def test_read_worksheets_returns_non_empty_worksheets_as_text(tmp_path):
    worksheets = {"A": [["01", 2, 0.5], ["NA"]], "Empty": [[" "]], "B": [["x"]]}
    assert read_worksheets(write_workbook(worksheets, tmp_path / "book.xlsx")) == {
        "A": [["01", "2", "0.5"], ["NA", "", ""]],
        "B": [["x"]],
    }


def test_read_worksheets_rejects_other_zip_archives(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as archive:
        archive.writestr("labels.csv", "a,T")
    with pytest.raises(InputError, match="not an xlsx workbook"):
        read_worksheets(tmp_path / "book.xlsx")
