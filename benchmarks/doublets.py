"""Compare the recall and false positive rate of `predicted_doublet` with Scrublet's.

    python benchmarks/doublets.py DATA_DIRECTORY [--scrublet PYTHON] [--design] [--fit]

Each UMI study gets 5% of simulated doublets: sums of two cells of different types, which replace
those cells. The types are any two, or always the second and third largest, so that the doublets
form a cluster. A random tenth of the singlets is labelled. PYTHON is the interpreter of an
environment with `pip install scrublet`. `--fit` compares other thresholds on the design studies.
"""

import argparse
import subprocess
import tempfile
from itertools import product
from pathlib import Path
from unittest.mock import patch

import anndata
import numpy as np
import pandas as pd
from cell_datasets import RESULTS_DIRECTORY
from scipy import sparse

from celltaxa.cells.pipeline import annotate_sample
from celltaxa.cells.result import Annotation
from celltaxa.cells.result_builder import build_annotation
from celltaxa.cells.sample import Sample
from celltaxa.cells.tools import doublets

DESIGN_STUDIES = ("pbmc/pbmc3k", "pbmc/zheng_sorted", "pbmc/kang_stim", "pancreas/baron")
HELD_OUT_STUDIES = (
    *("pancreas/baron_mouse", "brain/zeisel_2018", "tumour/wu_cid4471"),
    *("cellbench/mix_10x", "cellbench/mix_celseq2_5lines", "pbmc/ding_celseq2"),
)
SEED_COUNT = 2
CELLS_PER_DOUBLET = 21  # Of the original cells, so that doublets are 5% of the resulting sample.
SINGLETS_PER_LABEL = 10
CANDIDATE_THRESHOLDS = np.arange(0.5, 2.1, 0.25).tolist()
SCRUBLET_FALSE_POSITIVE_RATE = 0.02
SCRUBLET_SCRIPT = """
import sys, numpy, scipy.sparse, scrublet
model = scrublet.Scrublet(scipy.sparse.load_npz(sys.argv[1]), expected_doublet_rate=0.05)
scores, y_pred = model.scrub_doublets(verbose=False, use_approx_neighbors=False)
numpy.save(sys.argv[2], [scores, numpy.zeros(len(scores)) if y_pred is None else y_pred])
"""


def add_doublets(adata: anndata.AnnData, seed: int, one_pair: bool) -> tuple[Sample, np.ndarray]:
    """Return a sample and its doublet mask. With `one_pair`, all doublets have the same types."""
    rng, cell_count = np.random.default_rng(seed), adata.n_obs
    counts, types = sparse.csr_array(adata.X), adata.obs["label"].to_numpy(object)
    pairs = rng.permutation(cell_count)[: cell_count // 2 * 2].reshape(-1, 2)
    if one_pair:
        pair_types = adata.obs["label"].value_counts().index[1:3]
        members = [rng.permutation(np.flatnonzero(types == name)) for name in pair_types]
        pairs = np.column_stack([cells[: min(map(len, members)) // 2] for cells in members])
    pairs = pairs[types[pairs[:, 0]] != types[pairs[:, 1]]][: cell_count // CELLS_PER_DOUBLET]
    singlets = np.setdiff1d(np.arange(cell_count), pairs)
    values = sparse.vstack([counts[singlets], counts[pairs[:, 0]] + counts[pairs[:, 1]]], "csr")
    labels = np.full(values.shape[0], None, dtype=object)
    labelled_indices = rng.permutation(len(singlets))[: len(singlets) // SINGLETS_PER_LABEL]
    labels[labelled_indices] = types[singlets[labelled_indices]]
    cell_names = pd.Index([f"cell{index}" for index in range(len(labels))])
    is_doublet = np.arange(len(labels)) >= len(singlets)
    return Sample("study", values, cell_names, adata.var[[]], labels), is_doublet


def score_threshold(
    annotation: Annotation, threshold: float, is_doublet: np.ndarray
) -> dict[str, float]:
    """Repeat doublet detection with `threshold`. Return its recall and false positive rate."""
    with patch.object(doublets, "LOG_RATIO_THRESHOLD", threshold):
        result = build_annotation(
            annotation.sample, annotation.embedding, annotation.prediction, with_umap=False
        )
    y_pred = result.table()["predicted_doublet"]
    return {"doublets": y_pred[is_doublet].mean(), "singles": y_pred[~is_doublet].mean()}


def score_scrublet(python: str, sample: Sample, is_doublet: np.ndarray) -> dict[str, float]:
    """Score Scrublet at its own threshold, and at `SCRUBLET_FALSE_POSITIVE_RATE`."""
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "counts.npz"), Path(directory, "scores.npy")
        sparse.save_npz(input_path, sparse.csr_matrix(sample.values), compressed=False)
        subprocess.run([python, "-c", SCRUBLET_SCRIPT, input_path, output_path], check=True)
        scores, y_pred = np.load(output_path)
    threshold = np.quantile(scores[~is_doublet], 1 - SCRUBLET_FALSE_POSITIVE_RATE)
    return {
        "scrublet_doublets": y_pred[is_doublet].mean(),
        "scrublet_singles": y_pred[~is_doublet].mean(),
        "scrublet_doublets_at_2": np.mean(scores[is_doublet] > threshold),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--scrublet", metavar="PYTHON")
    parser.add_argument("--design", action="store_true", help="skip the held-out studies")
    parser.add_argument("--fit", action="store_true", help="compare other thresholds")
    options = parser.parse_args()
    thresholds = CANDIDATE_THRESHOLDS if options.fit else [doublets.LOG_RATIO_THRESHOLD]
    is_design_only = options.design or options.fit
    rows = []
    for study in DESIGN_STUDIES if is_design_only else DESIGN_STUDIES + HELD_OUT_STUDIES:
        adata = anndata.read_h5ad(options.data_directory / f"studies/{study}.h5ad")
        for one_pair, seed in product((False, True), range(SEED_COUNT)):
            sample, is_doublet = add_doublets(adata, seed, one_pair)
            annotation = annotate_sample(sample, with_umap=False)
            key = {"held_out": study in HELD_OUT_STUDIES, "one_pair": one_pair, "study": study}
            peer_scores = {}
            if options.scrublet:
                peer_scores = score_scrublet(options.scrublet, sample, is_doublet)
            for threshold in thresholds:
                scores = score_threshold(annotation, threshold, is_doublet)
                rows.append(key | {"threshold": threshold} | scores | peer_scores)
    table = 100 * pd.DataFrame(rows).groupby(["held_out", "threshold", "one_pair", "study"]).mean()
    for summary in (table, table.groupby(["held_out", "threshold", "one_pair"]).mean()):
        print(summary.round(1).to_string(), end="\n\n")
    if options.scrublet and not is_design_only:
        table.round(1).to_csv(RESULTS_DIRECTORY / "doublets.tsv", sep="\t")


if __name__ == "__main__":
    main()
