import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from simulated_cells import compute_accuracy
from simulated_studies import GENES, MARKERS, simulate_study

from celltaxa import InputError, Reference, annotate
from celltaxa.cells.preprocessing.padding import flag_padded_genes, flag_unexpected_zeros

PANEL = GENES[::4]


def pad_genes(adata, measured_genes):
    values = adata.to_df()[measured_genes].reindex(columns=GENES, fill_value=0)
    return AnnData(sparse.csr_matrix(values), adata.obs.copy(), pd.DataFrame(index=GENES))


@pytest.mark.parametrize("padded_side", ["query", "reference"])
def test_padded_panel_matches_unpadded_panel(padded_side):
    studies = {"query": simulate_study([40] * 4, seed=1), "reference": simulate_study([40] * 4)}
    results = []
    for panel in (studies[padded_side][:, PANEL].copy(), pad_genes(studies[padded_side], PANEL)):
        query, atlas = (studies | {padded_side: panel}).values()
        results.append(annotate(query, reference=Reference.fit(atlas, "y_true"), copy=True))
    assert compute_accuracy(results[1]) > 0.95
    np.testing.assert_allclose(
        *(result.obs["celltaxa_confidence"] for result in results), atol=0.02
    )


def test_padded_markers_are_reported_as_missing(caplog):
    caplog.set_level("INFO")
    query = pad_genes(simulate_study([40] * 5, seed=1), GENES[:150:2])
    annotate(query, markers=MARKERS)
    assert compute_accuracy(query) > 0.95
    assert "Markers that the data lack (10)" in caplog.text


def test_too_few_measured_genes_are_rejected():
    with pytest.raises(InputError, match=r"585 matched genes are zero.*At least 20"):
        annotate(
            pad_genes(simulate_study([40] * 4), GENES[-15:]),
            reference=simulate_study([40] * 4),
            reference_key="y_true",
        )


@pytest.mark.parametrize("depth", [0.001, 0.1, 10, 1000])
def test_sampling_zeros_are_not_padding(depth):
    rng = np.random.default_rng(0)
    abundances = rng.lognormal(0, 3, 20_000)
    cell_counts = rng.poisson(depth * abundances * rng.lognormal(0, 0.7, 20_000))
    assert not flag_unexpected_zeros(cell_counts, abundances).any()
    assert not flag_padded_genes(cell_counts).any()


def test_outer_join_padding_is_detected_against_reference():
    rng = np.random.default_rng(0)
    abundances = rng.lognormal(0, 3, 20_000)
    is_padded = rng.random(20_000) < 0.3
    cell_counts = np.where(is_padded, 0, rng.poisson(abundances))
    assert flag_unexpected_zeros(cell_counts, abundances)[is_padded].all()
