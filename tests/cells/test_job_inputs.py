"""Reading one row of a sample sheet, whose file may be a merged object."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from celltaxa.cells.job_inputs import find_sibling_names, read_study_sample
from celltaxa.cells.job_markers import read_configured_markers
from celltaxa.cells.sample_selection import SampleSelector
from celltaxa.errors import InputError

FIRST_HALF, ALL_CELLS = [True, True, False, False], [True] * 4
HALVES, ALTERNATING = ["a", "a", "b", "b"], ["a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("selector", "obs", "expected"),
    [
        (SampleSelector("a", ["b"]), {"origin": HALVES}, FIRST_HALF),
        (SampleSelector("a", ["b"]), {"genotype": HALVES}, FIRST_HALF),
        (SampleSelector("a", ["b"]), {"donor": HALVES, "batch": HALVES}, FIRST_HALF),
        (SampleSelector("a", ["b"]), {"donor": ALTERNATING, "sample_id": HALVES}, FIRST_HALF),
        (SampleSelector("a", ["b"]), {"orig.ident": ["project"] * 4, "hto": HALVES}, FIRST_HALF),
        (SampleSelector("1", ["2"]), {"batch": [1.0, 1.0, 2.0, np.nan]}, FIRST_HALF),
        (SampleSelector("a"), {"orig.ident": HALVES}, FIRST_HALF),
        (SampleSelector("A"), {"donor": HALVES}, FIRST_HALF),
        (SampleSelector("a"), {"sample": ["a", "a", "A", "A"]}, FIRST_HALF),
        (SampleSelector("a", column="x"), {"sample": ALTERNATING, "x": HALVES}, FIRST_HALF),
        (SampleSelector("a", ["b"], column=False), {"sample": HALVES}, ALL_CELLS),
        (SampleSelector("a", column="x"), {"sample": HALVES}, ALL_CELLS),
        (SampleSelector("a"), {"cell_type": HALVES}, ALL_CELLS),
        (SampleSelector("a"), {"condition": ["a"] * 4}, ALL_CELLS),
        (SampleSelector("1"), {"seurat_clusters": list("0123"), "n": range(4)}, ALL_CELLS),
        (SampleSelector("pool"), {"sample": HALVES}, ALL_CELLS),
    ],
)
def test_selector_returns_cells_of_sample(selector, obs, expected):
    assert selector.select_cells(pd.DataFrame(obs)).tolist() == expected


@pytest.mark.parametrize(
    ("selector", "obs", "message"),
    [
        (SampleSelector("c", ["a"]), {"sample": HALVES}, "'c' is not in the column 'sample'"),
        (SampleSelector("c", column="x"), {"x": HALVES}, "'c' is not in the column 'x'"),
        (SampleSelector("1", ["2"]), {"leiden": list("1122")}, "also names this file for '2'"),
        (SampleSelector("a", ["b"]), {"x": HALVES, "y": ALTERNATING}, "'x', 'y' assign different"),
        (SampleSelector("a"), {"origin": HALVES}, "2 of 4 cells have origin='a'"),
        (SampleSelector("1"), {"batch": [0, 0, 1, 1]}, "2 of 4 cells have batch='1'"),
    ],
)
def test_selector_rejects_ambiguous_or_absent_name(selector, obs, message):
    with pytest.raises(InputError, match=f"{message}.*`sample_column`"):
        selector.select_cells(pd.DataFrame(obs))


def test_sibling_names_compare_resolved_paths():
    paths = {"a": "x.h5ad", "b": "./x.h5ad", "c": "y.h5ad"}
    rows = [{"name": name, "path": path} for name, path in paths.items()]
    assert [find_sibling_names(row, rows) for row in rows] == [["b"], ["a"], []]


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_read_study_sample_selects_layer_and_allows_shared_barcodes(tmp_path):
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(3, (4, 120)), dtype=np.float32)
    obs = pd.DataFrame({"sample": HALVES}, index=["AAAC", "AAAG"] * 2)
    var = pd.DataFrame(index=[f"GENE{index}" for index in range(120)])
    AnnData(counts, obs, var, layers={"doubled": 2 * counts}).write_h5ad(tmp_path / "merged.h5ad")
    row = {"name": "b", "path": str(tmp_path / "merged.h5ad")}
    sample = read_study_sample(row, ["a"], {"layer": "doubled"}, None)
    assert sample.cells.tolist() == ["AAAC", "AAAG"]
    np.testing.assert_array_equal(
        sample.read_block(slice(0, 2)).toarray(), 2 * counts[2:].toarray()
    )
    with pytest.raises(InputError, match="duplicate cell names"):
        read_study_sample(row, ["a"], {"sample_column": False}, None)


def test_marker_options_select_columns(tmp_path):
    path = tmp_path / "markers.csv"
    path.write_text("first,second\nCD3D,T\nCD3E,T\nMS4A1,B\nCD79A,B\n")
    options = {"label_column": "second", "gene_column": "first"}
    markers = read_configured_markers({"markers": str(path), "marker_options": options})
    assert set(markers.table.label) == {"T", "B"}
