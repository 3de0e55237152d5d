"""A small matrix of simulated counts, and writers for the formats of other programs."""

import gzip
import io

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem
from scipy import sparse
from scipy.io import mmwrite

from celltaxa.cells.io.contents import ReadOptions
from celltaxa.cells.io.lazy_matrices import load_into_memory
from celltaxa.cells.io.matrix import open_matrix

_rng = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    _rng.poisson(2, (30, 150)),
    ["".join(letters) + "-1" for letters in _rng.choice(list("ACGT"), (30, 16))],
    [f"GENE{number}" for number in range(150)],
)
TENX_NAMES = ("matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz")


def make_anndata(counts=COUNTS, matrix_type=sparse.csr_matrix, **elements):
    adata = AnnData(matrix_type(counts.to_numpy(np.float32)), **elements)
    adata.obs_names, adata.var_names = counts.index, counts.columns
    return adata


def convert_to_frame(sample):
    return pd.DataFrame(sample.read_block(slice(None)).toarray(), sample.cells, sample.genes.index)


def assert_sample_equal(sample, expected=COUNTS):
    assert_values_equal(convert_to_frame(sample), expected)


def assert_values_equal(actual, expected):
    """Compare two frames' values, index and columns, ignoring their dtypes."""
    skipped_checks = ("check_dtype", "check_names", "check_index_type", "check_column_type")
    pd.testing.assert_frame_equal(actual, expected, **dict.fromkeys(skipped_checks, False))


def write_triplet(
    directory, names=TENX_NAMES, counts=COUNTS, cells_in_rows=False, genes=None, cells=None
):
    """`genes` and `cells` replace the lines of the two name files."""
    matrix = io.BytesIO()
    mmwrite(matrix, sparse.coo_matrix((counts if cells_in_rows else counts.T).to_numpy()))
    genes = genes or [f"ID{gene}\t{gene}\tGene Expression" for gene in counts]
    name_files = ("\n".join(lines).encode() + b"\n" for lines in (genes, cells or counts.index))
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in zip(names, (matrix.getvalue(), *name_files), strict=True):
        (directory / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return directory / names[0]


def write_tenx_h5(path, genomes, feature_types=None):
    """With `feature_types`, write the layout of Cell Ranger 3 and later."""
    with h5py.File(path, "w") as file:
        for genome, counts in genomes.items():
            group, matrix = file.create_group(genome), sparse.csr_matrix(counts.to_numpy())
            filters = {"chunks": (16,), "compression": "gzip", "shuffle": True}
            for name in ("data", "indices", "indptr"):
                vector = getattr(matrix, name).astype(np.int64)
                group.create_dataset(name, data=vector, maxshape=(None,), **filters)
            group["shape"], group["barcodes"] = counts.shape[::-1], np.array(counts.index, "S")
            names, ids = (np.array(prefix + counts.columns, "S") for prefix in ("", "ID"))
            if feature_types:
                group["features/name"], group["features/id"] = names, ids
                group["features/feature_type"] = np.array(feature_types, "S")
            else:
                group["gene_names"], group["genes"] = names, ids
    return path


def write_loom(path, counts=COUNTS):
    with h5py.File(path, "w") as file:
        file["matrix"] = np.log1p(counts.T)
        file.create_dataset(
            "layers/counts", data=counts.T, chunks=(8, 8), maxshape=(None, None), compression="gzip"
        )
        file["col_attrs/CellID"] = np.array(counts.index, "S")
        file["col_attrs/tSNE"] = np.zeros((len(counts), 2))
        file["row_attrs/Gene"] = np.array(counts.columns, "S")
        file["row_attrs/Accession"] = np.array("ID" + counts.columns, "S")
    return path


def write_h5mu(path, modalities, obs=None):
    """`modalities` maps each name to an AnnData."""
    with h5py.File(path, "w") as file:
        write_elem(file, "mod", modalities)
        write_elem(file, "obs", COUNTS[[]] if obs is None else obs)
    return path


def read_counts(source, layer=None):
    """Open `source` and return its expression as a dense frame."""
    matrix = open_matrix(source, ReadOptions(layer=layer))
    return pd.DataFrame(
        load_into_memory(matrix.values).toarray(), matrix.cells.index, matrix.genes.index
    )
