"""Output paths are validated first, never overwrite an input, and are actual atomically."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from celltaxa.cli.main import main
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import check_outputs, write_atomically, write_table, write_text
from celltaxa.io.table import Table


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("x")
    Path("store.zarr").mkdir()
    Path("link.csv").symlink_to("in.csv")
    Path("here").symlink_to(".")
    Path("loop.csv").symlink_to("loop.csv")
    os.link("in.csv", "hard.csv")


@pytest.mark.parametrize(
    ("output", "message"),
    [
        *(
            (name, "is an input")
            for name in (
                *("link.csv", "hard.csv", "new/../in.csv", "here/new/../link.csv"),
                "store.zarr/obs/new.csv",
            )
        ),
        ("other.csv/out.csv", "different files"),
        ("new/../other.csv", "different files"),
        ("loop.csv", "broken symbolic link"),
        ("n" * 300 + ".csv", "too long"),
        ("/proc/out.csv", "Cannot write"),
    ],
)
def test_check_outputs_rejects_invalid_path_without_side_effects(output, message):
    initial_names = sorted(os.listdir())  # noqa: PTH208
    with pytest.raises(InputError, match=message):
        check_outputs(["other.csv", None, output], ["in.csv", "store.zarr", "a column", None])
    assert sorted(os.listdir()) == initial_names  # noqa: PTH208


@pytest.mark.parametrize(
    ("output", "message"), [("in.csv/a/b.csv", "not a directory"), ("store.zarr", "is a directory")]
)
def test_check_outputs_rejects_file_and_directory_mismatch(output, message):
    with pytest.raises(InputError, match=message):
        check_outputs([output], [])


def test_write_preserves_symlink_and_target_mode():
    Path("in.csv").chmod(0o600)
    Path("dangling.csv").symlink_to("not/yet.csv")
    check_outputs(["link.csv", "dangling.csv", "/dev/null"], [])
    for link in ("link.csv", "dangling.csv"):
        write_text("new", link)
        assert Path(link).is_symlink()
    assert Path("in.csv").read_text() == Path("not/yet.csv").read_text() == "new"
    assert Path("in.csv").stat().st_mode & 0o777 == 0o600


def test_write_table_to_fifo():
    os.mkfifo("pipe.csv")
    reader = os.open("pipe.csv", os.O_RDONLY | os.O_NONBLOCK)
    check_outputs(["pipe.csv"], ["in.csv"])
    write_table(pd.DataFrame({"a": [1], "b": ["x"]}), "pipe.csv")
    assert os.read(reader, 100) == b"a,b\n1,x\n"
    os.close(reader)
    assert Path("pipe.csv").is_fifo()


def test_write_appends_to_open_file_descriptor():
    with Path("in.csv").open("a") as redirected:
        write_text("y", f"/dev/fd/{redirected.fileno()}")
    assert Path("in.csv").read_text() == "xy"


def test_failed_write_keeps_existing_file():
    message = "Could not write in.csv: No space"
    with pytest.raises(OSError, match=message), write_atomically("in.csv") as temporary_path:
        temporary_path.write_text("half")
        raise OSError(28, "No space left on device")
    assert Path("in.csv").read_text() == "x"
    assert not list(Path().glob(".partial*"))


def test_formula_escaping_round_trips():
    labels = ["=1+1", "+ve", "-1.5", "@x", "'=y", "-", 'a"b,c']
    write_table(pd.DataFrame({"cell": list("abcdefg"), "label": pd.Categorical(labels)}), "out.csv")
    actual = pd.read_csv("out.csv").label.tolist()
    assert actual == ["'=1+1", "'+ve", "-1.5", "'@x", "''=y", "-", 'a"b,c']
    assert Table("out.csv").read_text_frame().label.tolist() == labels


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv.gz", "\t")])
def test_write_table_matches_pandas_bytes(name, separator):
    rng, size = np.random.default_rng(0), 3000
    numbers = rng.normal(size=size) * 10.0 ** rng.integers(-9, 20, size)
    numbers[:9] = 0, -0.0, np.nan, np.inf, -np.inf, 1e-4, 1e16, 1e6, 3
    texts = rng.choice(np.array(["a", "b,c", 'd"', "e\tf", "g\nh", "", " β", None]), size)
    frame = pd.DataFrame(
        {
            "double": numbers,
            "single": numbers.astype(np.float32),
            "rounded": rng.random(size).round(4),
            "whole": rng.integers(-5, 10**12, size),
            "nullable": pd.array([None, *range(size - 1)], "Int64"),
            "flag": rng.random(size) < 0.5,
            "te,xt": texts,
            "category": pd.Categorical(texts),
            "string": pd.array(texts, "string"),
            "mixed": np.resize(np.array([1, 1.0, True, "x", None, -2.5], object), size),
            "empty": None,
            7: "same",
        }
    )
    for table in (frame, frame[["double"]], frame.head(0)):
        write_table(table, name)
        actual = Path(name).read_bytes()
        expected = table.to_csv(sep=separator, index=False, lineterminator="\n").encode()
        assert (gzip.decompress(actual) if name.endswith("gz") else actual) == expected


def test_cli_rejects_xlsx_output_path():
    result = CliRunner().invoke(main, ["measure", "x.swc", "--out", "out.xlsx"])
    assert "end out.xlsx in .csv or .tsv" in result.output
