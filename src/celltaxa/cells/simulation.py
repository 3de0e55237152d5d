"""A simulated study of blood, for trying the workflow. It is not a model of real blood."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from celltaxa.cells.markers.reading import read_markers
from celltaxa.io.hdf5_writer import write_hdf5

CELL_TYPES = ("CD4 T cell", "NK cell", "B cell", "classical monocyte")
PROPORTIONS = {"control": (0.5, 0.15, 0.2, 0.15), "treated": (0.35, 0.1, 0.15, 0.4)}

# Each type up-regulates its markers and this fraction of the genes that are not markers.
_UPREGULATED_FRACTION = 0.05
_UPREGULATED_LOG_FOLD_CHANGE, _MARKER_LOG_FOLD_CHANGE = 2.0, 3.0
_BASELINE_MEAN, _BASELINE_STD = -1, 1
_BATCH_EFFECT_STD, _LOG_DEPTH_STD = 0.2, 0.3


def write_study(
    directory: Path, sample_count: int, cell_count: int = 300, gene_count: int = 600
) -> pd.DataFrame:
    """Write a labelled atlas.h5ad and the samples into `directory`, and return the sample sheet.

    counts[cell, gene] ~ Poisson(exp(log_mean[type, gene] + batch_effect[gene] + log_depth[cell])).
    The markers are those of the bundled list `blood`, so that list labels the study too.
    """
    markers = read_markers("blood").select_species("human").table.query("weight > 0")
    genes = list(markers.gene.unique())
    genes += [f"SIMULATED{index}" for index in range(gene_count - len(genes))]
    rng = np.random.default_rng(0)
    is_marker = np.array([np.isin(genes, markers.gene[markers.label == t]) for t in CELL_TYPES])
    is_upregulated = rng.random(is_marker.shape) < _UPREGULATED_FRACTION
    is_upregulated &= ~np.isin(genes, markers.gene)
    log_means = rng.normal(_BASELINE_MEAN, _BASELINE_STD, len(genes)) + (
        _MARKER_LOG_FOLD_CHANGE * is_marker + _UPREGULATED_LOG_FOLD_CHANGE * is_upregulated
    )

    def write_sample(name: str, proportions: tuple[float, ...], is_labelled: bool) -> Path:
        type_codes = rng.choice(len(CELL_TYPES), cell_count, p=proportions)
        batch_effects = rng.normal(0, _BATCH_EFFECT_STD, len(genes))
        log_depths = rng.normal(0, _LOG_DEPTH_STD, (cell_count, 1))
        counts = rng.poisson(np.exp(log_means[type_codes] + batch_effects + log_depths))
        obs = pd.DataFrame(index=pd.Index([f"cell{n}" for n in range(cell_count)], dtype=object))
        if is_labelled:
            obs["label"] = pd.Categorical.from_codes(type_codes, pd.Index(CELL_TYPES, dtype=object))
        var = pd.DataFrame(index=pd.Index(genes, dtype=object))
        path = directory / f"{name}.h5ad"
        write_hdf5(AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs, var).write_h5ad, path)
        return path

    write_sample("atlas", (1 / len(CELL_TYPES),) * len(CELL_TYPES), is_labelled=True)
    rows = []
    for index in range(sample_count):
        condition = list(PROPORTIONS)[index % len(PROPORTIONS)]
        name = f"simulated_{condition}_{index // len(PROPORTIONS) + 1}"
        rows.append(
            (name, write_sample(name, PROPORTIONS[condition], is_labelled=False), condition)
        )
    return pd.DataFrame(rows, columns=["sample", "path", "condition"])
