"""The sample sheet reader."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celltaxa.cells.io.sample_sheet import (
    build_sample_jobs,
    get_sample_metadata,
    read_sheet,
    select_condition_column,
)
from celltaxa.errors import InputError


def read_text_sheet(directory, text, encoding="utf-8"):
    (directory / "sheet.csv").write_text(text, encoding=encoding, newline="")
    return read_sheet(directory / "sheet.csv")


@pytest.mark.parametrize(
    "text",
    [
        "sample\tpath\tcondition\n007\ta b.h5ad\tNA\nZoë 2\tc.h5\ttreated\n",
        "\ufeffSample;Path;condition;\r\n007; a b.h5ad ;NA;\r\n;;;\r\nZoë 2;c.h5;treated;\r\n",
        "sample,path,condition\n007,a b.h5ad,NA\nZoë\u00a02,c.h5,treated\nTotal,,2\n",
        "My study\n\nSample ID,File,condition\n007,a b.h5ad,NA\n#old,x,y\nZoë 2,c.h5,treated",
    ],
)
def test_read_sheet_accepts_common_dialects(tmp_path, text):
    sheet = read_text_sheet(tmp_path, text)
    assert list(sheet) == ["sample", "path", "condition"]
    assert sheet.to_numpy().tolist() == [["007", "a b.h5ad", "NA"], ["Zoë 2", "c.h5", "treated"]]


@pytest.mark.parametrize(
    ("text", "expected_samples", "skipped_sample"),
    [
        ("path,sample\nx,s1\ny,#3\nz,#b\n", ["s1", "#3", "#b"], None),
        ("sample,path\ns1,x\n#3,y\n#4 rep,z\n", ["s1", "#3", "#4 rep"], None),
        ("sample,path\n#1,x\n#2,y\n", ["#1", "#2"], None),
        ("color,sample,path\n#ff0000,a,x\n#00ff00,b,y\n", ["a", "b"], None),
        ("sample,path\na,x\n# second batch\n#2 batches follow\nb,y\n", ["a", "b"], None),
        ("sample,path\na,x\n#b,y\n", ["a"], "#b"),
        ("sample,path\n1,x\n# 2,y\n", ["1"], "# 2"),
        ("path,sample\nx,a\n#y,b\n", ["a"], "b"),
    ],
)
def test_read_sheet_reports_every_commented_sample(
    tmp_path, caplog, text, expected_samples, skipped_sample
):
    assert read_text_sheet(tmp_path, text)["sample"].tolist() == expected_samples
    assert repr(skipped_sample) in caplog.text if skipped_sample else not caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,where\na,b\n", "needs the columns `sample` and `path`"),
        ("sample,path\na,x\nA,y\n", "differ in more than letter case"),
        ("sample,path\na/b,x\na:b,y\n", "'a/b', 'a:b'"),
        ("sample,path\na,x\n,y\n", "'y' has no `sample`"),
        ("sample,path\n#a,x\n", "lists no sample"),
        ("sample,path\n1,x\n#2,y\n", "'#2' is ambiguous"),
        ("sample,path,label,sample_label\na,x,b,c\n", "'sample_label', which is also"),
    ],
)
def test_invalid_sheet_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sheet = read_text_sheet(tmp_path, text)
        build_sample_jobs(sheet)
        get_sample_metadata(sheet)


def test_read_sheet_rejects_samples_in_several_worksheets(tmp_path):
    def write_workbook(second_worksheet):
        with pd.ExcelWriter(tmp_path / "sheet.xlsx") as workbook:
            for name, row in {"A": {"sample": "a", "path": "x"}, "B": second_worksheet}.items():
                pd.DataFrame([row]).to_excel(workbook, sheet_name=name, index=False)
        return tmp_path / "sheet.xlsx"

    with pytest.raises(InputError, match="'A', 'B'"):
        read_sheet(write_workbook({"Sample": "b", "File": "y"}))
    assert read_sheet(write_workbook({"notes": "text"}))["sample"].tolist() == ["a"]


def test_jobs_have_safe_directory_names_and_metadata_avoids_reserved_columns():
    sheet = pd.DataFrame({"sample": ["../up", "{x}"], "path": ["a", "http://127.0.0.1/b.h5"]})
    assert build_sample_jobs(sheet) == {
        "_._up": {"name": "../up", "path": "a"},
        "_x_": {"name": "{x}", "urls": ["http://127.0.0.1/b.h5"]},
    }
    assert list(get_sample_metadata(sheet.assign(label="x"))) == ["sample", "sample_label"]


def test_condition_column_is_requested_or_first_with_groups():
    sheet = pd.DataFrame({"sample": list("abcd"), "title": list("efgh"), "Diet": list("xxyy")})
    assert select_condition_column(sheet, None) == select_condition_column(sheet, "diet") == "Diet"
    assert select_condition_column(sheet.assign(condition="same"), None) == "condition"
    with pytest.raises(InputError, match="condition='dose' is not among"):
        select_condition_column(sheet, "dose")


FIELDS = st.one_of(
    st.sampled_from(["NA", "007", "1.10", "1e5", "None", "Total", "sample", "#3", "#a", "!b"]),
    st.text('abZé019 ,;|#"_-./', min_size=1, max_size=8).map(str.strip).filter(bool),
)


@st.composite
def generate_sheets(draw):
    """Generate a sheet as a data frame, with its columns in any order."""
    extra_columns = draw(st.lists(st.sampled_from(["condition", "age", "donor id"]), unique=True))
    row = {"sample": FIELDS, "path": FIELDS} | dict.fromkeys(extra_columns, FIELDS | st.just(""))
    rows = draw(st.lists(st.fixed_dictionaries(row), min_size=1, max_size=5))
    sheet = pd.DataFrame(rows, columns=draw(st.permutations(list(row))))
    # A row that starts with `#` and no digit is a comment, and not a row of the model.
    sheet.iloc[:, 0] = sheet.iloc[:, 0].str.replace(r"^#(?!\d+$)", "x#", regex=True)
    return sheet


@settings(derandomize=True, deadline=None, database=None, max_examples=250)
@given(
    model=generate_sheets(),
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    preamble=st.sampled_from(["", "# A comment\n", "My study\n\n"]),
)
def test_read_sheet_round_trips_or_rejects(
    tmp_path_factory, model, delimiter, line_end, quoting, encoding, preamble
):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([model.columns, *model.to_numpy()])
    try:
        sheet = read_text_sheet(
            tmp_path_factory.getbasetemp(), preamble + buffer.getvalue(), encoding
        )
    except InputError:
        # Only a `#` or another delimiter in a field can make a sheet ambiguous.
        assert set("".join(model.to_numpy().ravel())) & set("#,;|")
    else:
        assert list(sheet.to_dict("list").items()) == list(model.to_dict("list").items())
