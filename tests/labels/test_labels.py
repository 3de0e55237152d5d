"""Label normalization, and the join of label tables to cell names and file paths."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

from celltaxa.errors import InputError
from celltaxa.labels.loading import read_labels
from celltaxa.labels.name_matching import match_names
from celltaxa.labels.normalization import clean_labels
from celltaxa.labels.path_matching import match_paths

BARCODES = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (40, 16))]


def format_names(template, barcodes=BARCODES):
    return [template.format(barcode) for barcode in barcodes]


@pytest.fixture
def read_csv_labels(tmp_path):
    def read_csv_labels(content, names="abc", **options):
        (tmp_path / "labels.csv").write_text(content.replace("|", "\n"), encoding="utf-8")
        return list(read_labels(tmp_path / "labels.csv", list(names), **options))

    return read_csv_labels


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["T cell", "t  cell ", "T cell", "T\u00a0cell\u200b"], ["T cell"] * 4),
        (["1.0", "1", "1.0", 1.0, "1,0", "1.1", "1.10", "01"], [*"11111", "1.1", "1.10", "01"]),
        (["naïve", "naïve", unicodedata.normalize("NFD", "naïve")], ["naïve"] * 3),
        (["CD4-", "CD4-", "CD4\u2212", "CD4+"], ["CD4-"] * 3 + ["CD4+"]),
        (["na", "UNKNOWN", np.nan, " ", "#N/A", "#REF!", "#NV", "#WERT!", "<NA>"], [None] * 9),
        (["basket", "basket.", "basket", "1."], ["basket"] * 3 + ["1."]),
        (["None", "#1", "NK", "0"], ["None", "#1", "NK", "0"]),
    ],
)
def test_clean_labels_merges_equivalent_spellings(given, expected):
    assert list(clean_labels(given)) == expected


def test_clean_labels_accepts_custom_unlabelled_values():
    assert list(clean_labels(["NA", "x", "#N/A"], ["x"])) == ["NA", None, None]


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize(
    ("key_template", "name_template"),
    [
        *(
            (template, "{}")
            for template in ("{}-1", "{}_1", "{}.1", "s1_{}", "day 1:{}x", "{}-1-pbmc")
        ),
        *(
            (template, "{}-1")
            for template in ("{}.1", "{}_1", "s1_{}", "s1#{}-1", "{}-1_2", "{}-1-0")
        ),
        ("X10x.a_{}.1", "10x-a_{}-1"),
        ("s1_{}", "{}-s1"),
    ],
)
def test_match_names_ignores_one_sided_barcode_affix(key_template, name_template, is_swapped):
    key_template, name_template = (
        (name_template, key_template) if is_swapped else (key_template, name_template)
    )
    assert list(
        match_names(format_names(key_template)[9:2:-1], format_names(name_template))
    ) == list(range(9, 2, -1))


@pytest.mark.parametrize(
    ("key_template", "name_template"), [("s1_cell_{}", "cell_{}"), ("c{}", "c{}-1"), ("{}.0", "{}")]
)
def test_match_names_ignores_common_affix(key_template, name_template):
    assert list(
        match_names(format_names(key_template, [7, 21]), format_names(name_template, range(30)))
    ) == [7, 21]


@pytest.mark.parametrize(
    ("key_template", "name_template"),
    [
        ("{}-2", "{}-1"),
        ("{}-1_2", "{}-1_1"),
        ("{}_1_2", "{}_2_1"),
        ("s1_{}", "s2_{}"),
        ("s1_{}-1", "s10_{}-1"),
    ],
)
def test_match_names_rejects_conflicting_affixes(key_template, name_template):
    assert (match_names(format_names(key_template), format_names(name_template)) == -1).all()
    assert (match_names(format_names("plate_{}", [3, 4]), format_names("{}", range(9))) == -1).all()


def test_match_names_ignores_barcode_collision_in_merged_table():
    keys = format_names("s1_{}-1", BARCODES[:5]) + format_names("s2_{}-1", BARCODES[19:30])
    assert list(match_names(keys, format_names("{}-1", BARCODES[:20]))) == [*range(5), *[-1] * 11]


def test_match_names_rejects_ambiguous_barcodes():
    names = format_names("s1_{}", BARCODES[:10]) + format_names("s2_{}", BARCODES[9:20])
    assert list(match_names(BARCODES[8:11], names)) == [8, -1, 11]
    with pytest.raises(InputError, match="match several cells"):
        match_names(BARCODES[:5], format_names("{}-1") + format_names("{}-2"))
    with pytest.raises(InputError, match="different prefixes"):
        match_names(format_names("s1_{}")[:5] + format_names("s2_{}")[5:9], BARCODES)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["x\\a.swc", "/abs/d/y/a.swc", "b", "C.swc", "e"], [0, 1, 2, 3, 4]),
        (["/old/x/a.swc", "/old/y/a.swc", "/old/b.swc"], [0, 1, 2]),
        (["/old/b.swc", "/old/c.swc"], [2, 3]),
        (["x/f.swc", "x/a.swc"], [-1, 0]),
        (["gone/f.swc", "x/a.swc"], [-1, 0]),
        (["/old/gone/f.swc", "/old/x/a.swc"], [-1, 0]),
        (["d/f.swc", "d/c.swc", "d/x/c.swc"], [-1, 3, -1]),
        (["gone/a.swc", "x/a.swc", "y/f"], [-1, 0, 5]),
    ],
)
def test_match_paths_by_path_name_or_stem(keys, expected):
    files = ["d/x/a.swc", "d/y/a.swc", "d/b.CNG.swc", "d/c.swc", "d/e.eswc", "d/y/f.swc"]
    assert list(match_paths(keys, files)) == expected
    with pytest.raises(InputError, match="matches several files"):
        match_paths(["a.swc"], files)


def test_match_paths_ignores_morphology_suffixes():
    assert list(match_paths(["n2", "n1.swc"], ["d/n1.ASC", "d/n2.swc.txt.xz"])) == [1, 0]


def test_match_paths_scales_to_many_equal_file_names():
    files = [f"all/{number}/neuron.swc" for number in range(20_000)]
    assert list(match_paths([file[4:] for file in files[::-1]], files)) == [*range(19_999, -1, -1)]


@pytest.mark.parametrize(
    "content",
    [
        "specimen_id,label|3,T|1,B",
        ",specimen_id,label|1,3,T|2,1,B",
        "row,label,Specimen ID|1,T,3|2,B,1",
        "NeuronID,label|3,T|1,B",
    ],
)
def test_shared_id_takes_precedence_over_row_numbers(read_csv_labels, content):
    annotations = pd.DataFrame({"specimen_id": ["3", "2", "1"]})
    for names in ("123", "321"):
        assert read_csv_labels(content, names, annotations=annotations) == ["T", None, "B"]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("cell,type,cell.type", {}),
        ("cell,cell_type,Label", {}),
        ("cell,cell_type_ontology_term_id,cell_type", {}),
        ("cell,donor,seurat_annotations", {}),
        ("cell,label,mine", {"column": "Mine"}),
    ],
)
def test_label_column_is_detected(read_csv_labels, header, options):
    assert read_csv_labels(f"{header}|a,x,T|c,y,B", **options) == ["T", None, "B"]


@pytest.mark.parametrize(
    "header",
    ["type,class", "cell_type,CellType", "label,Label", "type,subclass", "type,annotation"],
)
def test_ambiguous_label_column_is_rejected(read_csv_labels, header):
    with pytest.raises(InputError, match=r"could be in any of.*--label-column"):
        read_csv_labels(f"cell,{header}|a,x,T|c,y,B")


@pytest.mark.parametrize(
    ("note_column", "unknown_note"), [("note", "no labelled cell is like it"), ("reason", "big")]
)
def test_result_as_input_keeps_given_and_edited_labels(read_csv_labels, note_column, unknown_note):
    result = (
        f"cell,label,best_guess,confidence,source,{note_column}|a,T,T,1,given,|b,T,T,1,predicted,|"
        f"c,B,T,0.6,predicted,|d,unknown,T,0.1,predicted,{unknown_note}|e,T,T,0.1,predicted,{unknown_note}|"
        "f,B,B,0.9,given,|g,1.0,1,0.9,predicted,"
    )
    assert read_csv_labels(result, "abcdefg") == ["T", None, "B", None, "T", "B", None]
    assert read_csv_labels(result, "abcdefg", column="best_guess") == [*"TTTTTB1"]


def test_source_column_is_required_only_in_results(read_csv_labels):
    with pytest.raises(InputError, match="which are predictions"):
        read_csv_labels("cell,label,best_guess|a,T,T")
    assert read_csv_labels("cell,label,source|a,T,given|b,T,predicted|c,B,given") == [
        "T",
        None,
        "B",
    ]
    assert read_csv_labels("cell,label,source|a,T,lab 1|c,B,lab 2") == ["T", None, "B"]


def test_read_labels_accepts_mapping_series_and_frame():
    given = {"c": "B", "a": "T"}
    frame = pd.DataFrame({"name": list(given), "label": list(given.values())})
    for source in (given, pd.Series(given), frame, frame.set_index("name")):
        assert list(read_labels(source, list("abc"))) == ["T", None, "B"]
