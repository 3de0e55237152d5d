import openpyxl
import pytest
from marker_weights import get_weights

from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.reading import read_markers
from celltaxa.errors import InputError

EXPECTED = {"T cell": {"CD3D": 1}, "B cell": {"MS4A1": 1}}
TABLE = "label,gene\nT cell,CD3D\nB cell,MS4A1"


def write_workbook(directory, worksheets):
    workbook = openpyxl.Workbook()
    for name, text in worksheets.items():
        worksheet = workbook.create_sheet(name)
        for line in text.splitlines():
            worksheet.append(line.split(","))
    workbook.save(directory / "markers.xlsx")
    return directory / "markers.xlsx"


@pytest.mark.parametrize(
    "worksheets",
    [
        {"T cell": "CD3D", "B cell": "MS4A1"},
        {"T cell": "gene\nCD3D", "B cell": "gene\nMS4A1", "NK": "gene"},
        {"T cell": "Gen\nCD3D", "B cell": "B cell\nMS4A1"},
        {"T cell": ",logFC,FDR\nCD3D,2,0\nLYZ,-2,0", "B cell": ",logFC,FDR\nMS4A1,2,0"},
        {"first": "label,gene\nT cell,CD3D", "second": "label,gene\nB cell,MS4A1"},
        {"README": "Table S1\nCD3D", "Intro": "Markers of T cells", "markers": TABLE},
        {"markers": TABLE, "Sources": "id,paper\nref1,Hao 2021"},
    ],
)
def test_read_markers_combines_worksheets(tmp_path, worksheets):
    assert get_weights(read_markers(write_workbook(tmp_path, worksheets))) == EXPECTED


@pytest.mark.parametrize(
    "worksheets",
    [
        {"lung": "label,gene\nAT2,SFTPC\nAT1,AGER", "blood": TABLE},
        {"positive": "label,gene\nT,CD3D", "negative": "label,gene\nB,CD3D"},
        {"Reference": TABLE, "draft": "label,gene\nNK,GNLY"},
        {"T_up": "gene\nCD3D", "T_down": "gene\nLYZ"},
        {"Sheet1": "gene\nCD3D", "Sheet2": "gene\nLYZ"},
        {"T": "gene,status\nCD3D,high\nLYZ,low", "B": "gene\nMS4A1"},
    ],
)
def test_read_markers_rejects_ambiguous_worksheets(tmp_path, worksheets):
    with pytest.raises(InputError, match="--marker-sheet"):
        read_markers(write_workbook(tmp_path, worksheets))


def test_sheet_option_selects_worksheet(tmp_path):
    path = write_workbook(tmp_path, {"lung": "label,gene\nAT2,SFTPC", "blood": TABLE})
    assert get_weights(read_markers(path, options=MarkerOptions(sheet="blood"))) == EXPECTED
    with pytest.raises(InputError, match="'liver' is not one of 'lung', 'blood'"):
        read_markers(path, options=MarkerOptions(sheet="liver"))
    with pytest.raises(InputError, match="no xlsx workbook"):
        read_markers("blood", options=MarkerOptions(sheet="blood"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.yaml", "T: [CD3D]\nT: [CD4-]\n"),
        ("m.yaml", "T:\n- CD3D\n- !CD4\n"),
        ("m.json", '{"T": ["CD3D"], "T": ["CD4-"]}'),
        ("m.yaml", "T:\n  description: any\n  markers: [CD3D]\n  negative: [CD4]\n"),
    ],
)
def test_read_markers_merges_document_keys(text_reader, name, text):
    assert get_weights(text_reader(text, name)) == {"T": {"CD3D": 1, "CD4": -1}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("T:\n- CD3D\n- CD4: negative\n", "nested mapping"),
        ("T:\n  markers: [CD3D]\n  exclude: [CD4]\n", "unknown key 'exclude'"),
        ("species: mouse\nT: [Cd3d]\n", "'species' is not a cell type"),
        ("T: [CD3D]\nnegative: [CD4]\n", "'negative' is not a cell type"),
        ("T: [CD3D]\n---\nB: [CD19]\n", "not valid YAML"),
        ("T: &a [*a]\n", "not valid YAML"),
    ],
)
def test_read_markers_rejects_unknown_document_keys(text_reader, text, cause):
    with pytest.raises(InputError, match=cause):
        text_reader(text, "m.yaml")
