"""Barcodes are removed as empty droplets only from a matrix that is certainly unfiltered."""

import numpy as np
import pandas as pd
import pytest
from matrix_files import make_anndata, write_tenx_h5, write_triplet

from celltaxa.cells.io.contents import ReadOptions
from celltaxa.cells.io.matrix import open_matrix

GENE_COUNT = 1000


def simulate_counts(*groups):
    """Each group is (barcode_count, library_size)."""
    barcode_counts, library_sizes = zip(*groups, strict=True)
    means = np.repeat(library_sizes, barcode_counts)[:, None] / GENE_COUNT
    counts = np.random.default_rng(0).poisson(means, (len(means), GENE_COUNT))
    return pd.DataFrame(counts).rename(index="cell{}".format, columns="GENE{}".format)


def count_kept(source):
    matrix = open_matrix(source, ReadOptions())
    return (~matrix.find_empty_droplets(np.zeros(len(matrix.cells), bool))).sum()


@pytest.mark.parametrize("low_group", [(50, 130), (50, 15), (300, 60), (40, 2), (1000, 70)])
def test_cells_with_small_libraries_are_kept(low_group):
    assert count_kept(make_anndata(simulate_counts((100, 2000), low_group))) == 100 + low_group[0]


@pytest.mark.parametrize(
    "empty_groups", [[(150, 2)], [(1500, 30)], [(1000, 0), (1000, 1), (600, 70)]]
)
def test_empty_droplets_of_raw_matrix_are_removed(empty_groups):
    assert count_kept(make_anndata(simulate_counts((100, 2000), *empty_groups))) == 100


def test_small_cell_type_of_raw_matrix_is_kept():
    assert count_kept(make_anndata(simulate_counts((100, 2000), (50, 120), (1500, 2)))) == 150


def test_small_panel_in_outer_join_is_kept():
    counts = simulate_counts((1050, 2000))
    counts.iloc[50:, 30:] = 0
    assert count_kept(make_anndata(counts)) == 1050


def test_imaging_data_keeps_every_cell():
    counts = simulate_counts((50, 2000), (150, 2))
    assert count_kept(make_anndata(counts, obsm={"spatial": np.zeros((200, 2))})) == 200
    assert count_kept(make_anndata(counts.assign(NegPrb1=0))) == 200


@pytest.mark.parametrize(
    ("name", "library_size", "expected"),
    [
        ("filtered_feature_bc_matrix.h5", 2, 200),
        ("filtered_gene_bc_matrices/hg19", 2, 200),
        ("raw_feature_bc_matrix.h5", 60, 50),
        ("filtered/raw_feature_bc_matrix", 60, 50),
        ("Solo.out/Gene/raw", 60, 50),
        ("DGE_unfiltered", 60, 50),
        ("data/raw", 60, 200),
        ("raw_counts.h5", 60, 200),
    ],
)
def test_output_name_states_whether_matrix_is_filtered(tmp_path, name, library_size, expected):
    counts, path = simulate_counts((50, 2000), (150, library_size)), tmp_path / name
    if name.endswith(".h5"):
        write_tenx_h5(path, {"hg19": counts})
    else:
        write_triplet(path, counts=counts)
    assert count_kept(path) == expected
