"""Recall of a rare type in a large sample, from a reference and from markers, on SIMULATED cells.

python benchmarks/rare_types.py DATA_DIRECTORY [--cells N] [--rare N...]

Each simulated cell draws its molecules from three real cells of one type, at a real library size.
The reference is another study, which has every type of the sample, and the markers are the short
lists. `false_count` is the number of other cells whose `label` is the rare type, so with `--rare 0`
it measures an absent type. The first two trials were used in the design, and the others were not.
"""

import argparse
import logging
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from cell_datasets import write_results
from scipy import sparse

import celltaxa

# Query, reference and rare type.
TRIALS = (
    ("pbmc/pbmc3k", "pbmc/kang_stim", "b"),
    ("pancreas/baron", "pancreas/segerstolpe", "endothelial"),
    ("pbmc/zheng_sorted", "pbmc/pbmc3k", "cd14 monocyte"),
    ("pancreas/baron_mouse", "pancreas/baron", "macrophage"),
    ("brain/zeisel_2018", "brain/darmanis", "microglia"),
)
PARENT_COUNT, MAX_LIBRARY_SIZE, CHUNK_SIZE = 3, 1500, 5000


def simulate_cells(
    study: anndata.AnnData, labels: np.ndarray, rng: np.random.Generator
) -> sparse.csr_array:
    """Return one simulated cell for each of `labels`."""
    counts = sparse.csr_array(study.X).astype(np.int64)
    molecules, totals = np.repeat(counts.indices, counts.data), counts.sum(axis=1)
    offsets, study_labels = np.cumsum(totals) - totals, study.obs["label"].to_numpy(str)
    parents = np.empty((len(labels), PARENT_COUNT), np.intp)
    for label in np.unique(labels):
        mask = labels == label
        parents[mask] = rng.choice(np.flatnonzero(study_labels == label), parents[mask].shape)
    depth_ratio = min(1, MAX_LIBRARY_SIZE / np.median(totals))
    chunks = []
    for chunk in np.array_split(parents, -(-len(parents) // CHUNK_SIZE)):
        sizes = np.ceil(depth_ratio * totals[chunk[:, 0]]).astype(int)
        rows = np.repeat(np.arange(len(chunk), dtype=np.int32), sizes)
        sources = chunk[rows, rng.integers(PARENT_COUNT, size=len(rows))]
        genes = molecules[offsets[sources] + rng.integers(totals[sources])]
        entries = np.ones(len(rows), np.float32), (rows, genes)
        chunks.append(sparse.csr_array(entries, shape=(len(chunk), study.n_vars)))
    return sparse.vstack(chunks, format="csr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--cells", type=int, default=50_000)
    parser.add_argument("--rare", type=int, nargs="+", default=[0, 10])
    options, rng, rows = parser.parse_args(), np.random.default_rng(0), []
    studies = options.data_directory / "studies"
    lists = pd.read_csv(options.data_directory / "markers/short_lists.tsv", sep="\t")
    for name, reference_name, rare_type in TRIALS:
        study = anndata.read_h5ad(studies / f"{name}.h5ad")
        atlas = anndata.read_h5ad(studies / f"{reference_name}.h5ad")
        labels = study.obs["label"].astype(str)
        other_labels = labels[labels.isin(atlas.obs["label"]) & (labels != rare_type)].to_numpy(str)
        background = simulate_cells(study, rng.choice(other_labels, options.cells), rng)
        rare_cells = simulate_cells(study, np.full(max(options.rare), rare_type), rng)
        inputs = {
            "reference": celltaxa.Reference.fit(atlas, "label"),
            "markers": lists[lists["group"] == name.split("/")[0]][["label", "gene"]],
        }
        for rare_count in options.rare:
            values = sparse.vstack([rare_cells[:rare_count], background], format="csr")
            for source, value in inputs.items():
                query = anndata.AnnData(values, var=study.var[[]])
                celltaxa.annotate(query, **{source: value})
                is_labelled, is_best_guess = (
                    (query.obs[f"celltaxa_{column}"] == rare_type).to_numpy()
                    for column in ("label", "best_guess")
                )
                rows.append(
                    {
                        "study": name,
                        "rare_type": rare_type,
                        "source": source,
                        "cells": options.cells,
                        "rare_count": rare_count,
                        "label_count": is_labelled[:rare_count].sum(),
                        "best_guess_count": is_best_guess[:rare_count].sum(),
                        "false_count": is_labelled[rare_count:].sum(),
                    }
                )
                print(*rows[-1].values(), sep="\t", flush=True)
    write_results(pd.DataFrame(rows).set_index("study"), f"rare_types_{options.cells}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
