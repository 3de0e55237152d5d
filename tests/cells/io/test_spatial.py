"""Xenium, CosMx and MERSCOPE outputs, and the coordinates of AnnData."""

import gzip

import numpy as np
import pandas as pd
import pytest
from matrix_files import (
    COUNTS,
    assert_values_equal,
    make_anndata,
    read_counts,
    write_h5mu,
    write_tenx_h5,
    write_triplet,
)

from celltaxa.cells.io.contents import ReadOptions
from celltaxa.cells.io.formats import list_input_files
from celltaxa.cells.io.matrix import open_matrix
from celltaxa.errors import InputError

COORDINATES = np.random.default_rng(0).uniform(0, 1e5, (30, 2))
COSMX_KEYS = pd.DataFrame({"fov": np.repeat([1, 2], 15), "cell_ID": np.tile(range(1, 16), 2)})


def make_metadata(keys, coordinate_columns):
    """The rows are in the reverse order of the matrix's."""
    metadata = pd.DataFrame(keys).assign(area=range(30))
    metadata[coordinate_columns] = COORDINATES
    return metadata[::-1]


def assert_spatial_output(path, cell_names=COUNTS.index):
    assert_values_equal(read_counts(path), COUNTS.set_axis(cell_names))
    matrix = open_matrix(path, ReadOptions())
    np.testing.assert_allclose(matrix.coordinates, COORDINATES)
    assert matrix.cells["area"].tolist() == list(range(30))


@pytest.mark.parametrize("prefix", ["", "GSM1_lung_"])
@pytest.mark.parametrize("metadata_name", ["cells.csv.gz", "cells.parquet", "cells.parquet.gz"])
def test_xenium_output_is_read_with_coordinates(tmp_path, prefix, metadata_name):
    matrix_path = write_tenx_h5(
        tmp_path / f"{prefix}cell_feature_matrix.h5",
        {"matrix": COUNTS.assign(control=1)},
        ["Gene Expression"] * 150 + ["Negative Control Probe"],
    )
    mtx_path = write_triplet(tmp_path / f"{prefix}cell_feature_matrix")
    (tmp_path / f"{prefix}cells.zarr.zip").touch()
    metadata = make_metadata({"cell_id": COUNTS.index}, ["x_centroid", "y_centroid"])
    metadata_path = tmp_path / f"{prefix}{metadata_name}"
    if metadata_path.suffix == ".parquet":
        metadata.assign(cell_id=metadata["cell_id"].map(str.encode)).to_parquet(metadata_path)
    elif ".parquet" in metadata_path.suffixes:
        metadata_path.write_bytes(gzip.compress(metadata.to_parquet()))
    else:
        metadata.to_csv(metadata_path, index=False)
    assert list_input_files(tmp_path) == [matrix_path, metadata_path]
    for path in (tmp_path, matrix_path, mtx_path.parent):
        assert_spatial_output(path)


def write_cosmx_table(path, keys=COSMX_KEYS):
    table = pd.concat([keys, COUNTS.reset_index(drop=True).assign(NegPrb3=1)], axis=1)
    pd.concat([table[:1].assign(cell_ID=0), table]).to_csv(path, index=False)
    return path


def test_cosmx_directory_is_joined_by_fov_and_cell_id(tmp_path):
    matrix_path = write_cosmx_table(tmp_path / "Lung_exprMat_file.csv.gz")
    metadata = make_metadata(COSMX_KEYS, ["CenterX_global_px", "CenterY_global_px"])
    metadata.to_csv(tmp_path / "Lung_metadata_file.csv", index=False)
    metadata[:3].to_csv(tmp_path / "Skin_metadata_file.csv", index=False)
    assert list_input_files(tmp_path) == [matrix_path, tmp_path / "Lung_metadata_file.csv"]
    assert_spatial_output(tmp_path, [f"{cell}_{fov}" for fov, cell in COSMX_KEYS.values])


def test_cosmx_table_is_detected_by_its_header(tmp_path):
    names = [f"c_1_{fov}_{cell}" for fov, cell in COSMX_KEYS.values]
    path = write_cosmx_table(tmp_path / "counts.csv", COSMX_KEYS.assign(cell=names))
    assert_values_equal(read_counts(path), COUNTS.set_axis(names))


@pytest.mark.parametrize(
    ("first_id", "matrix_key", "metadata_key"),
    [(0, "", ""), (10**18, "cell", "EntityID"), (10**38, "cell", "")],
)
def test_merscope_directory_is_joined_by_exact_id(tmp_path, first_id, matrix_key, metadata_key):
    ids = [str(first_id + number) for number in range(30)]
    (directory := tmp_path / "region_0").mkdir()
    table = COUNTS.set_axis(ids).assign(**{"Blank-1": 1})
    table.to_csv(directory / "cell_by_gene.csv", index_label=matrix_key)
    metadata = make_metadata({metadata_key: ids}, ["center_x", "center_y"])
    metadata.to_csv(directory / "cell_metadata.csv", index=False)
    assert_spatial_output(tmp_path, ids)


def test_incomplete_metadata_keeps_every_cell(tmp_path):
    COUNTS.to_csv(tmp_path / "cell_by_gene.csv")
    assert open_matrix(tmp_path, ReadOptions()).coordinates is None
    metadata = make_metadata({"EntityID": COUNTS.index}, ["center_x", "center_y"])
    metadata[:20].to_csv(tmp_path / "cell_metadata.csv", index=False)
    matrix = open_matrix(tmp_path, ReadOptions())
    assert np.isnan(matrix.coordinates[:, 0]).tolist() == [True] * 10 + [False] * 20
    assert "10 cells have no row in cell_metadata.csv." in matrix.notes
    pd.concat([metadata, metadata]).to_csv(tmp_path / "cell_metadata.csv", index=False)
    with pytest.raises(InputError, match=r"cell_metadata\.csv: cells share a value of 'EntityID'"):
        open_matrix(tmp_path, ReadOptions())


def test_directory_with_several_regions_is_rejected(tmp_path):
    for region in ("region_0", "region_1"):
        (tmp_path / region).mkdir()
        COUNTS.to_csv(tmp_path / region / "cell_by_gene.csv")
    with pytest.raises(InputError, match=r"several matrices: 'region_0/cell_by_gene\.csv'"):
        read_counts(tmp_path)


@pytest.mark.parametrize("is_frame", [False, True])
def test_anndata_coordinates_follow_cell_selection(tmp_path, is_frame):
    adata = make_anndata()
    frame = pd.DataFrame(COORDINATES, COUNTS.index, ["x", "y"])
    adata.obsm["spatial"] = frame if is_frame else COORDINATES
    adata.write_h5ad(tmp_path / "cells.h5ad")
    write_h5mu(tmp_path / "cells.h5mu", {"rna": adata})
    for source in (adata, *tmp_path.iterdir()):
        matrix = (
            open_matrix(source, ReadOptions())
            .select_cells(np.arange(30) >= 10)
            .select_cells(np.arange(20) < 5)
        )
        np.testing.assert_array_equal(matrix.coordinates, COORDINATES[10:15])
        assert matrix.source_indices.tolist() == list(range(10, 15))


@pytest.mark.parametrize(
    ("name", "shape", "first_cell", "first_coordinates"),
    [
        ("Xenium_small", (6, 4), "1", (1898.8149, 2540.9631)),
        ("CosMx_small", (9, 8), "1_10", (25423.7778, 162475.6667)),
        ("MERSCOPE_small", (8, 9), "15589", (12512.6958, 10251.2253)),
    ],
)
def test_real_vendor_directories_are_read(shared_data, name, shape, first_cell, first_coordinates):
    matrix = open_matrix(shared_data / "formats" / name, ReadOptions())
    assert (matrix.values.shape, matrix.cells.index[0]) == (shape, first_cell)
    np.testing.assert_allclose(matrix.coordinates[0], first_coordinates)
