import os
import re
from types import SimpleNamespace

import pytest
import yaml
from planning.advice import format_failure_advice
from planning.own_methods import OwnMethods
from planning.settings import build_config, check_unique_keys, resolve_device, resolve_retry_count
from snakemake.exceptions import WorkflowError
from workflow_runs import CHECKOUT

SOURCE = {"source": {"path": "x"}}


def merge_with_defaults(config):
    return build_config(config, lambda path: str(CHECKOUT / path))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"sedes": 3}, "unknown key 'sedes'. Did you mean 'seeds'?"),
        ({"only": "nign"}, "Did you mean 'ning'?"),
        ({"cells": {"ning": {"lables": {}}}}, "In cells.ning: unknown key 'lables'"),
        ({"cells": {"../up": SOURCE | {"labels": {"column": "y"}}}}, "'../up'"),
        ({"label_fraction": 10}, "In label_fraction: 10 is greater"),
        ({"cells": {"a": SOURCE}}, "In cells.a: give `labels`, a `reference` or `markers`"),
        ({"cells": {"a": SOURCE | {"samples": "s"}}}, "exactly one of source and samples"),
        ({"cells": {"a": {"samples": "s"}}}, "labelled from a `reference` or `markers`"),
        ({"cells": {"a": {"samples": "s", "hold_out": "x"}}}, "`hold_out` goes with a `source`"),
        ({"cells": {"a": SOURCE | {"labels": {"characteristic": "x"}}}}, "needs a `geo` source"),
        (
            {"cells": {"a": SOURCE | {"markers": "blood", "sample_column": "x"}}},
            "`sample_column` goes with `samples`",
        ),
        (
            {"cells": {"a": SOURCE | {"labels": {"column": "y"}, "marker_options": {}}}},
            "`marker_options` goes with `markers`",
        ),
        ({"own_methods": {"a": {"comand": "x"}}}, "Did you mean 'command'?"),
    ],
)
def test_invalid_config_is_rejected(config, message):
    with pytest.raises(WorkflowError, match=re.escape(message)):
        merge_with_defaults(config)


def test_list_keys_accept_command_line_strings():
    config = merge_with_defaults({"only": "ning, xin", "epochs": ["3", "4"], "neurons": None})
    assert (config["only"], config["epochs"]) == (["ning", "xin"], [3, 4])
    assert "neuromorpho" in config["neurons"]


@pytest.mark.parametrize("name", ["template", "example"])
def test_bundled_configs_are_valid(name):
    user_config = yaml.safe_load((CHECKOUT / f"config/{name}.yaml").read_text())
    assert merge_with_defaults(user_config)["only"] == user_config["only"]


@pytest.mark.parametrize(
    ("requested", "gpu_count", "expected"),
    [("auto", None, "auto"), ("auto", 0, "cpu"), ("auto", 2, "cuda"), ("cpu", 1, "cpu")],
)
def test_gpu_count_resolves_device_in_cluster_jobs_too(monkeypatch, requested, gpu_count, expected):
    monkeypatch.setattr(os, "environ", {})
    assert resolve_device(requested, gpu_count) == expected
    assert resolve_device(requested, None) == expected


def test_retry_count_reaches_cluster_jobs(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    assert resolve_retry_count(0) == resolve_retry_count(None) == 0


def test_duplicate_config_key_is_rejected(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("cells:\n  a: &a {x: [x, x]}\n  b: {<<: *a, x: x}\n")
    check_unique_keys(path)
    path.write_text(path.read_text() + "  a: {}\n")
    with pytest.raises(WorkflowError, match="duplicate key 'a' on lines 2 and 4"):
        check_unique_keys(path)


def test_advice_names_failed_datasets(tmp_path):
    log = tmp_path / "log"
    log.write_text(
        "rule read_cells:\n    log: logs/cells/good/read_cells.log\n\n"
        "Error in rule download:\n    jobid: 3\n    log: logs/cells/bad/download/x.log (check)\n"
    )
    assert format_failure_advice([log], ["good", "bad", "other"]).endswith("only=good,other")


def test_own_method_cannot_shadow_builtin_method():
    config = {"own_methods": {"svc": {"command": "run {cells} {out}"}}}
    own = OwnMethods(SimpleNamespace(config=config, resolve_path=lambda path: CHECKOUT / path))
    assert own.extend_registry({"svc": "ours"}, "neurons") == {"svc": "ours"}
    assert {"svc", "celltypist", "singler", "seurat", "scanvi"} <= own.extend_registry(
        {}, "cells"
    ).keys()
    with pytest.raises(WorkflowError, match="'svc' is one of ours"):
        own.extend_registry({"svc": "ours"}, "cells")
