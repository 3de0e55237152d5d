"""The splits of a dataset of neurons, and the selectors and classifiers that run on them."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_neurons import SPLIT_SETTINGS, SUMMARY, create_neurons, get_method_config

from celltaxa.errors import InputError
from celltaxa.evaluation.neurons.methods import run_classifiers, run_selector
from celltaxa.evaluation.neurons.splits import plan_splits
from celltaxa.neurons.sample import Neurons


def test_splits_are_independent_of_row_order():
    def list_train_files(neurons):
        plan = plan_splits(neurons, SUMMARY, **SPLIT_SETTINGS)
        return [[plan["files"][index] for index in split["train"]] for split in plan["splits"]]

    neurons = create_neurons()
    reversed_neurons = Neurons(
        neurons.files[::-1], neurons.labels[::-1], neurons.groups[::-1], neurons.features[::-1]
    )
    assert list_train_files(neurons) == list_train_files(reversed_neurons)


def test_archive_splits_are_distinct_and_group_disjoint():
    neurons = create_neurons()
    plan = plan_splits(neurons, SUMMARY, **SPLIT_SETTINGS | {"replicates": 40})
    test_archives = []
    for split in plan["splits"][40:]:
        train, test = (frozenset(neurons.groups[split[subset]]) for subset in ("train", "test"))
        assert not train & test and None not in train | test
        test_archives.append(test)
    assert 1 < len(test_archives) == len(set(test_archives))


def test_skipped_archive_split_records_reason():
    neurons = create_neurons()
    too_few = plan_splits(neurons, SUMMARY, **SPLIT_SETTINGS | {"min_archives": 6})
    assert too_few["left_out"] == {"by_archive": "5 archives are known, and 6 are needed"}
    confounded = plan_splits(replace(neurons, groups=neurons.labels), SUMMARY, **SPLIT_SETTINGS)
    assert "more than one archive" in confounded["left_out"]["by_archive"]
    assert {split["scheme"] for split in too_few["splits"] + confounded["splits"]} == {"stratified"}


def test_plan_splits_rejects_singleton_classes():
    neurons = create_neurons()
    with pytest.raises(InputError, match="two classes"):
        plan_splits(replace(neurons, labels=np.array(neurons.files)), SUMMARY, **SPLIT_SETTINGS)


def test_test_rows_do_not_leak_into_training():
    neurons = create_neurons()
    plan = plan_splits(neurons, SUMMARY, **SPLIT_SETTINGS)
    plan["splits"] = plan["splits"][:1]

    def run_methods():
        selections = run_selector(neurons.features, plan, get_method_config("bmsf"))
        classifiers = [get_method_config(name) for name in ("naive_bayes", "bpnn", "svc")]
        runs = run_classifiers(neurons.features, plan, None, classifiers)
        runs += run_classifiers(neurons.features, plan, selections, classifiers)
        return selections, [run["predicted"][1:] for run in runs]

    expected, test_indices = run_methods(), plan["splits"][0]["test"]
    for index in test_indices:
        plan["labels"][index] = "pair"
    neurons.features.iloc[test_indices[0]] = 1e6
    assert run_methods() == expected


def test_each_split_uses_its_own_selection():
    neurons = create_neurons()
    plan = plan_splits(neurons, SUMMARY, **SPLIT_SETTINGS)
    counts = list(range(1, len(plan["splits"]) + 1))
    selections = [{"selector": "s", "features": list(neurons.features)[:count]} for count in counts]
    runs = run_classifiers(neurons.features, plan, selections, [get_method_config("naive_bayes")])
    assert [run["n_features"] for run in runs] == counts
