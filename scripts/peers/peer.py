"""Annotate cells with another tool, at its defaults: python peer.py TOOL CELLS LABELS OUT

CELLS is an h5ad file, LABELS has `cell,label` for its training cells, and OUT gets the same for
the others. The script runs in the tool's own environment (envs/peers), so it is self-contained.
"""

import argparse
import math
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

# Each `fit_*` function takes a reference with labels in obs["label"], and returns a Predictor.
Predictor = Callable[[ad.AnnData], Any]

THREAD_COUNT = int(os.environ.get("OMP_NUM_THREADS", "1"))
VARIABLE_GENE_COUNT = 2000
MAX_LOG_VALUE = 30
TARGET_SUM = 1e4

SEURAT_SCRIPT = """
suppressMessages(library(Seurat))
options(future.globals.maxSize = Inf)
setwd(commandArgs(trailingOnly = TRUE))
genes <- paste0("g", seq_len(scan("genes", quiet = TRUE)))
read_study <- function(name) {
    read_vector <- function(suffix, type) {
        path <- paste0(name, ".", suffix)
        readBin(path, type, file.size(path) / 4, size = 4)
    }
    indptr <- read_vector("indptr", "integer")
    counts <- Matrix::sparseMatrix(
        i = read_vector("indices", "integer"), p = indptr, x = read_vector("data", "double"),
        index1 = FALSE, dims = c(length(genes), length(indptr) - 1),
        dimnames = list(genes, paste0(name, seq_len(length(indptr) - 1)))
    )
    NormalizeData(CreateSeuratObject(counts), verbose = FALSE)
}
reference <- FindVariableFeatures(read_study("reference"), verbose = FALSE)
query <- read_study("query")
# Seurat 5's defaults (4 also filters anchors), reduced for too few cells or anchors.
dims <- min(30, ncol(reference) - 2, ncol(query) - 2)
anchors <- FindTransferAnchors(
    reference, query, npcs = dims, dims = seq_len(dims), k.score = dims, k.filter = NA,
    verbose = FALSE
)
k <- min(50, length(unique(anchors@anchors[, "cell2"])) - 1)
predictions <- TransferData(anchors, readLines("labels"), k.weight = k, verbose = FALSE)
writeLines(predictions$predicted.id, "predictions")
"""


def fit_celltypist(reference: ad.AnnData, **settings: bool) -> Predictor:
    import celltypist as tool

    model = tool.train(
        log_normalize(reference), reference.obs["label"], n_jobs=THREAD_COUNT, **settings
    )

    def predict(query: ad.AnnData) -> Any:
        return tool.annotate(log_normalize(query), model).predicted_labels["predicted_labels"]

    return predict


def fit_singler(reference: ad.AnnData) -> Predictor:
    import singler as tool

    values, labels = log_normalize(reference).X.T.toarray(), list(reference.obs["label"])
    model = tool.train_single(values, labels, list(reference.var_names), num_threads=THREAD_COUNT)

    def predict(query: ad.AnnData) -> Any:
        # SingleR ranks the genes within each cell, so the query needs no normalisation.
        return tool.classify_single(query.X.T, model, num_threads=THREAD_COUNT).column("best")

    return predict


def fit_seurat(reference: ad.AnnData) -> Predictor:
    """Anchors depend on both studies, so all fitting happens in `predict`."""
    codes, class_names = pd.factorize(reference.obs["label"])

    def predict(query: ad.AnnData) -> Any:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            for study, cells in (("reference", reference), ("query", query)):
                for attribute, dtype in (("data", "f4"), ("indices", "i4"), ("indptr", "i4")):
                    getattr(cells.X, attribute).astype(dtype).tofile(
                        directory / f"{study}.{attribute}"
                    )
            (directory / "genes").write_text(f"{reference.n_vars}\n")
            (directory / "labels").write_text("".join(f"c{code}\n" for code in codes))
            (directory / "transfer.R").write_text(SEURAT_SCRIPT)
            subprocess.run(["Rscript", directory / "transfer.R", directory], check=True)
            lines = (directory / "predictions").read_text().split()
            return class_names[[int(line[1:]) for line in lines]]

    return predict


def fit_symphony(reference: ad.AnnData) -> Predictor:
    import scanpy as sc
    import symphonypy as tool

    def map_query(query: ad.AnnData) -> ad.AnnData:
        query, cluster_count = log_normalize(query), min(100, max(2, round(atlas.n_obs / 30)))
        tool.tl.map_embedding(query, atlas, key="batch", use_genes_column=None, K=cluster_count)
        return query

    atlas = log_normalize(reference)
    atlas = atlas[:, select_variable_genes(atlas)].copy()
    sc.pp.scale(atlas, max_value=10)
    sc.pp.pca(atlas, n_comps=min(20, min(atlas.shape) - 1))
    np.random.seed(0)  # noqa: NPY002  symphonypy has no seed parameter.
    map_query(reference[:2].copy())  # The first mapping clusters the reference.
    # For a reference of one batch it keeps the clusters' means, where its equations need sums.
    atlas.uns["harmony"]["C"] = atlas.uns["harmony"]["R"] @ atlas.obsm["X_pca"]

    def predict(query: ad.AnnData) -> Any:
        query, k = map_query(query), min(5, atlas.n_obs)
        tool.tl.transfer_labels_kNN(query, atlas, "label", ref_basis="X_pca", n_neighbors=k)
        return query.obs["label"]

    return predict


def fit_scanvi(reference: ad.AnnData, steps: int | None = None) -> Predictor:
    """scVI on both studies, then scANVI from it. `steps` bounds scVI, and a third of it scANVI."""
    import scvi
    import torch

    torch.set_flush_denormal(True)  # Denormals slow late epochs severalfold.
    scvi.settings.seed = 0

    def predict(query: ad.AnnData) -> Any:
        cells = ad.concat([reference, query])
        cells.obs["label"] = [*reference.obs["label"], *["?unlabelled"] * query.n_obs]
        cells = cells[:, select_variable_genes(log_normalize(cells), "batch")].copy()
        cells.X.data = np.rint(cells.X.data)
        # The tutorial's 20 epochs of scANVI are too few steps for a few hundred cells.
        scvi_epochs, scanvi_epochs, plan_kwargs = None, 20 if cells.n_obs > 1000 else 100, {}
        if steps:
            # scvi-tools' defaults: at most 400 epochs, train_size=0.9 and batch_size=128.
            scvi_epochs = min(400, math.ceil(steps / math.ceil(0.9 * cells.n_obs / 128)))
            scanvi_epochs = min(scanvi_epochs, math.ceil(scvi_epochs / 3))
            plan_kwargs = {"n_epochs_kl_warmup": scvi_epochs}
        scvi.model.SCVI.setup_anndata(cells, batch_key="batch")
        model = scvi.model.SCVI(cells)
        model.train(scvi_epochs, plan_kwargs=plan_kwargs, enable_progress_bar=False)
        model = scvi.model.SCANVI.from_scvi_model(model, "?unlabelled", labels_key="label")
        model.train(scanvi_epochs, n_samples_per_label=100, enable_progress_bar=False)
        return model.predict()[reference.n_obs :]

    return predict


def fit_linear_svm(reference: ad.AnnData) -> Predictor:
    from sklearn.svm import LinearSVC

    model = LinearSVC(random_state=0).fit(log_normalize(reference).X, reference.obs["label"])
    return lambda query: model.predict(log_normalize(query).X)


def fit_pca_lr(reference: ad.AnnData) -> Predictor:
    """Logistic regression on 50 principal components of both studies' scaled variable genes."""
    import scanpy as sc
    from sklearn.linear_model import LogisticRegression

    def predict(query: ad.AnnData) -> Any:
        cells = log_normalize(ad.concat([reference, query]))
        scaled = sc.pp.scale(cells.X[:, select_variable_genes(cells)].toarray(), max_value=10)
        reference_scores, query_scores = np.split(sc.pp.pca(scaled, n_comps=50), [reference.n_obs])
        model = LogisticRegression(max_iter=1000).fit(reference_scores, reference.obs["label"])
        return model.predict(query_scores)

    return predict


TOOLS: dict[str, Callable[..., Predictor]] = {
    "linear_svm": fit_linear_svm,
    "pca_lr": fit_pca_lr,
    "symphony": fit_symphony,
    "celltypist": fit_celltypist,
    "singler": fit_singler,
    "seurat": fit_seurat,
    "scanvi": fit_scanvi,
}


def read_cells(path: Path) -> ad.AnnData:
    """Read cells, and convert them to a linear scale. Each batch may hold counts, TPM or logs."""
    cells = ad.read_h5ad(path)
    values = sparse.csr_matrix(cells.X, dtype=np.float32)
    values.sum_duplicates()  # This also sorts the indices, as SingleR needs.
    batches = cells.obs.get("batch", pd.Series("all", cells.obs_names)).astype(str)
    row_maxima = np.zeros(cells.n_obs)
    is_nonempty = np.diff(values.indptr) > 0
    row_maxima[is_nonempty] = np.maximum.reduceat(values.data, values.indptr[:-1][is_nonempty])
    for batch in batches.unique():
        row_mask = (batches == batch).to_numpy()
        if row_maxima[row_mask].max() < MAX_LOG_VALUE and (row_maxima[row_mask] % 1).any():
            entry_mask = np.repeat(row_mask, np.diff(values.indptr))
            values.data[entry_mask] = np.expm1(values.data[entry_mask])
    np.maximum(values.data, 0, out=values.data)
    cells = ad.AnnData(values, batches.to_frame("batch"), cells.var[[]])
    cells.var_names_make_unique()
    return cells


def log_normalize(cells: ad.AnnData) -> ad.AnnData:
    """Return log(1 + TARGET_SUM * x / sum(x)) for each cell x, which these tools expect."""
    values, totals = cells.X, np.asarray(cells.X.sum(axis=1)).ravel()
    data = np.repeat(TARGET_SUM / np.where(totals > 0, totals, 1), np.diff(values.indptr))
    np.log1p(np.multiply(data, values.data, out=data), out=data)
    values = sparse.csr_matrix((data, values.indices, values.indptr), values.shape)
    return ad.AnnData(values, cells.obs.copy(), cells.var.copy(), uns={"log1p": {"base": None}})


def select_variable_genes(cells: ad.AnnData, batch_key: str | None = None) -> Any:
    """Return a mask of the highly variable genes of log-normalised `cells`."""
    import scanpy as sc

    if cells.n_vars <= VARIABLE_GENE_COUNT:
        return cells.X.getnnz(axis=0) > 0
    cells.strings_to_categoricals()
    sc.pp.highly_variable_genes(cells, n_top_genes=VARIABLE_GENE_COUNT, batch_key=batch_key)
    return cells.var["highly_variable"].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    for name in ("cells", "labels", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, help="for scanvi: train for about this many steps")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cells = read_cells(options.cells)
    label_table = pd.read_csv(options.labels, dtype=str, keep_default_na=False)
    train_labels = label_table.set_index("cell")["label"]
    train_mask = cells.obs_names.isin(train_labels.index)
    reference, query = cells[train_mask].copy(), cells[~train_mask].copy()
    reference.obs["label"] = train_labels
    if train_labels.nunique() == 1:  # The tools reject a single class.
        y_pred = [train_labels.iloc[0]] * query.n_obs
    else:
        settings = {"steps": options.steps} if options.steps else {}
        y_pred = list(TOOLS[options.tool](reference, **settings)(query))
    pd.DataFrame({"cell": query.obs_names, "label": y_pred}).to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
