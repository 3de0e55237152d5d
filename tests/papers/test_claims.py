"""The decision rule for verdicts, and each paper's claims on synthetic results."""

import numpy as np
import pandas as pd
import pytest
from synthetic_results import (
    NING_METADATA,
    PUBLISHED_BMSF,
    PUBLISHED_SCAFG,
    TITLES,
    create_cell_scores,
    create_neuron_scores,
)

from celltaxa.neurons.dataset import build_dataset_table, summarise_dataset
from celltaxa.neurons.sample import Neurons
from celltaxa.papers.bmsf import claims as bmsf
from celltaxa.papers.scafg import claims as scafg
from celltaxa.papers.verdicts import ClaimTest, Verdict

NOISE = pd.Series(np.random.default_rng(0).normal(0, 0.5, 10))


@pytest.mark.parametrize(
    ("is_paper_data", "observed", "control", "verdict"),
    [
        (True, 96, 50, Verdict.REPRODUCED),
        (True, 96, 94, Verdict.MATCHED),
        (True, 94, 94, Verdict.NOT_REPRODUCED),
        (False, 96, 50, Verdict.HOLDS),
        (False, 94, 50, Verdict.FAILS),
    ],
)
def test_assess_score_returns_verdict(is_paper_data, observed, control, verdict):
    claim_test = ClaimTest(
        is_paper_data, observed + NOISE, {"weak": 10 + NOISE, "best": control + NOISE}
    )
    assert claim_test.assess_score(97.6, "").verdict == verdict


def test_assess_gain_requires_significance_over_best_baseline():
    claim_test = ClaimTest(True, 90 + NOISE)
    assert (
        claim_test.assess_gain({"far": 70 - NOISE, "near": 88 - NOISE}, "").verdict
        == Verdict.REPRODUCED
    )
    result = claim_test.assess_gain({"far": 70 - NOISE, "near": 89.9 - NOISE}, "")
    assert (result.verdict, result.observed.split()[-1]) == (Verdict.NOT_REPRODUCED, "near")


def assess_cells(metadata=NING_METADATA, **means):
    return scafg.assess_claims(
        metadata, *create_cell_scores(metadata["dataset"], **means), PUBLISHED_SCAFG, TITLES
    )


def get_verdicts(assessment):
    return {claim: result.verdict for claim, result in assessment.claim_results.items()}


def test_gene_subset_is_assessed_as_paper_dataset():
    assessment = assess_cells()
    assert get_verdicts(assessment) == {
        scafg.ACCURACY: Verdict.MATCHED,
        scafg.SYMMETRIC_ACCURACY: Verdict.NOT_REPRODUCED,
        scafg.BEST_METHOD: Verdict.MATCHED,
        scafg.BEST_K: Verdict.NOT_REPRODUCED,
    }
    assert assessment.claim_results[scafg.BEST_METHOD].published == "+7.8"
    assert "1,400 genes where it has 19,084" in assessment.data_description
    assert "97.0% (published: 97.6%), but a control" in assessment.headline
    assert assessment.headline.endswith("the recipe scores 34.0%.")


def test_scafg_is_reproduced_if_order_control_scores_lower():
    assessment = assess_cells(order_only=60, scafg=96, higher_k_mean=90)
    assert list(get_verdicts(assessment).values()) == [Verdict.REPRODUCED] * 4
    assert "but" not in assessment.headline


@pytest.mark.parametrize("overrides", [{"dataset": "mine"}, {"cells": 300}])
def test_other_datasets_use_minimum_published_score(overrides):
    assessment = assess_cells(NING_METADATA | overrides, scafg=80)
    assert assessment.claim_results[scafg.SYMMETRIC_ACCURACY][::2] == (
        "82.2 to 97.6%",
        Verdict.HOLDS,
    )
    assert assessment.data_description.startswith("Not the paper's data")


def assess_neurons(
    means=(), mcc=(95, 85), frequent_features=("x", "y"), feature_count=8, **metadata
):
    metadata = {
        "dataset": "n",
        "neurons": 900,
        "features": 43,
        "classes": dict.fromkeys("abc", 300),
        "simulated": False,
        "paper_data": True,
    } | metadata
    frequency = pd.DataFrame(
        [
            (positive, feature, 3 if feature in (frequent_feature, "shared") else 2, 5)
            for positive, frequent_feature in (
                ("a", frequent_features[0]),
                ("b", frequent_features[1]),
                (None, "x"),
            )
            for feature in ("x", "y", "shared")
        ],
        columns=["positive", "feature", "chosen", "splits"],
    )
    table6 = pd.DataFrame({"positive": ["a", "b"], "mcc": mcc})
    accuracy = create_neuron_scores("n", dict(means)).assign(n_features=feature_count)
    return bmsf.assess_claims(metadata, accuracy, table6, frequency, PUBLISHED_BMSF, TITLES)


@pytest.mark.parametrize(
    ("overrides", "failing_claims"),
    [
        ({}, []),
        ({"means": {("bmsf", "svc"): 94}}, [bmsf.ACCURACY]),
        ({"means": {("all", "svc"): 99}}, [bmsf.BEST_WITH_SVC]),
        ({"means": {("rough_set", "bpnn"): 99}}, [bmsf.BEST_WITH_OTHERS]),
        ({"means": {("all", "naive_bayes"): 99}}, [bmsf.BEST_WITH_OTHERS]),
        ({"feature_count": 11}, [bmsf.FEW_FEATURES]),
        ({"mcc": (99, 70)}, [bmsf.BINARY_MCC]),
        ({"frequent_features": ("x", "x")}, [bmsf.PRIVATE_FEATURES]),
    ],
)
def test_bmsf_claims_fail_independently(overrides, failing_claims):
    expected = dict.fromkeys(bmsf.CLAIMS, Verdict.REPRODUCED)
    expected |= dict.fromkeys(failing_claims, Verdict.NOT_REPRODUCED)
    assert get_verdicts(assess_neurons(**overrides)) == expected


def test_claims_are_assessed_only_on_real_neurons():
    assert assess_neurons(simulated=True, paper_data=False) is None
    assessment = assess_neurons(paper_data=False)
    assert set(get_verdicts(assessment).values()) == {Verdict.HOLDS}
    assert (
        assessment.claim_results[bmsf.BEST_WITH_OTHERS].published == "Naive Bayes: +9.2; BPNN: -1.3"
    )
    assert "900 neurons of 3 types, where the paper has 5,862 of 7" in assessment.data_description


@pytest.mark.parametrize(
    ("source", "neuron_count", "feature_count", "is_paper_data"),
    [
        ("manifest", 5000, 43, True),
        ("manifest", 70, 43, False),
        ("manifest", 5000, 21, False),
        ("folder", 5000, 43, False),
    ],
)
def test_paper_data_requires_matching_source_and_shape(
    source, neuron_count, feature_count, is_paper_data
):
    labels = np.resize(list("abcdefg"), neuron_count)
    dataset = Neurons(
        list(range(neuron_count)),
        labels,
        labels,
        pd.DataFrame(np.zeros((neuron_count, feature_count))),
    )
    assert (
        summarise_dataset(build_dataset_table(dataset), {"source": {source: "x"}}, __file__, 0)[
            "paper_data"
        ]
        == is_paper_data
    )
