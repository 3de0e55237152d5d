"""The labelled datasets of the `annotate` benchmarks, and their metrics and result tables."""

from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import f1_score

RESULTS_DIRECTORY = Path(__file__).parent / "results"
DATASETS = (
    "ning",
    "chung_317c_2000g",
    "xin_674c_980g",
    "baron_h1",
    "baron_mouse",
    "pollen",
    "deng",
    "pbmc4k_2000g",
)
# annotate_picked.py runs on both groups, and also reports the mean of the first alone.
PRIMARY_STUDIES = (
    "pancreas/baron",
    "pancreas/enge",
    "pancreas/baron_mouse",
    "pbmc/pbmc3k",
    "pbmc/kang_stim",
    "pbmc/zheng_sorted",
)
ADDITIONAL_STUDIES = (
    "pancreas/segerstolpe",
    "pbmc/tenx_3pv2",
    "pbmc/ding_celseq2",
    "tumour/puram",
    "tumour/wu_cid4471",
    "cellbench/mix_celseq2_5lines",
)
# No parameter of the semi-supervised classifier was fitted or tuned on these.
HELD_OUT_DATASETS = ("xin_674c_980g", "pollen", "pbmc/kang_stim", *ADDITIONAL_STUDIES[2:])
LABEL_FRACTIONS = (0.1, 0.05, 0.2, 0.01)
DRAW_COUNT = 10
UMIS_PER_PARENT = 720
PARENT_COUNT = 3
CHUNK_SIZE = 2000


def load_dataset(data_directory: Path, name: str) -> ad.AnnData:
    """Load a dataset, or `simulated_N`. Cells are shuffled, since the files sort them by class."""
    if name.startswith("simulated_"):
        cell_count = int(name.removeprefix("simulated_"))
        chunks, labels = zip(*simulate_cell_chunks(data_directory, cell_count), strict=True)
        adata = ad.AnnData(sparse.vstack(chunks))
        adata.obs["label"] = np.concatenate(labels)
    elif name == "ning":
        path = data_directory / "geo/GSE64016_H1andFUCCI_normalized_EC.csv.gz"
        table = pd.read_csv(path, index_col=0).T
        adata = ad.AnnData(table.astype(np.float32))
        adata.obs["label"] = table.index.str.split("_").str[0]
    else:
        subdirectory = "studies" if "/" in name else "cells"
        adata = ad.read_h5ad(data_directory / subdirectory / f"{name}.h5ad")
    adata = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    adata.X = sparse.csr_matrix(adata.X)
    adata.obs["label"] = adata.obs["label"].astype(str)
    return adata


def load_study(data_directory: Path, name: str) -> ad.AnnData:
    """Load a study in file order, without any metadata except the true labels in `label`."""
    adata = ad.read_h5ad(data_directory / f"studies/{name}.h5ad")
    return ad.AnnData(adata.X, adata.obs[["label"]].astype(str), adata.var[[]])


def list_studies(data_directory: Path) -> list[str]:
    """Return the name, TISSUE/STUDY, of every study."""
    return list(pd.read_csv(data_directory / "studies/studies.tsv", sep="\t")["study"])


def get_tissue(study: str) -> str:
    return study.split("/")[0]


def read_short_markers(data_directory: Path, tissue: str) -> pd.DataFrame:
    """Return the short marker lists of `tissue`, with the columns `label` and `gene`."""
    table = pd.read_csv(data_directory / "markers/short_lists.tsv", sep="\t")
    return table[table["group"] == tissue][["label", "gene"]]


def simulate_cell_chunks(
    data_directory: Path, cell_count: int, umis_per_parent: int = UMIS_PER_PARENT
) -> Iterator[tuple[sparse.csr_matrix, np.ndarray]]:
    """Yield chunks of simulated counts and their labels, by default about 1,000 genes per cell.

    A cell samples `umis_per_parent` UMIs from each of `PARENT_COUNT` baron_h1 cells of one type.
    """
    adata = load_dataset(data_directory, "baron_h1")
    labels, rng = adata.obs["label"].to_numpy(), np.random.default_rng(0)
    umi_genes = np.repeat(adata.X.indices, adata.X.data.astype(int))
    library_sizes = np.asarray(adata.X.sum(axis=1)).ravel().astype(int)
    umi_offsets = np.cumsum(library_sizes) - library_sizes
    order = np.argsort(labels, kind="stable")
    class_starts, class_ends = (labels[order].searchsorted(labels, s) for s in ("left", "right"))
    for start in range(0, cell_count, CHUNK_SIZE):
        size = min(CHUNK_SIZE, cell_count - start)
        templates = rng.integers(len(labels), size=size)
        ranks = rng.integers(class_starts[templates], class_ends[templates], (PARENT_COUNT, size))
        parents = order[ranks.T, None]
        uniforms = rng.random((size, PARENT_COUNT, umis_per_parent), np.float32)
        umi_indices = (uniforms * library_sizes[parents].astype(np.float32)).astype(np.int32)
        umi_indices += umi_offsets[parents].astype(np.int32)
        genes = np.sort(umi_genes.take(umi_indices, mode="clip").reshape(size, -1), axis=1)
        indptr = np.arange(0, genes.size + 1, genes.shape[1])
        chunk = sparse.csr_matrix(
            (np.ones(genes.size, np.float32), genes.ravel(), indptr), (size, adata.n_vars)
        )
        chunk.sum_duplicates()
        yield chunk, labels[templates]


def score_predictions(
    y_true: np.ndarray, y_pred: np.ndarray, labelled_indices: np.ndarray
) -> dict[str, float]:
    """Score the unlabelled cells, in percent. `seen_error` omits the classes with no label."""
    is_seen = np.delete(np.isin(y_true, y_true[labelled_indices]), labelled_indices)
    y_true, y_pred = np.delete(y_true, labelled_indices), np.delete(y_pred, labelled_indices)
    is_error = y_true != y_pred
    f1 = f1_score(y_true, y_pred, labels=np.unique(y_true), average="macro", zero_division=0)
    return {
        "error": 100 * is_error.mean(),
        "seen_error": 100 * is_error[is_seen].mean(),
        "macro_f1": 100 * f1,
    }


def append_mean_row(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.mean().to_frame("mean").T]).rename_axis("dataset")


def write_results(table: pd.DataFrame, name: str, decimals: int = 2) -> None:
    """Print `table`, and write it to results/`name`.tsv."""
    table = table.round(decimals)
    print(table.to_string(), end="\n\n")
    table.to_csv(RESULTS_DIRECTORY / f"{name}.tsv", sep="\t")
