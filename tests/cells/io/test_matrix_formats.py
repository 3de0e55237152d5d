"""Every format and layout gives the same matrix, or an error that names the cause."""

import gzip
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anndata
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
from matrix_files import (
    COUNTS,
    assert_sample_equal,
    assert_values_equal,
    make_anndata,
    read_counts,
    write_h5mu,
    write_loom,
    write_tenx_h5,
    write_triplet,
)
from scipy import sparse

from celltaxa.cells.api import read
from celltaxa.cells.io import backed_arrays
from celltaxa.cells.io.formats import list_input_files
from celltaxa.cells.io.lazy_matrices import LazyCsr
from celltaxa.cells.loading import load_sample
from celltaxa.errors import InputError

OTHER_COUNTS = COUNTS[::-1] + 1


@pytest.mark.parametrize("cells_in_rows", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        "{}_matrix.mtx.gz {}_features.tsv.gz {}_barcodes.tsv.gz",
        "{}matrix.mtx {}genes.tsv {}barcodes.tsv",
        "{}_counts.mtx {}_genes.txt {}_cells.txt",
        "{}.mtx.gz {}.gene_names.csv.gz {}.cell_names.csv.gz",
        "GSE7_matrix_{}.mtx GSE7_genes_{}.tsv GSE7_barcodes_{}.tsv",
        "{}_Tcells_gene_count.mtx {}_Tcells_geneNames.txt {}_Tcells_cellNames.txt",
        "{}_filtered_feature_bc_matrix.mtx GSE7_features.tsv {}_filtered_barcodes.tsv",
        "{}.mtx {}.mtx_rows {}.mtx_cols",
        "{}_cells_x_genes.mtx {}_cells_x_genes.genes.txt {}_cells_x_genes.barcodes.txt",
    ],
)
def test_triplet_selects_name_files_of_its_sample(tmp_path, names, cells_in_rows):
    for other_sample in ("GSM1_s10", "GSM1_s1_b", "GSM2_s1"):
        write_triplet(tmp_path, names.replace("{}", other_sample).split(), OTHER_COUNTS)
    file_names = names.replace("{}", "GSM1_s1").split()
    matrix = write_triplet(tmp_path, file_names, cells_in_rows=cells_in_rows)
    for name in file_names:
        (tmp_path / f"._{name}").write_bytes(b"\0\5\x16\7")
    assert [path.name for path in list_input_files(matrix)] == file_names
    assert_sample_equal(load_sample(matrix))
    with pytest.raises(InputError, match="several matrices"):
        load_sample(tmp_path)


def test_triplet_uses_name_files_of_its_series(tmp_path):
    write_triplet(tmp_path, ("GSE1_counts.mtx", "GSE1_genes.txt", "GSE1_cells.txt"), OTHER_COUNTS)
    for matrix in ("GSE2_counts.mtx", "GSE2_tpm.mtx"):
        assert_sample_equal(
            load_sample(write_triplet(tmp_path, (matrix, "GSE2_genes.txt", "GSE2_cells.txt")))
        )


@pytest.mark.parametrize(
    ("gene_header", "gene_line", "cell_header", "cell_line"),
    [
        (None, "{name}", None, "{name}"),
        ("x", "{name}", '"x"', '"{name}"'),
        ('"","x"', '"{n}","{name}"', '"x"', '"{n}" "{name}"'),
        (",0", "{n},{name}", "barcode,cell_type", "{name},T"),
        ("gene_name\tgene_id", "{name}\tE{n}", "sample,barcode", "s1,{name}"),
        (None, "{name}\tGene Expression", "cell_type", "{name}\tT"),
    ],
)
def test_triplet_name_files_allow_headers_and_extra_columns(
    tmp_path, gene_header, gene_line, cell_header, cell_line
):
    genes, cells = (
        [*filter(None, [header]), *(line.format(n=n, name=name) for n, name in enumerate(names, 1))]
        for header, line, names in (
            (gene_header, gene_line, COUNTS.columns),
            (cell_header, cell_line, COUNTS.index),
        )
    )
    write_triplet(tmp_path / "outs/hg19", genes=genes, cells=cells)
    assert_sample_equal(load_sample(tmp_path))


def test_triplet_infers_orientation_of_rows_and_cols_files(tmp_path):
    names = ("quants_mat.mtx", "quants_mat_cols.txt", "quants_mat_rows.txt")
    assert_sample_equal(
        load_sample(write_triplet(tmp_path, names, cells_in_rows=True, genes=list(COUNTS)))
    )


def test_triplet_rejects_missing_or_mismatched_name_file(tmp_path):
    write_triplet(
        tmp_path, ("a.mtx", "a_genes.tsv", "a_barcodes.tsv"), cells=["A" * 16, *COUNTS.index]
    )
    with pytest.raises(InputError, match=r"a_barcodes\.tsv lists 31 cells"):
        load_sample(tmp_path / "a.mtx")
    shutil.copy(tmp_path / "a.mtx", tmp_path / "b.mtx")
    with pytest.raises(InputError, match="found no list"):
        load_sample(tmp_path / "b.mtx")


def test_tenx_joins_genomes_by_barcode(tmp_path):
    genomes = {"hg19": COUNTS.iloc[:20, :100], "mm10": COUNTS.iloc[:9:-1, 100:]}
    expected = pd.concat(genomes.values(), axis=1).fillna(0)
    assert_sample_equal(load_sample(write_tenx_h5(tmp_path / "cells.h5", genomes)), expected)


def write_backed_sources(directory):
    for name, matrix_type in {
        "csr": sparse.csr_matrix,
        "csc": sparse.csc_matrix,
        "dense": np.array,
    }.items():
        for compression in (None, "gzip", "lzf"):
            make_anndata(matrix_type=matrix_type).write_h5ad(
                path := directory / f"{name}_{compression}.h5ad", compression=compression
            )
            yield path
    make_anndata().write_zarr(directory / "cells.zarr")
    yield directory / "cells.zarr"
    yield shutil.make_archive(directory / "cells.zarr", "zip", directory / "cells.zarr")
    settings = {"zarr_write_format": 3} if hasattr(anndata.settings, "zarr_write_format") else {}
    with anndata.settings.override(**settings):  # Later releases write only version 3.
        make_anndata(matrix_type=np.array).write_zarr(directory / "version3.zarr")
    yield directory / "version3.zarr"
    yield write_loom(directory / "cells.loom")
    with_antibodies = COUNTS.assign(CD3=900)
    feature_types = ["Gene Expression"] * 150 + ["Antibody Capture"]
    yield write_tenx_h5(directory / "cells.h5", {"matrix": with_antibodies}, feature_types)
    (directory / "cells.h5.gz").write_bytes(gzip.compress((directory / "cells.h5").read_bytes()))
    yield directory / "cells.h5.gz"
    yield anndata.read_h5ad(directory / "csr_None.h5ad", backed="r")


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("on_disk", [False, True])
def test_backed_formats_return_row_slices_concurrently(tmp_path, monkeypatch, on_disk):
    if on_disk:
        monkeypatch.setattr(backed_arrays, "_MAX_EAGER_ENTRIES", 0)
        monkeypatch.setattr(backed_arrays, "_DENSE_BLOCK_ENTRY_RANGE", (600, 2000))
        monkeypatch.setattr(backed_arrays, "_TRANSPOSE_BLOCK_ENTRIES", 1000)
    bounds = np.sort(np.random.default_rng(0).integers(35, size=(12, 2)))
    row_slices = [slice(start, stop) for start, stop in bounds]
    for source in write_backed_sources(tmp_path):
        sample = load_sample(source)
        assert_sample_equal(sample)
        with ThreadPoolExecutor(3) as pool:
            for row_slice, block in zip(
                row_slices, pool.map(sample.read_block, row_slices), strict=True
            ):
                assert (block.format, block.dtype) == ("csr", np.float32)
                np.testing.assert_array_equal(block.toarray(), COUNTS[row_slice])


def test_load_sample_reads_only_sampled_rows(tmp_path, monkeypatch):
    counts = pd.DataFrame(np.ones((30_000, 150)), columns=COUNTS.columns).rename(index=str)
    make_anndata(counts).write_h5ad(tmp_path / "cells.h5ad")
    row_counts, read_block = [], LazyCsr.__getitem__

    def record_read(self, row_slice):
        row_counts.append(row_slice.stop - row_slice.start)
        return read_block(self, row_slice)

    monkeypatch.setattr(LazyCsr, "__getitem__", record_read)
    assert len(load_sample(tmp_path / "cells.h5ad").cells) == 30_000
    assert 0 < sum(row_counts) < 5000


def test_open_sparse_supports_64_bit_indptr(tmp_path):
    """HDF5 allocates no storage for unwritten chunks."""
    entry_count = 2**31 + 5
    with h5py.File(tmp_path / "cells.h5", "w") as file:
        for name, last_values in {"data": [7, 8], "indices": [0, 2]}.items():
            file.create_dataset(name, (entry_count,), "i4", chunks=(1024,), compression="gzip")[
                -2:
            ] = last_values
        file["indptr"] = [0, entry_count - 2, entry_count]
        assert backed_arrays.open_sparse(file, (2, 3))[1:2].toarray().tolist() == [[7, 0, 8]]


def test_mudata_reads_rna_with_global_obs(tmp_path):
    obs = pd.DataFrame({"first_base": OTHER_COUNTS.index.str[0]}, OTHER_COUNTS.index)
    write_h5mu(
        tmp_path / "cells.h5mu", {"prot": make_anndata(OTHER_COUNTS), "rna": make_anndata()}, obs
    )
    sample = load_sample(tmp_path / "cells.h5mu", labels="first_base")
    assert_sample_equal(sample)
    assert list(sample.labels) == list(COUNTS.index.str[0])
    with h5py.File(tmp_path / "cells.h5mu", "r+") as file:
        file["mod"].move("rna", "one"), file["mod"].move("prot", "two")
    with pytest.raises(InputError, match=r"which of 'one', 'two'.*--layer"):
        read(tmp_path / "cells.h5mu")


def test_obs_columns_match_anndata_reader(tmp_path):
    columns = {
        "ordered": pd.Categorical(["b", None, "a"], ["b", "a"], ordered=True),
        "numbers": pd.Categorical([2, 1, 2]),
        "integer": pd.array([1, None, 3], "Int32"),
        "flag": pd.array([True, None, False], "boolean"),
        "string": pd.array(["β", None, "x"], "string"),
        "text": ["é", "", "y"],
    }
    adata = make_anndata(COUNTS[:3], obs=columns)
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "cells.h5ad")
    # pandas 3 has two string dtypes, which differ only in their missing value.
    actual, expected = (
        reader(tmp_path / "cells.h5ad").obs.astype({"text": object})
        for reader in (read, anndata.read_h5ad)
    )
    pd.testing.assert_frame_equal(actual, expected, check_index_type=False, check_column_type=False)


def test_gene_ids_are_kept_as_other_name(tmp_path):
    ids = list("ID" + COUNTS.columns)
    COUNTS.T.assign(gene_id=ids).to_csv(tmp_path / "cells.csv")
    for source in (
        write_triplet(tmp_path / "tenx"),
        write_tenx_h5(tmp_path / "cells.h5", {"hg19": COUNTS}),
        write_loom(tmp_path / "cells.loom"),
        make_anndata(var={"feature_name": [""] * 150, "gene_ids": ids}),
        tmp_path / "cells.csv",
    ):
        assert load_sample(source).genes["other_name"].tolist() == ids
    assert "other_name" not in load_sample(make_anndata(var={"feature_name": [""] * 150})).genes


def test_damaged_file_error_names_path_and_cause(tmp_path):
    make_anndata().write_h5ad(path := tmp_path / "cells.h5ad")
    valid_bytes = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file["X/indices"][5] = 150
    with pytest.raises(InputError, match=r"cells\.h5ad: damaged: an index is out of range"):
        read(path)
    for name, content, cause in [
        ("half.h5ad", valid_bytes[:3000], "truncated"),
        ("empty.loom", b"", "truncated"),
        ("page.rds", b"<html>", "web page"),
        ("half.rds", gzip.compress(b"X\n\0\0\0\2" + bytes(9)), "truncated"),
        ("all.zip", b"PK\3\4", "archive"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read(tmp_path / name)


def test_triplet_rejects_oversized_shape_from_header(tmp_path):
    header = "%%MatrixMarket matrix coordinate integer general\n30000 900000000 5\n"
    write_triplet(tmp_path, ("matrix.mtx", "genes.tsv", "barcodes.tsv")).write_text(header)
    with pytest.raises(InputError, match="exceed the limit"):
        read(tmp_path)


def test_loom_compound_attributes_become_writable_columns(tmp_path):
    numbers = np.arange(30.0)
    with h5py.File(path := write_loom(tmp_path / "cells.loom"), "r+") as file:
        file["col_attrs/RegulonsAUC"] = np.rec.fromarrays(
            [numbers, -numbers], names=["PAX6(+)", "A/B(+)"]
        )
        file["col_attrs/Clusterings"] = np.rec.fromarrays([numbers.astype("S")], names=["0"])
        file["row_attrs/Regulons"] = np.rec.fromarrays([np.ones(150, int)], names=["PAX6(+)"])
    read(path).write_h5ad(tmp_path / "copy.h5ad")
    copy = anndata.read_h5ad(tmp_path / "copy.h5ad")
    assert copy.obs["RegulonsAUC.PAX6(+)"].tolist() == numbers.tolist()
    assert copy.obs["Clusterings.0"].iloc[2] == "2.0"
    assert copy.var["Regulons.PAX6(+)"].sum() == 150


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("store", ["cells.zarr", "results/final"])
def test_zarr_zip_finds_store_below_top_directory(tmp_path, store):
    make_anndata().write_zarr(tmp_path / "source" / store)
    path = shutil.make_archive(tmp_path / "download", "zip", tmp_path / "source")
    assert_values_equal(read_counts(path), COUNTS)
    shutil.copytree(tmp_path / "source" / store, tmp_path / "source/second.zarr")
    with pytest.raises(InputError, match=r"several zarr stores: .*second\.zarr"):
        read_counts(shutil.make_archive(tmp_path / "both", "zip", tmp_path / "source"))


@pytest.mark.slow
def test_hdf5_plugin_is_imported_only_for_plugin_filters(tmp_path):
    """A subprocess is needed, because importing hdf5plugin here has registered the filters."""
    make_anndata().write_h5ad(tmp_path / "gzip.h5ad", compression="gzip")
    for name in ("Zstd", "Blosc", "LZ4"):
        make_anndata().write_h5ad(tmp_path / f"{name}.h5ad")
        with h5py.File(tmp_path / f"{name}.h5ad", "r+") as file:
            data = file.pop("X/data")[:]
            file.create_dataset("X/data", data=data, **getattr(hdf5plugin, name)())
    script = """
import sys
from celltaxa.cells.io.contents import ReadOptions
from celltaxa.cells.io.matrix import open_matrix
for name in ("gzip", "Zstd", "Blosc", "LZ4"):
    total = open_matrix(f"{sys.argv[1]}/{name}.h5ad", ReadOptions()).values[0:30].sum()
    print(int(total), "hdf5plugin" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    total = COUNTS.sum().sum()
    assert output.splitlines() == [f"{total} False"] + [f"{total} True"] * 3


def test_single_cell_is_read_from_each_format(tmp_path):
    counts = COUNTS[:1]
    make_anndata(counts).write_h5ad(tmp_path / "cell.h5ad")
    counts.to_csv(tmp_path / "row.csv")
    counts.T.to_csv(tmp_path / "column.csv")
    write_triplet(tmp_path / "tenx", counts=counts)
    write_tenx_h5(tmp_path / "cell.h5", {"hg19": counts})
    write_loom(tmp_path / "cell.loom", counts)
    for path in tmp_path.iterdir():
        assert_values_equal(read_counts(path), counts)


def test_directory_with_only_cell_ranger_h5_is_read(tmp_path):
    path = write_tenx_h5(tmp_path / "filtered_feature_bc_matrix.h5", {"hg19": COUNTS})
    assert list_input_files(tmp_path) == [path]
    assert_values_equal(read_counts(tmp_path), COUNTS)


def test_table_prefers_name_column_to_leading_column_of_distinct_counts(tmp_path):
    counts = COUNTS.assign(GENE0=np.random.default_rng(0).permutation(30) + 1000)
    table = counts.reset_index(drop=True)
    table.insert(70, "cell", counts.index)
    table.to_csv(tmp_path / "cells.csv", index=False)
    assert_values_equal(read_counts(tmp_path / "cells.csv"), counts)


def test_table_rejects_empty_name_column(tmp_path):
    COUNTS.T.set_axis([""] * 150).to_csv(tmp_path / "cells.csv", index_label="gene")
    with pytest.raises(InputError, match="no column names the rows"):
        read_counts(tmp_path / "cells.csv")


def test_table_orientation_is_inferred_from_lowercase_barcodes(tmp_path):
    counts = COUNTS.rename(index=str.lower)
    counts.T.to_csv(tmp_path / "cells.csv")
    assert_values_equal(read_counts(tmp_path / "cells.csv"), counts)
