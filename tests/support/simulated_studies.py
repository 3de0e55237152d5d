"""Simulated studies of one tissue, each with its own batch effect on every gene."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

CELL_TYPES = ("alpha", "beta", "delta", "gamma", "kappa")
GENES = [f"g{index}" for index in range(600)]
MARKERS = {name: GENES[30 * code : 30 * code + 4] for code, name in enumerate(CELL_TYPES)}


def simulate_study(sizes, seed=0, effect=0.4, depth=1.0, tissue=0):
    """Simulate counts with `sizes` cells per type, each type expressing 25 specific genes."""
    rates = np.tile(np.random.default_rng(tissue).lognormal(0, 1, len(GENES)), (len(CELL_TYPES), 1))
    for code in range(len(CELL_TYPES)):
        specific_genes = slice(30 * code + 200 * tissue, 30 * code + 200 * tissue + 25)
        rates[:, specific_genes] = 0.02
        rates[code, specific_genes] = 5
    rates[:, 200 * (not tissue) :][:, :150] *= 0.01
    rng = np.random.default_rng(seed + 100)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    scales = rng.lognormal(0, effect, len(GENES)) * rng.lognormal(0, 0.3, (len(codes), 1))
    counts = sparse.csr_matrix(rng.poisson(depth * scales * rates[codes]), dtype=np.float32)
    obs = pd.DataFrame(
        {"y_true": np.array(CELL_TYPES)[codes]}, [f"c{n}" for n in range(len(codes))]
    )
    return AnnData(counts, obs, pd.DataFrame(index=GENES))


def compute_label_fraction(cells, true_type, label=None):
    """Return the fraction of the cells of `true_type` with `label`, by default `true_type`."""
    labels = cells.obs["celltaxa_label"][cells.obs["y_true"] == true_type]
    return np.mean(labels == (label or true_type))
