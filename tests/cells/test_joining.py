"""Annotation from a combination of labels, markers and a reference."""

import numpy as np
import pytest
from simulated_cells import compute_accuracy
from simulated_studies import MARKERS, compute_label_fraction, simulate_study

from celltaxa import Reference, annotate
from celltaxa.cells.loading import load_sample
from celltaxa.cells.pipeline import annotate_sample, build_reference


@pytest.fixture(scope="module")
def reference():
    return Reference.fit(simulate_study([40] * 4), "y_true")


def assign_labels(cells, names, labels_per_class=3):
    y_true = cells.obs["y_true"]
    cells.obs["label"] = y_true.map(names).where(
        y_true.groupby(y_true).cumcount() < labels_per_class
    )
    return cells


@pytest.mark.parametrize("labels_per_class", [1, 5])
def test_few_labels_extend_reference_to_novel_type(reference, labels_per_class):
    cells = assign_labels(simulate_study([50] * 5, seed=1), {"kappa": "kappa"}, labels_per_class)
    annotate(cells, "label", reference=reference)
    assert compute_accuracy(cells) > 0.97
    assert cells.obs["celltaxa_confidence"].mean() > 0.7


def test_markers_extend_reference_to_novel_type(reference, caplog):
    cells = simulate_study([50] * 5, seed=1)
    annotate(cells, reference=reference, markers={"kappa": MARKERS["kappa"]})
    assert compute_accuracy(cells) > 0.97
    assert "this tissue" not in caplog.text


def test_given_labels_override_reference_names(reference):
    cells = assign_labels(simulate_study([50] * 5, seed=1), {"alpha": "mine", "beta": "BETA"})
    annotate(cells, "label", reference=reference, markers={"Delta": MARKERS["delta"]})
    expected = {
        "alpha": "mine",
        "beta": "BETA",
        "delta": "Delta",
        "gamma": "gamma",
        "kappa": "unknown",
    }
    assert (
        min(
            compute_label_fraction(cells, true_label, label)
            for true_label, label in expected.items()
        )
        > 0.9
    )
    totals = cells.obsm["celltaxa_probabilities"].sum(axis=1)
    assert np.all(totals < 1.0001)


def test_extended_reference_predicts_novel_type_in_third_study(reference):
    cells = assign_labels(simulate_study([50] * 5, seed=1), {"kappa": "kappa"})
    extended = build_reference(
        annotate_sample(load_sample(cells, labels="label"), reference=reference)
    )
    for seed in (1, 2):  # Seed 1 has the batch effect of the study that added the type.
        assert (
            compute_accuracy(
                annotate(simulate_study([30] * 5, seed=seed), reference=extended, copy=True)
            )
            > 0.97
        )
