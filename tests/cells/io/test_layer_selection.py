"""Selection of a layer, assay or modality, by default and with `layer`."""

import numpy as np
import pytest
from matrix_files import (
    COUNTS,
    assert_values_equal,
    make_anndata,
    read_counts,
    write_h5mu,
    write_loom,
    write_triplet,
)

from celltaxa.errors import InputError

LOGS = np.log1p(COUNTS)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (None, COUNTS),
        ("X", LOGS),
        ("Counts", COUNTS),
        ("unspliced", COUNTS // 2),
        ("layers/unspliced", COUNTS // 2),
        ("raw", COUNTS + 1),
        ("raw.X", COUNTS + 1),
    ],
)
def test_layer_selects_anndata_matrix(tmp_path, layer, expected):
    adata = make_anndata(LOGS, layers={"counts": COUNTS.values, "unspliced": COUNTS.values // 2})
    adata.raw = make_anndata(COUNTS + 1)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    for source in (adata, tmp_path / "cells.h5ad"):
        assert_values_equal(read_counts(source, layer), expected)


def test_layer_named_raw_is_distinct_from_raw_attribute():
    adata = make_anndata(LOGS, layers={"raw": COUNTS.values})
    adata.raw = make_anndata(LOGS * 2)
    assert_values_equal(read_counts(adata, "raw"), COUNTS)
    assert_values_equal(read_counts(adata, "raw.X"), LOGS * 2)


@pytest.mark.parametrize(("layer", "expected"), [("X", LOGS), ("matrix", LOGS), ("counts", COUNTS)])
def test_layer_selects_loom_matrix(tmp_path, layer, expected):
    assert_values_equal(read_counts(write_loom(tmp_path / "cells.loom"), layer), expected)


def test_unknown_layer_error_lists_available_names(tmp_path):
    COUNTS.to_csv(tmp_path / "cells.csv")
    for source, names in (
        (make_anndata(layers={"logs": LOGS.values}), "'logs', 'X'"),
        (write_loom(tmp_path / "cells.loom"), "'X', 'counts'"),
        (
            write_h5mu(tmp_path / "a.h5mu", {"rna": make_anndata(), "adt": make_anndata()}),
            "'X', 'adt'",
        ),
        (write_triplet(tmp_path / "tenx"), "'X'"),
        (tmp_path / "cells.csv", "'X'"),
    ):
        with pytest.raises(InputError, match=f"no layer 'spliced'.*--layer.*: {names}"):
            read_counts(source, "spliced")


def test_layer_selects_modality_and_its_layer(tmp_path):
    first = make_anndata(layers={"logs": LOGS.values})
    path = write_h5mu(tmp_path / "cells.h5mu", {"first": first, "second": make_anndata(COUNTS + 1)})
    assert_values_equal(read_counts(path, "second"), COUNTS + 1)
    assert_values_equal(read_counts(path, "first/logs"), LOGS)


@pytest.mark.parametrize(
    ("rna_name", "other_name"),
    [
        ("gene", "grna"),
        ("transcripts", "sgRNA"),
        ("counts", "guide_rna"),
        ("transcripts", "barcode_rna"),
        ("expression", "gdo"),
        ("scRNA", "external"),
        ("Xenium", "BlankCodeword"),
        ("Nanostring", "negprobes"),
        ("rna", "rna_velocity"),
        ("main", "gene_activity"),
    ],
)
def test_default_modality_is_gene_expression(tmp_path, rna_name, other_name):
    modalities = {rna_name: make_anndata(), other_name: make_anndata(COUNTS + 1)}
    assert_values_equal(read_counts(write_h5mu(tmp_path / "cells.h5mu", modalities)), COUNTS)


@pytest.mark.parametrize("names", [("adt", "grna"), ("rna_day1", "rna_day2")])
def test_ambiguous_modality_error_names_layer_option(tmp_path, names):
    path = write_h5mu(tmp_path / "cells.h5mu", dict.fromkeys(names, make_anndata()))
    with pytest.raises(InputError, match=f"{names[1]}.*modality.*--layer"):
        read_counts(path)
