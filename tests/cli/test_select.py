import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from celltaxa.cli.main import main
from celltaxa.neurons.morphometry.functions import FUNCTIONS


@pytest.fixture
def table_path(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 5)), columns=["=size", "$b$", "c", "d", "e"]).round(3)
    frame.insert(0, "file", [f"{index:03}" for index in range(90)])
    frame["kind"] = np.where(frame["=size"] > 0, "01", "1")
    frame["animal"] = np.arange(90) % 6
    frame.loc[:4, "kind"] = "NA"
    frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def run_select(table_path, *options, label="kind"):
    output_directory = table_path.parent / "out"
    arguments = [
        "select",
        str(table_path),
        "--label",
        label,
        "--out",
        str(output_directory),
        "--repeats",
        "5",
        *options,
    ]
    return CliRunner().invoke(main, arguments, catch_exceptions=False), output_directory


def read_tsv(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


@pytest.mark.parametrize("method", ["bmsf", "svm_rfe", "rough_set"])
def test_select_finds_informative_feature_and_writes_outputs(table_path, method):
    result, output_directory = run_select(table_path, "--method", method, "--ignore", "animal")
    assert "=size" in result.stdout.splitlines()
    assert "5 unlabelled" in result.stderr
    features = read_tsv(output_directory / "features.tsv")
    assert set(features.feature) == {"'=size", "$b$", "c", "d", "e"}
    selected_names = list(features.feature[features.selected == "True"])
    selected_table = read_tsv(output_directory / "selected.tsv")
    assert set(selected_table) == {"file", "kind", "animal", *selected_names}
    input_table = pd.read_csv(table_path, dtype=str, keep_default_na=False)
    assert selected_table[["file", "kind"]].equals(input_table[["file", "kind"]])
    accuracy = pd.read_csv(output_directory / "accuracy.tsv", sep="\t", index_col="features")
    assert accuracy["rows_tested"].tolist() == [85] * 3
    assert accuracy["accuracy"]["chosen"] > 0.9 > 0.6 > accuracy["accuracy"]["none"]
    assert (output_directory / "history.png").stat().st_size


def test_select_applies_repeats_seed_and_group(table_path):
    _, output_directory = run_select(
        table_path, "--repeats", "3", "--seed", "4", "--group", "Animal"
    )
    assert set(read_tsv(output_directory / "history.tsv").seed) == {"4", "5", "6"}
    features = read_tsv(output_directory / "features.tsv").set_index("feature")
    assert features.share_of_runs["'=size"] == "1.0"
    assert "animal" not in features.index


@pytest.mark.slow
def test_select_reads_labels_from_separate_table(table_path):
    frame = pd.read_csv(table_path, dtype=str)
    frame[["file", "kind", "animal"]][::-1].to_csv(table_path.parent / "labels.csv", index=False)
    options, labels = (
        ["--group", "animal", "--method", "svm_rfe"],
        str(table_path.parent / "labels.csv"),
    )
    expected = read_tsv(run_select(table_path, *options)[1] / "history.tsv")
    assert not read_tsv(run_select(table_path, *options[2:])[1] / "history.tsv").equals(expected)
    frame.drop(columns=["kind", "animal"]).to_csv(table_path, index=False)
    result, output_directory = run_select(
        table_path, *options, "--label-column", "kind", label=labels
    )
    assert "=size" in result.stdout.splitlines()
    assert read_tsv(output_directory / "history.tsv").equals(expected)


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("knd", [], "'knd'"),
        ("file", [], "No two rows share a label"),
        ("kind", ["--group", "lab"], "no column 'lab'"),
        ("kind", ["--group", "kind"], "same column"),
        ("kind", ["--method", "rough_set", "--folds", "3"], "--folds does not apply"),
    ],
)
def test_select_reports_invalid_arguments(table_path, label, options, message):
    result, output_directory = run_select(table_path, *options, label=label)
    assert result.exit_code == 1 and message in result.stderr
    assert not output_directory.exists()


def test_select_excludes_pose_and_file_features(table_path):
    values = np.random.default_rng(0).random((20, len(FUNCTIONS)))
    pd.DataFrame(values, columns=FUNCTIONS).assign(kind=["a", "b"] * 10).to_csv(
        table_path, index=False
    )
    _, output_directory = run_select(
        table_path, "--method", "rough_set", "--repeats", "1", "--keep", "Height"
    )
    candidate_names = set(read_tsv(output_directory / "features.tsv").feature)
    assert candidate_names & {"Height", "Width", "Type", "Fragmentation", "Length"} == {
        "Height",
        "Length",
    }


def test_select_refuses_to_overwrite_input(table_path):
    _, output_directory = run_select(table_path)
    original_bytes = (output_directory / "selected.tsv").read_bytes()
    arguments = [
        "select",
        str(output_directory / "selected.tsv"),
        "--label",
        "kind",
        "--out",
        str(output_directory),
    ]
    assert "is an input" in CliRunner().invoke(main, arguments).stderr
    assert (output_directory / "selected.tsv").read_bytes() == original_bytes
