"""Counts, names and metadata of files that R and other programs wrote."""

import bz2
import gzip
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matrix_files import assert_sample_equal, assert_values_equal, read_counts
from xopen import xopen

from celltaxa.cells.api import read
from celltaxa.cells.io import r_values
from celltaxa.cells.loading import load_sample
from celltaxa.cells.reference_loading import load_reference
from celltaxa.errors import InputError

R_DIRECTORY = Path(__file__).with_name("r_objects")
COUNTS = pd.DataFrame(
    np.outer(range(1, 9), range(1, 13)) % 7,
    [f"c{number}" for number in range(1, 9)],
    [f"G{number}" for number in range(1, 13)],
)
LABELS = ["T", "β", None, "T", "β", "T", "T", "naïve"]


@pytest.mark.parametrize("name", ["sparse", "triplets", "dense", "frame", "read10x"])
def test_r_matrix_defaults_to_genes_in_rows(name):
    assert_sample_equal(load_sample(R_DIRECTORY / f"{name}.rds"), COUNTS)
    assert_sample_equal(load_sample(R_DIRECTORY / f"{name}.rds", labels={"G2": "T"}), COUNTS.T)


@pytest.mark.parametrize(
    "name", ["seurat.rds", "workspace.rda", "split_layers.rds", "experiment.rds"]
)
def test_r_object_returns_rna_counts_and_metadata(name):
    sample = load_sample(R_DIRECTORY / name, labels="cell_type", clusters="text")
    assert_sample_equal(sample, COUNTS)
    assert list(sample.labels) == list(sample.clusters) == LABELS
    np.testing.assert_array_equal(read(R_DIRECTORY / name).obs["whole"], [np.nan, *range(2, 9)])


def test_seurat_object_provides_identities_and_reference():
    assert list(load_sample(R_DIRECTORY / "seurat.rds", labels="ident").labels) == ["a", "b"] * 4
    assert load_reference(R_DIRECTORY / "seurat.rds").classes == ["T", "naïve", "β"]


def test_long_vector_parsing_preserves_counts(monkeypatch):
    monkeypatch.setattr(r_values, "_MIN_FLOAT32_LENGTH", 20)
    assert_sample_equal(load_sample(R_DIRECTORY / "seurat.rds"), COUNTS)


@pytest.mark.parametrize("suffix", ["gz", "xz", "bz2", "zst"])
@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bz2.compress])
def test_rds_compressed_twice_is_read(tmp_path, compress, suffix):
    with xopen(path := tmp_path / f"GSM1.rds.{suffix}", "wb", threads=0) as file:
        file.write(compress((R_DIRECTORY / "sparse.rds").read_bytes()))
    assert_values_equal(read_counts(path), COUNTS)


@pytest.mark.parametrize(
    ("name", "layer", "expected"),
    [
        ("seurat.rds", "data", np.log1p(COUNTS)),
        ("seurat.rds", "RNA/data", np.log1p(COUNTS)),
        ("seurat.rds", "rna", COUNTS),
        ("seurat.rds", "ADT", COUNTS.iloc[:, :2] * 100),
        ("workspace.rda", "seurat/ADT/counts", COUNTS.iloc[:, :2] * 100),
        ("workspace.rda", "data", np.log1p(COUNTS)),
        ("workspace.rda", "dense", COUNTS),
        ("read10x.rds", "Antibody Capture", COUNTS.iloc[:, :2]),
        ("split_layers.rds", "counts", COUNTS),
        ("experiment.rds", "logcounts", np.log1p(COUNTS)),
    ],
)
def test_layer_selects_r_object_assay_and_layer(name, layer, expected):
    assert_values_equal(read_counts(R_DIRECTORY / name, layer), expected)


def test_unknown_seurat_layer_error_lists_layers_and_assays():
    with pytest.raises(InputError, match=r"no layer 'SCT'.*--layer.*'counts', 'data', 'ADT'"):
        read_counts(R_DIRECTORY / "seurat.rds", "SCT")


@pytest.mark.parametrize(
    "name",
    ["seurat_v4_pbmc_small.rds", "seurat_v5_pbmc_small.rds", "seuratdisk_pbmc_small.h5seurat"],
)
def test_layer_selects_seurat_data_and_scale_data(shared_data, name):
    path = shared_data / "formats" / name
    assert read_counts(path, "data").sum().sum() == pytest.approx(20_440.2447, rel=1e-5)
    scaled = read_counts(path, "RNA/scale.data")
    assert scaled.shape == (80, 20)
    assert np.corrcoef(scaled["PPBP"], read_counts(path, "data")["PPBP"])[0, 1] > 0.99


def test_unsupported_object_and_truncated_file_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"holds 'data\.frame', and no Seurat object"):
        read(R_DIRECTORY / "table.rds")
    for name in ("sparse.rds", "seurat.rds", "triplets.rds", "workspace.rda"):
        content = (R_DIRECTORY / name).read_bytes()
        for fraction in (0.3, 0.6, 0.9):
            (tmp_path / name).write_bytes(content[: int(fraction * len(content))])
            with pytest.raises(InputError, match="truncated"):
                read(tmp_path / name)


@pytest.mark.parametrize(
    "name",
    [
        *(f"seurat_v{version}_pbmc_small.rda" for version in "234"),
        *(f"seurat_v{version}_pbmc_small.rds" for version in "45"),
        *("seurat_v5_split_layers.rds", "sce_pbmc_small.rda", "dgCMatrix_pbmc_small.rds"),
        *(f"seuratdisk_pbmc_small.{suffix}" for suffix in ("h5seurat", "loom", "h5ad")),
    ],
)
def test_pbmc_small_is_equal_in_every_format(shared_data, name):
    adata = read(shared_data / "formats" / name)
    counts = read(shared_data / "formats/dgCMatrix_pbmc_small.rds").to_df()
    assert (counts.sum().sum(), counts["MS4A1"].sum(), counts.iloc[0].sum()) == (19_633, 31, 70)
    if name.endswith("h5ad"):
        counts = np.log1p(counts.div(counts.sum(axis=1), axis=0) * 1e4)
    pd.testing.assert_frame_equal(adata.to_df(), counts, check_names=False)
    if "v2" not in name and "dgC" not in name:
        assert adata.obs["groups"].value_counts().to_dict() == {"g1": 44, "g2": 36}
        assert name.endswith("loom") or set(adata.obs["letter.idents"]) == {"A", "B"}


@pytest.mark.parametrize(
    ("name", "shape", "total", "column"),
    [
        ("sce_simple.rds", (100, 100), 934_012, "Primary.Type"),
        ("L1_DRG_20_example.loom", (20, 20), 1039, "Subclass"),
        ("citeseq_demo.h5mu", (500, 2000), 493_872, "rna_annotations"),
        ("cellxgene_with_labels.h5ad", (320, 143), 171_497, "cell_type"),
        ("cellxgene_example_valid.h5ad", (2, 7), 49, "donor_id"),
        ("cellranger_multiple_genomes.h5", (12, 686), 25, None),
    ],
)
def test_real_files_have_expected_shape_and_total(shared_data, name, shape, total, column):
    adata = read(shared_data / "formats" / name)
    assert (adata.shape, adata.X.sum()) == (shape, total)
    assert column is None or isinstance(adata.obs[column].dropna().iloc[0], str)
