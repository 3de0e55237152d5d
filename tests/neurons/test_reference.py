import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from neuron_samples import format_swc

from celltaxa.cli.main import main
from celltaxa.datasets.simulated_neurons import write_simulated_neurons
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_table
from celltaxa.neurons.api import classify
from celltaxa.neurons.dataset_classification import classify_dataset
from celltaxa.neurons.morphometry.batch import measure
from celltaxa.neurons.reference import NeuronReference

# Saved once, from `write_simulated_neurons(directory, 1, CLASS_SIZES)`. Never regenerate it.
VERSION_1_PATH = Path(__file__).with_name("simulated_neurons_v1.reference")
CLASS_SIZES = {"pyramidal": 6, "Purkinje": 6, "motoneuron": 6}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """A reference directory of simulated neurons, its labels, a query directory, and its labels."""
    reference_directory, query_directory = (
        tmp_path_factory.mktemp(name) for name in ("reference", "query")
    )
    write_simulated_neurons(reference_directory, 1, CLASS_SIZES).to_csv(
        reference_directory / "labels.csv", index=False
    )
    return (
        reference_directory,
        reference_directory / "labels.csv",
        query_directory,
        write_simulated_neurons(query_directory, 2, CLASS_SIZES),
    )


def run_classify(output_path, *arguments):
    result = CliRunner().invoke(main, ["classify", *map(str, arguments), "--out", str(output_path)])
    assert result.exit_code == 0, result.output
    return output_path.read_text()


def compute_accuracy(labels, y_true):
    return np.mean(np.asarray(labels) == y_true["label"])


def format_result(result, path):
    write_table(result.table(), path)
    return path.read_text()


def test_command_api_and_workflow_agree(studies, tmp_path):
    reference_directory, labels, query_directory, y_true = studies
    query_labels, output_path = tmp_path / "some.csv", tmp_path / "out.csv"
    y_true.assign(kind=y_true["label"], label="x").head(4).to_csv(query_labels, index=False)
    expected = run_classify(
        *(output_path, query_directory, "--labels", query_labels, "--label-column", "kind"),
        *("--reference", reference_directory, "--reference-labels", labels),
    )
    assert expected.count(",given,") == 4
    given_labels = y_true.head(4).set_index("file")["label"].to_dict()
    assert (
        format_result(
            classify(
                query_directory,
                given_labels,
                reference=reference_directory,
                reference_labels=labels,
            ),
            output_path,
        )
        == expected
    )
    files = {
        "folder": query_directory,
        "labels": query_labels,
        "reference": reference_directory,
        "reference_labels": labels,
    }
    assert (
        format_result(
            classify_dataset({"label_column": "kind", "reference": {}}, files, 1),
            output_path,
        )
        == expected
    )


def test_saved_reference_equals_source(studies, tmp_path):
    reference_directory, labels, query_directory, y_true = studies
    saved_path, output_path = tmp_path / "saved", tmp_path / "out.csv"
    run_classify(
        output_path, reference_directory, "--labels", labels, "--save-reference", saved_path
    )
    expected = run_classify(
        output_path,
        query_directory,
        "--reference",
        reference_directory,
        "--reference-labels",
        labels,
    )
    assert run_classify(output_path, query_directory, "--reference", saved_path) == expected
    assert compute_accuracy(pd.read_csv(output_path)["label"], y_true) > 0.8
    NeuronReference.fit(reference_directory, labels).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved_path.read_bytes()
    assert str(reference_directory.parent).encode() not in zipfile.ZipFile(saved_path).read(
        "header.json"
    )


def test_version_1_reference_classifies(studies):
    *_, query_directory, y_true = studies
    reference = NeuronReference.load(VERSION_1_PATH)
    assert reference.recall.set_index("label")["labelled"].to_dict() == CLASS_SIZES
    assert compute_accuracy(classify(query_directory, reference=reference).labels, y_true) > 0.8


def test_label_column_can_apply_to_reference_only():
    reference_table = pd.DataFrame(
        {"x": [1, 1.1, 2, 2.1], "kind": list("aabb"), "label": list("pqpq")}
    )
    query_table = pd.DataFrame({"name": ["m", "n"], "x": [1.05, 2.05]})
    given_labels = pd.DataFrame({"name": ["m"], "label": ["a"]})
    assert list(
        classify(query_table, given_labels, reference=reference_table, label_column="kind").labels
    ) == ["a", "b"]
    with pytest.raises(InputError, match="knd"):
        classify(query_table, given_labels, reference=reference_table, label_column="knd")


def test_query_labels_override_reference(studies):
    reference_directory, labels, *_ = studies
    first_file = pd.read_csv(labels)["file"][0]
    result = classify(
        reference_directory,
        {first_file: "new"},
        reference=reference_directory,
        reference_labels=labels,
    )
    counts = result.reference.recall.set_index("label")["labelled"]
    assert (counts["new"], counts.sum()) == (1, 18)


def test_table_reference_uses_shared_columns(studies, caplog):
    reference_directory, labels, query_directory, y_true = studies
    reference_table = measure(reference_directory).assign(cell_type=pd.read_csv(labels)["label"])
    query_table = (
        measure(query_directory).drop(columns="Length").rename(columns=str.lower).iloc[:, ::-1]
    )
    assert (
        compute_accuracy(classify(query_table, reference=reference_table).best_guesses, y_true)
        > 0.8
    )
    assert "and not 'Length'" in caplog.text
    with pytest.raises(InputError, match="tracings on both sides"):
        classify(query_directory, reference=reference_table)
    with pytest.raises(InputError, match="--reference-labels"):
        classify(query_directory, reference=reference_directory)


def test_predictions_are_robust_to_tracing_technique(studies, tmp_path):
    *_, query_directory, y_true = studies
    for file in query_directory.glob("*.swc"):
        rows = np.loadtxt(file) * [1, 1, 0.85, 0.85, 0.4, 1, 1]
        rows[rows[:, 1] != 1, 5] = 0.5
        (tmp_path / file.name).write_text(format_swc(rows[rows[:, 1] != 2]))
    assert compute_accuracy(classify(tmp_path, reference=VERSION_1_PATH).labels, y_true) > 0.8


@pytest.mark.parametrize(
    ("header_update", "message"),
    [
        ({"neurons": ["one"]}, "damaged"),
        ({"kind": "cells"}, "of cells"),
        ({"features": []}, "damaged"),
    ],
)
def test_load_rejects_inconsistent_reference(tmp_path, header_update, message):
    with (
        zipfile.ZipFile(VERSION_1_PATH) as source_archive,
        zipfile.ZipFile(tmp_path / "r", "w") as target_archive,
    ):
        target_archive.writestr(
            "header.json",
            json.dumps(json.loads(source_archive.read("header.json")) | header_update),
        )
        for name in source_archive.namelist()[1:]:
            target_archive.writestr(name, source_archive.read(name))
    with pytest.raises(InputError, match=message):
        NeuronReference.load(tmp_path / "r")


@pytest.mark.parametrize("option", ["--save-reference", "--classes", "--report"])
def test_outputs_are_checked_before_classification(studies, tmp_path, option):
    reference_directory, labels, query_directory, _ = studies
    target = next(reference_directory.glob("*.swc"))
    arguments = [
        query_directory,
        "--reference",
        reference_directory,
        "--reference-labels",
        labels,
        "--out",
        tmp_path / "o",
    ]
    arguments += [option, target / "below" if option == "--report" else target]
    result = CliRunner().invoke(main, ["classify", *map(str, arguments)])
    assert "never overwritten" in result.output
    assert not list(tmp_path.iterdir())
