"""Property tests: a file written from a model is read back as that model, or is rejected."""

import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marker_weights import get_weights

from celltaxa.cells.markers.reading import read_markers
from celltaxa.errors import InputError

GENES = ["CD3D", "CD4", "CD8A", "MS4A1", "LYZ", "HLA-DRA", "NKX6-1", "INS", "Gulo", "KIT", "PPBP"]
LABELS = ["T", "B cell", "CD4 T", "CD14+ Mono", "\u03b2 cell", "NK, cycling", "0", "12", "CD34"]
NEGATIVE_TEMPLATES = ["{}-", "{} (neg)", "not {}", "{} low", "-{}", "{}_neg"]
UNKNOWN_TEMPLATES = ["{} (fehlt)", "{} lost", "{}dim", "{} (-1)"]
SIGN_HEADERS = ["sign", "Direction", "status", "type", "group", "x", ""]
SIGN_VALUES = ["+|-", "up|down", "high|low", "1|0", "1|-1", "ja|nein", "|-", "|neg", "2.5|-0.5"]
SETTINGS = settings(derandomize=True, deadline=None, database=None, max_examples=12)


def select_one(draw, *values):
    return draw(st.sampled_from(values))


@st.composite
def generate_model(draw):
    """Generate {label: {gene: sign}}, where each label has a positive marker of its own."""
    labels = draw(st.lists(st.sampled_from(LABELS), min_size=2, max_size=4, unique=True))
    genes = draw(st.permutations(GENES))
    other_genes, signs = st.sampled_from(genes[len(labels) :]), st.sampled_from([1, 1, -1])
    return {
        label: {gene: 1} | draw(st.dictionaries(other_genes, signs, max_size=3))
        for label, gene in zip(labels, genes, strict=False)
    }


def format_markers(model, template):
    return {
        label: [gene if sign > 0 else template.format(gene) for gene, sign in signs.items()]
        for label, signs in model.items()
    }


def build_long_rows(draw, model, markers):
    rows = [[label, gene] for label in markers for gene in markers[label]]
    header = [select_one(draw, "label", "Cell Type", "cluster"), select_one(draw, "gene", "Symbol")]
    rows = [header, *draw(st.permutations(rows))]
    return [row[::-1] for row in rows] if draw(st.booleans()) else rows


def build_set_rows(draw, model, markers):
    separator = select_one(draw, ", ", ";", "\n")
    return [["label", "markers"], *([label, separator.join(markers[label])] for label in markers)]


def build_matrix_rows(draw, model, markers):
    matrix = pd.DataFrame(model).fillna(0).astype(int).rename_axis("gene").reset_index()
    return [list(matrix), *matrix.values.tolist()]


def build_headerless_rows(draw, model, markers):
    return [[label, *markers[label]] for label in markers]


def build_label_columns(draw, model, markers):
    frame = pd.DataFrame({label: pd.Series(genes) for label, genes in markers.items()}).fillna("")
    return [list(frame), *frame.values.tolist()]


def build_sign_column_rows(draw, model, markers):
    positive, negative = select_one(draw, *SIGN_VALUES).split("|")
    rows = [
        [label, gene, positive if sign > 0 else negative]
        for label in model
        for gene, sign in model[label].items()
    ]
    headers = select_one(draw, ["label", "gene"], ["Zelltyp", "Gen"], None)
    return [[*headers, select_one(draw, *SIGN_HEADERS)], *rows] if headers else rows


def write_rows(draw, directory, rows):
    text = io.StringIO()
    delimiter, quoting = (
        select_one(draw, *",;\t"),
        select_one(draw, csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    (directory / "markers.csv").write_text(text.getvalue(), "utf-8", newline="")
    return directory / "markers.csv"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("markers")


@pytest.mark.parametrize("build_rows", [build_long_rows, build_set_rows, build_matrix_rows])
@SETTINGS
@given(model=generate_model(), template=st.sampled_from(NEGATIVE_TEMPLATES), data=st.data())
def test_table_with_header_round_trips(directory, build_rows, model, template, data):
    rows = build_rows(data.draw, model, format_markers(model, template))
    assert get_weights(read_markers(write_rows(data.draw, directory, rows))) == model


@pytest.mark.parametrize(
    "build_rows",
    [build_long_rows, build_headerless_rows, build_label_columns, build_sign_column_rows],
)
@SETTINGS
@given(
    model=generate_model(),
    template=st.sampled_from(NEGATIVE_TEMPLATES + UNKNOWN_TEMPLATES),
    data=st.data(),
)
def test_ambiguous_table_round_trips_or_is_rejected(directory, build_rows, model, template, data):
    rows = build_rows(data.draw, model, format_markers(model, template))
    try:
        lists = read_markers(write_rows(data.draw, directory, rows))
    except InputError:
        return
    assert get_weights(lists) == model


@SETTINGS
@given(
    model=generate_model(),
    template=st.sampled_from(NEGATIVE_TEMPLATES),
    suffix=st.sampled_from(["json", "yaml", "garnett", "xlsx"]),
)
def test_keyed_file_round_trips(directory, model, template, suffix):
    markers, path = format_markers(model, template), directory / f"markers.{suffix}"
    pairs = [(label, gene) for label in markers for gene in markers[label]]
    if suffix == "xlsx":
        with pd.ExcelWriter(path) as workbook:
            for label, genes in markers.items():
                pd.DataFrame({"gene": genes}).to_excel(workbook, sheet_name=label, index=False)
    elif suffix == "json":
        path.write_text(json.dumps(markers))
    else:
        line = '"{}": ["{}"]\n' if suffix == "yaml" else ">{}\nexpressed: {}\n"
        path.write_text("".join(line.format(*pair) for pair in pairs), "utf-8")
    assert get_weights(read_markers(path)) == model


@SETTINGS
@given(
    model=generate_model(),
    header=st.sampled_from(["avg_log2FC", "x.logFC", "FC", "lfc_mean", "delta", "Effekt", "stat"]),
    data=st.data(),
)
def test_downregulated_genes_are_never_positive(directory, model, header, data):
    rows = [
        [label, gene, sign * data.draw(st.floats(1.1, 9)), 0.001]
        for label in model
        for gene, sign in model[label].items()
    ]
    path = write_rows(data.draw, directory, [["cluster", "gene", header, "padj"], *rows])
    try:
        weights = get_weights(read_markers(path))
    except InputError:
        return
    expected = {label: {gene for gene in model[label] if model[label][gene] > 0} for label in model}
    assert {label: set(genes) for label, genes in weights.items()} == expected
