"""Confidence on simulated cells whose types overlap, so that some predictions are wrong."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from celltaxa import annotate

GENES = [f"g{index}" for index in range(300)]
TYPES = np.array(["a", "b", "c"])
MARKERS = {name: GENES[20 * code : 20 * code + 6] for code, name in enumerate(TYPES)}


def simulate_continuum(cell_count, seed, depth):
    """Each cell mixes the types' programmes, and its label is drawn from the mixing weights."""
    rng = np.random.default_rng(seed)
    programmes = np.tile(np.random.default_rng(0).lognormal(0, 1, len(GENES)), (len(TYPES), 1))
    programmes[:, :60] = 0.02 + 4 * np.repeat(np.eye(len(TYPES)), 20, axis=1)
    weights = rng.dirichlet([0.15] * len(TYPES), cell_count)
    codes = (weights.cumsum(axis=1) < rng.random((cell_count, 1))).sum(axis=1)
    rates = depth * (weights @ programmes) * rng.lognormal(0, 0.2, len(GENES))
    obs = pd.DataFrame({"y_true": TYPES[codes]}, index=[f"c{i}" for i in range(cell_count)])
    counts = sparse.csr_matrix(rng.poisson(rates), dtype=np.float32)
    return AnnData(counts, obs, pd.DataFrame(index=GENES))


@pytest.mark.parametrize("source", ["reference", "markers", "labels"])
def test_confidence_tracks_accuracy(source):
    cells = simulate_continuum(1500, seed=1, depth=0.3)
    cells.obs["given"] = cells.obs["y_true"][::10]
    inputs = {
        "reference": {"reference": simulate_continuum(600, 2, 1), "reference_key": "y_true"},
        "markers": {"markers": MARKERS},
        "labels": {"label_key": "given"},
    }
    annotate(cells, **inputs[source])
    predicted = cells.obs.query("celltaxa_source == 'predicted'")
    is_correct = predicted["celltaxa_best_guess"].astype(str) == predicted["y_true"]
    confidence = predicted["celltaxa_confidence"]
    assert 0.7 < is_correct.mean() < 0.9
    assert confidence.mean() == pytest.approx(is_correct.mean(), abs=0.12)
    assert np.mean(confidence[~is_correct] > 0.95) < 0.5
