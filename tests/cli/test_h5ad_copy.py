"""`--h5ad` keeps the genes, the metadata and the results of several matrices."""

import gzip
import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from simulated_cells import simulate_cells

from celltaxa.cells.concatenation import compute_gene_union
from celltaxa.cells.io.contents import ReadOptions
from celltaxa.cells.io.matrix import open_matrix
from celltaxa.cells.loading import load_sample
from celltaxa.cli.main import main

LABEL_OPTIONS = ["--labels label", "--markers markers.csv"]


def write_and_read_copy(inputs, options):
    line = f"annotate {inputs} {options} --out out.csv --h5ad copy.h5ad"
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return anndata.read_h5ad("copy.h5ad")


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """Two samples with 220 shared genes of 300, and a marker table for their cell types."""
    monkeypatch.chdir(tmp_path)
    adata = simulate_cells()
    adata.strings_to_categoricals()
    adata.var["gene_length"] = np.arange(300)
    means = adata.to_df().groupby(adata.obs["y_true"], observed=True).mean() + 0.5
    top_genes = (means / means.mean()).apply(lambda row: list(row.nlargest(8).index), axis=1)
    top_genes.explode().rename("gene").rename_axis("label").to_csv("markers.csv")
    return adata[::2, :250].copy(), adata[1::2, :29:-1].copy()


@pytest.mark.parametrize("options", LABEL_OPTIONS)
@pytest.mark.filterwarnings("ignore:Writing zarr v2")
def test_copy_has_gene_union_and_input_metadata(samples, options):
    first, second = samples
    first.obs["is_treated"], first.obs["age"] = True, 3
    first.obs["site"], second.obs["site"] = pd.Categorical(["x"] * 90), 7
    first.var["highly_variable"], second.var["highly_variable"] = True, False
    second.var["chromosome"] = "chr1"
    first.obsm["spatial"], second.obsm["spatial"] = np.ones((90, 2)), np.zeros((90, 2))
    first.obsm["X_pca"], second.obsm["X_pca"] = np.ones((90, 3)), np.ones((90, 4))
    first.obsm["protein"] = pd.DataFrame({"CD4": 1, "tag": "a"}, first.obs_names)
    second.obsm["guides"], second.obsm["grid"] = sparse.eye(90, 2).tocsr(), np.ones((90, 2), int)
    first.obsm["tags"], first.obsm["mask"] = np.full((90, 2), "x", object), np.ones((90, 2), bool)
    first.obsm["tiles"] = np.ones((90, 2, 2))
    first.write_h5ad("a.h5ad")
    second.write_zarr("b.zarr")
    copy = write_and_read_copy("a.h5ad b.zarr", options)

    expected = pd.concat([first.to_df(), second.to_df()])
    pd.testing.assert_frame_equal(copy.to_df(), expected.fillna(0))
    measured = copy.var[["measured_in_a", "measured_in_b"]].to_numpy()
    np.testing.assert_array_equal(measured.T, expected.iloc[[0, -1]].notna())
    assert list("gene" + copy.var["gene_length"].astype(str)) == list(copy.var_names)
    assert copy.var["highly_variable_a"].sum() == 250
    assert copy.var["highly_variable_b"].sum() == 0
    assert copy.var["chromosome"].count() == 270
    assert (copy.obs["is_treated"].sum(), copy.obs["age"].sum()) == (90, 270)
    assert list(copy.obs["site"].iloc[[0, -1]]) == ["x", "7"]
    assert list(copy.obsm["spatial"][[0, -1], 0]) == [1, 0]
    assert (np.nansum(copy.obsm["X_pca_a"]), np.nansum(copy.obsm["X_pca_b"][90:])) == (270, 360)
    assert copy.obsm["protein"]["CD4"].sum() == 90
    assert (copy.obsm["tags"]["0"].count(), copy.obsm["mask"]["1"].sum()) == (90, 90)
    assert np.nansum(copy.obsm["tiles"]) == 360
    assert copy.obsm["guides"][90:].sum() == 2
    assert np.isnan(copy.obsm["grid"][:90]).all()


@pytest.mark.parametrize("options", LABEL_OPTIONS)
def test_copy_has_same_result_keys_as_for_one_matrix(samples, options):
    first, second = samples
    second.obs_names = first.obs_names
    first.obsm["protein"] = pd.DataFrame({"CD4": 1}, first.obs_names)
    first.write_h5ad("a.h5ad")
    second.write_h5ad("b.h5ad")
    single, copy = (
        write_and_read_copy("a.h5ad", options),
        write_and_read_copy("a.h5ad b.h5ad", options),
    )
    assert (set(copy.obsm), set(copy.uns)) == (set(single.obsm), set(single.uns))
    assert set(single.obs) < set(copy.obs)
    assert copy.obs["celltaxa_label"].dtype == "category"
    classes = copy.uns["celltaxa"]["classes"]
    predictions = classes[copy.obsm["celltaxa_probabilities"].argmax(axis=1)]
    assert list(predictions) == list(copy.obs["celltaxa_best_guess"])
    means = copy.to_df().groupby(copy.obs["y_true"], observed=True).mean()
    for label in classes:
        assert means[copy.uns["celltaxa_markers"]["names"][label][0]].idxmax() == label


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
def test_copy_of_compressed_inputs_has_obsm_and_mixed_categories(samples):
    first, second = samples
    first.obsm["X_umap"], second.obsm["X_umap"] = np.ones((90, 2)), np.zeros((90, 2))
    first.obs["leiden"], second.obs["leiden"] = pd.Categorical([1] * 90), pd.Categorical(["1"] * 90)
    first.obs["sample"] = "donor1"
    first.write_h5ad("a.h5ad")
    Path("a.h5ad.gz").write_bytes(gzip.compress(Path("a.h5ad").read_bytes()))
    second.write_zarr("b.zarr")
    shutil.make_archive("b.zarr", "zip", ".", "b.zarr")
    copy = write_and_read_copy("a.h5ad.gz b.zarr.zip", "--markers markers.csv")
    assert list(copy.obsm["X_umap"][:, 0]) == [1] * 90 + [0] * 90
    assert list(copy.obs["leiden"]) == ["1"] * 180
    assert list(copy.obs["sample"]) == ["donor1"] * 90 + ["b"] * 90
    labels = load_sample("a.h5ad", labels="a.h5ad.gz", label_column="y_true").labels
    assert list(labels) == list(first.obs["y_true"])


def test_independent_samples_do_not_overlap_and_share_class_columns(samples):
    first, second = samples
    markers = pd.read_csv("markers.csv")
    second = second[:, ~second.var_names.isin(markers.query("label == 'type0'")["gene"])]
    first.write_h5ad("a.h5ad")
    second.copy().write_h5ad("b.h5ad")
    single = write_and_read_copy("b.h5ad", "--markers markers.csv")
    copy = write_and_read_copy("a.h5ad b.h5ad", "--markers markers.csv")
    assert list(copy.uns["celltaxa"]["classes"]) == ["type0", "type1", "type2"]
    expected = np.pad(single.obsm["celltaxa_probabilities"], ((0, 0), (1, 0)))
    np.testing.assert_array_equal(copy.obsm["celltaxa_probabilities"][90:], expected)
    assert copy.obsm["X_celltaxa"][:90, 0].max() < copy.obsm["X_celltaxa"][90:, 0].min()
    embedding = copy.obsm["celltaxa_embedding"]
    distances = np.linalg.norm(embedding - embedding[0], axis=1)
    assert distances[:90].max() < distances[90:].min()


@pytest.mark.parametrize(
    ("first_genes", "second_genes", "expected_indices"),
    [
        ("CD4 CD4 LYZ", "LYZ CD4 CD4 CD4", [2, 0, 1, 3]),
        ("CD4 LYZ", "ENSG00000090382 ENSG00000156738", [1, 2]),
        ("SEPTIN7 LYZ", "SEPT7 GNLY", [0, 2]),
        ("SEPTIN7 LYZ", "SEPT7 SEPTIN7", [2, 0]),
    ],
)
@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_gene_union_matches_synonyms_without_summing(first_genes, second_genes, expected_indices):
    matrices = [
        open_matrix(
            anndata.AnnData(np.ones((3, len(names))), var={"var_names": names}), ReadOptions()
        )
        for names in (first_genes.split(), second_genes.split())
    ]
    assert list(compute_gene_union(matrices)[1][1]) == expected_indices
