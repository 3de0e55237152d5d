"""External methods on the random, hold-out and transfer splits. The tests share one run."""

import os
import re
import shlex
import shutil
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from simulated_cells import simulate_cells
from workflow_runs import (
    parse_job_wildcards,
    parse_rule_names,
    read_result_table,
    run_workflow,
    write_config,
)

# A nearest-centroid classifier for cells or neurons, which saves a copy of its inputs.
METHOD_SCRIPT = """
import shutil, sys, tempfile
import numpy as np, pandas as pd
data, labels, out = sys.argv[1:]
copy_directory = tempfile.mkdtemp(dir="inputs")
shutil.copy(data, copy_directory), shutil.copy(labels, copy_directory)
if data.endswith(".csv"):
    values = pd.read_csv(data, index_col=0)
else:
    import anndata
    values = np.log1p(anndata.read_h5ad(data).to_df())
y_train = pd.read_csv(labels, index_col=0).label
means = values.loc[y_train.index].groupby(y_train).mean()
nearest = ((values.to_numpy()[:, None] - means.to_numpy()) ** 2).sum(axis=2).argmin(axis=1)
y_pred = pd.Series(means.index[nearest], values.index, name="label")
y_pred.to_csv(out, index_label=y_train.index.name)
"""
PYTHON = shlex.quote(sys.executable)


@pytest.fixture(scope="module")
def workflow_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("own $methods")
    (directory / "inputs").mkdir()
    (directory / "my method.py").write_text(METHOD_SCRIPT)
    cells = simulate_cells((80, 60, 40))
    cells.obs["label"], cells.uns["colours"] = cells.obs.y_true, ["type0"]
    cells.obs_names = [f"{label}_{index}" for index, label in enumerate(cells.obs.y_true)]
    cells.obs["donor"] = "donor " + cells.obs.batch.astype(str)
    cells.write_h5ad(directory / "both.h5ad")
    reference_mask = (cells.obs.batch == "a").to_numpy()
    cells[reference_mask & (cells.obs.y_true != "type2").to_numpy(), 20:].write_h5ad(
        directory / "atlas.h5ad"
    )
    cells[~reference_mask, :-10].write_h5ad(directory / "query.h5ad")
    class_labels = np.repeat(["small", "large"], 12)
    sizes = np.random.default_rng(0).normal(size=(24, 2)) + 9 * (class_labels == "large")[:, None]
    neurons = pd.DataFrame(sizes, columns=["Length", "N_bifs"]).assign(label=class_labels)
    neurons.assign(file=[f"{label}{index}.swc" for index, label in enumerate(class_labels)]).to_csv(
        directory / "features.csv", index=False
    )
    label_config = {"labels": {"column": "label"}}
    write_config(
        directory,
        only=["both", "moved", "tabled"],
        cells={
            "both": {"source": {"path": "both.h5ad"}, "hold_out": "donor", **label_config},
            "moved": {"source": {"path": "query.h5ad"}, "reference": {"path": "atlas.h5ad"}}
            | label_config,
        },
        neurons={"tabled": {"source": {"table": "features.csv"}}},
        own_methods={
            "mine": {"command": f"{PYTHON} 'my method.py' \"{{cells}}\" '{{labels}}' {{out}}"},
            "shapes": {"command": f"{PYTHON} 'my method.py' {{neurons}} {{labels}} {{out}}"},
            "broken": {"command": "awk 'BEGIN {print \"no such package\"; exit 3}' {out}"},
        },
        methods=["celltaxa", "mine", "broken"],
        seeds=1,
        bmsf={"classifiers": ["shapes", "broken"], "selectors": ["all"], "replicates": 1},
    )
    (scratch_directory := directory / "my scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch_directory)}
    return directory, run_workflow(directory, fails=True, env=environment), cells


def test_every_method_is_scored_on_every_split(workflow_run):
    directory, _, cells = workflow_run
    scores = read_result_table(directory, "cells/scores.tsv")
    trials = {"random": ["0"], "hold_out": ["donor a", "donor b"], "transfer": ["query"]}
    for method in ("mine", "celltaxa"):
        method_scores = scores[scores.method == method]
        assert method_scores.groupby("split").trial.agg(list).to_dict() == trials
        assert method_scores.accuracy.min() > 0.9
    query = cells.obs.y_true[cells.obs.batch == "b"]
    transfer = scores.query("split == 'transfer' and method == 'mine'").iloc[0]
    assert (transfer.cells, transfer.untaught) == (len(query), (query == "type2").sum())
    assert transfer.accuracy_all == pytest.approx((query != "type2").mean(), abs=0.02)
    accuracy = read_result_table(directory, "cells/accuracy.tsv").query("dataset == 'moved'")
    assert set(accuracy.query("method == 'mine'").accuracy) == {transfer.accuracy}

    condition = "split == 'transfer' and method == 'mine'"
    recall = (
        read_result_table(directory, "cells/recall.tsv").query(condition).set_index("label").recall
    )
    assert recall.to_dict() == pytest.approx({"type0": 1, "type1": 1, "type2": 0}, abs=0.05)
    confusion = read_result_table(directory, "cells/confusion.tsv").query(condition)
    assert confusion.groupby("label").cells.sum().to_dict() == query.value_counts().to_dict()
    costs = read_result_table(directory, "cells/moved/costs.tsv")
    assert set(costs.method) == {"mine", "celltaxa"}
    assert (costs[["seconds", "peak_mb"]] > 0).all(axis=None)


def test_command_inputs_are_anonymised(workflow_run):
    directory, _, cells = workflow_run
    true_labels = {
        row.tobytes(): label
        for row, label in zip(cells.X[:, 20:-10].toarray(), cells.obs.y_true, strict=True)
    }
    copy_paths = list(directory.glob("inputs/*/cells.h5ad"))
    assert len(copy_paths) == 4
    for copy_path in copy_paths:
        anonymised, train_labels = (
            anndata.read_h5ad(copy_path),
            pd.read_csv(copy_path.with_name("labels.csv")),
        )
        assert set(anonymised.obs) <= {"batch"}
        assert not anonymised.uns
        assert not re.search("type|donor", anonymised.obs.to_csv())
        shared = anonymised[:, cells.var_names[20:-10]].X.toarray()
        class_labels = pd.Series(
            [true_labels[row.tobytes()] for row in shared], anonymised.obs_names
        )
        assert (class_labels != class_labels.shift()).sum() > len(class_labels) / 3
        assert class_labels[train_labels.cell].tolist() == train_labels.label.tolist()
        if "reference" in set(anonymised.obs.get("batch", [])):
            assert list(anonymised.var_names.sort_values()) == sorted(cells.var_names[20:-10])
            assert (
                list(anonymised.obs_names[anonymised.obs.batch == "reference"])
                == train_labels.cell.tolist()
            )
        else:
            assert len(train_labels) in (18, *cells.obs.batch.value_counts())


def test_external_neuron_classifier_is_scored(workflow_run):
    scores = read_result_table(workflow_run[0], "neurons/accuracy.tsv")
    assert scores[["classifier", "accuracy"]].to_numpy().tolist() == [["shapes", 1]]
    (copy_path,) = workflow_run[0].glob("inputs/*/neurons.csv")
    assert not re.search("small|large", copy_path.read_text())
    assert len(pd.read_csv(copy_path.with_name("labels.csv"))) == 16


def test_failed_method_is_reported_after_other_jobs(workflow_run):
    directory, output, _ = workflow_run
    assert re.search(r"method broken on tabled: .*status 3.* no such package", output)
    skipped = read_result_table(directory, "cells/left_out.tsv")
    assert set(skipped.method) == {"broken"}
    assert "no such package" in (directory / "results/report.html").read_text()


def test_edited_script_and_failed_method_are_rerun(workflow_run, tmp_path):
    shutil.copytree(workflow_run[0], directory := tmp_path / "copy")

    def list_rerun_methods():
        output = run_workflow(directory, "-n")
        assert not {"run_method", "transfer_labels", "blind_cells"} & parse_rule_names(output)
        return {job.partition("run=")[2] for job in parse_job_wildcards(output, "run_own_method")}

    assert list_rerun_methods() == {"broken"}
    (directory / "my method.py").write_text(METHOD_SCRIPT + "# changed\n")
    assert list_rerun_methods() == {"broken", "mine", "shapes"}
