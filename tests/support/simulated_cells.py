"""Simulated UMI counts of well-separated types, for the tests of `annotate`."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse


def simulate_cells(sizes=(80, 60, 40), genes=300, seed=0, batch_effect=0.0):
    """`obs` has each cell's `y_true`, its `batch`, and a `label` for every eighth cell."""
    rng = np.random.default_rng(seed)
    types = np.repeat(np.arange(len(sizes)), sizes)
    batches = rng.integers(2, size=len(types))
    markers = 2.0 * (rng.random((len(sizes), genes)) < 0.1)
    shifts = batch_effect * rng.standard_normal((2, genes))
    depths = rng.normal(0, 0.3, (len(types), 1))
    counts = rng.poisson(
        np.exp(rng.normal(0, 1, genes) + markers[types] + shifts[batches] + depths)
    )
    obs = pd.DataFrame(
        {"y_true": [f"type{code}" for code in types], "batch": np.array(["a", "b"])[batches]},
        index=[f"cell{number}" for number in range(len(types))],
    )
    obs["label"] = obs["y_true"].where(np.arange(len(types)) % 8 == 0)
    var = pd.DataFrame(index=[f"gene{number}" for number in range(genes)])
    return AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs=obs, var=var)


def compute_accuracy(cells, column="label"):
    return np.mean(cells.obs[f"celltaxa_{column}"].astype(str) == cells.obs["y_true"])
