import re
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from matrix_files import write_tenx_h5
from scipy import io, sparse
from simulated_cells import simulate_cells

from celltaxa import annotate, read
from celltaxa.cells.dataset import read_dataset
from celltaxa.cells.job_references import fit_reference
from celltaxa.cells.job_references import load_label_sources as load_label_sources
from celltaxa.cells.pipeline import annotate_sample
from celltaxa.cli.main import main
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_table


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """The same cells as an h5ad file, a table and a 10x directory, in the working directory."""
    monkeypatch.chdir(tmp_path)
    cells = simulate_cells()
    cells.obs["label"] = cells.obs["label"].replace({"type1": "=1+$x_$", "type2": "_01"})
    cells.write_h5ad("cells.h5ad")
    cells.to_df().T.to_csv("cells.csv")
    cells.obs["label"].dropna().rename_axis("cell").to_csv("labels.csv")
    (tmp_path / "tenx").mkdir()
    io.mmwrite("tenx/matrix.mtx", cells.X.T)
    (tmp_path / "tenx/barcodes.tsv").write_text("\n".join(cells.obs_names))
    (tmp_path / "tenx/genes.tsv").write_text("\n".join(cells.var_names))
    return cells


def run_annotate(line):
    return CliRunner().invoke(main, ["annotate", *line.split()], catch_exceptions=False)


@pytest.mark.parametrize(
    "inputs",
    ["cells.h5ad --labels label", "cells.csv --labels labels.csv", "tenx --labels labels.csv"],
)
def test_command_matches_python_for_each_format(cells, inputs):
    result = run_annotate(f"{inputs} --out out.csv --h5ad copy.h5ad --suggest 2")
    assert "The matrix holds counts." in result.stderr
    table = pd.read_csv("out.csv")
    annotate(cells, "label", suggest=2)
    assert list(table)[:5] == ["cell", "label", "best_guess", "confidence", "source"]
    assert table["cell"].tolist() == cells.obs_names.tolist()
    assert table["confidence"].tolist() == cells.obs["celltaxa_confidence"].tolist()
    assert set(table["best_guess"]) == {"type0", "'=1+$x_$", "_01"}
    assert result.stdout.split() == cells.obs.sort_values("celltaxa_suggested").index[:2].tolist()
    copy = anndata.read_h5ad("copy.h5ad")
    assert copy.obs["celltaxa_label"].tolist() == cells.obs["celltaxa_label"].tolist()
    assert (copy.to_df() == cells.to_df()).all(axis=None)


@pytest.mark.parametrize("matrix", ["cells.csv", "tenx"])
def test_batch_column_is_read_from_label_table(cells, matrix):
    cells.obs[["batch", "label"]].rename_axis("cell").to_csv("both.csv")
    run_annotate(f"{matrix} --labels both.csv --batch batch --out out.csv")
    annotate(cells, "label", batch_key="batch")
    assert pd.read_csv("out.csv")["confidence"].tolist() == list(cells.obs["celltaxa_confidence"])


@pytest.mark.parametrize(
    "second",
    [
        "cells.h5ad --labels first.csv",
        "copy.h5ad --labels celltaxa_label",
        "tenx --labels copy.h5ad --label-column celltaxa_label",
    ],
)
def test_output_as_labels_keeps_corrections_and_drops_predictions(cells, second):
    run_annotate("cells.h5ad --labels label --out first.csv --h5ad copy.h5ad")
    first, copy = pd.read_csv("first.csv"), anndata.read_h5ad("copy.h5ad")
    first.loc[1, "label"] = copy.obs.loc["cell1", "celltaxa_label"] = "_01"
    first.to_csv("first.csv", index=False)
    copy.write_h5ad("copy.h5ad")
    run_annotate(f"{second} --out second.csv")
    given = pd.read_csv("second.csv").query("source == 'given'")
    assert given.index.tolist() == [0, 1, *range(8, 180, 8)]
    assert given["label"][1] == "_01"


@pytest.fixture
def reference_files(cells):
    """Write a reference with the same cell types, and a table of each type's top genes."""
    atlas = simulate_cells((60, 70, 50))
    atlas.obs = atlas.obs[["y_true"]].set_axis(["cell_type"], axis=1)
    atlas.write_h5ad("atlas.h5ad")
    means = atlas.to_df().groupby(atlas.obs["cell_type"], observed=True).mean() + 0.5
    top_genes = (means / means.mean()).apply(lambda row: list(row.nlargest(8).index), axis=1)
    top_genes.explode().rename("gene").rename_axis("label").to_csv("markers.csv")


@pytest.mark.parametrize(
    ("options", "keywords", "dataset_config"),
    [
        (
            "--labels label --batch batch --clusters y_true",
            {"label_key": "label", "batch_key": "batch", "cluster_key": "y_true"},
            {"labels": {"column": "label"}, "batch": "batch", "clusters": "y_true"},
        ),
        ("--reference atlas.h5ad", {"reference": "atlas.h5ad"}, {"reference": {}}),
        ("--markers markers.csv", {"markers": "markers.csv"}, {"markers": "markers.csv"}),
    ],
)
def test_command_python_and_workflow_agree(
    cells, reference_files, options, keywords, dataset_config
):
    cells.layers["counts"], cells.X = cells.X, cells.X.log1p()
    cells.var["feature_types"] = ["Gene Expression"] * 290 + ["Antibody Capture"] * 10
    cells.write_h5ad("cells.h5ad")
    run_annotate(f"cells.h5ad {options} --out command.csv")
    files = {"reference": "saved"} if "reference" in dataset_config else {}
    fit_reference({"source": {}}, {"reference_matrix": "atlas.h5ad"}, 1).save("saved")
    sample = read_dataset(dataset_config, Path("cells.h5ad"), None)
    table = annotate_sample(sample, **load_label_sources(dataset_config, files)).table()
    write_table(table, "workflow.csv")
    assert Path("workflow.csv").read_text() == Path("command.csv").read_text()
    annotate(cells, **keywords)
    for column in table.columns[1:]:
        assert list(map(str, cells.obs[f"celltaxa_{column}"])) == list(map(str, table[column]))


def test_missing_batch_is_rejected_by_all_interfaces(cells):
    cells.obs.loc["cell5", "batch"] = None
    cells.write_h5ad("cells.h5ad")
    message = "no batch in 'batch': 'cell5'"
    assert message in run_annotate("cells.h5ad --labels label --batch batch --out out.csv").stderr
    with pytest.raises(InputError, match=message):
        annotate(cells, "label", batch_key="batch")
    with pytest.raises(InputError, match=message):
        read_dataset({"labels": {}, "batch": "batch"}, Path("cells.h5ad"), None)


@pytest.mark.parametrize(
    "reference",
    [
        "saved",
        "atlas.csv",
        "tenx_atlas.csv --reference-labels atlas_labels.csv --label-column mine",
        "atlas.h5ad --label-column cell_type",
    ],
)
def test_reference_formats_give_identical_output(reference_files, reference):
    atlas = anndata.read_h5ad("atlas.h5ad")
    atlas.to_df().join(atlas.obs).to_csv("atlas.csv")
    atlas.to_df().T.to_csv("tenx_atlas.csv")
    atlas.obs.assign(mine=atlas.obs["cell_type"], cell_type="x").to_csv("atlas_labels.csv")
    run_annotate("cells.h5ad --reference atlas.h5ad --out first.csv --save-reference saved")
    run_annotate(f"cells.csv --reference {reference} --out second.csv")
    assert Path("second.csv").read_text() == Path("first.csv").read_text()


def test_matrices_are_annotated_independently_unless_labels_are_given(cells, reference_files):
    cells[::2].copy().write_h5ad("half.h5ad")
    run_annotate("half.h5ad --reference atlas.h5ad --out alone.csv")
    run_annotate(
        "tenx half.h5ad --reference atlas.h5ad --out both.csv --h5ad both.h5ad --plot both.png"
    )
    both, copy = pd.read_csv("both.csv"), anndata.read_h5ad("both.h5ad")
    assert both.pop("sample").tolist() == ["tenx"] * 180 + ["half"] * 90
    assert both[180:].to_csv(index=False) == pd.read_csv("alone.csv").to_csv(index=False)
    assert copy.obs_names[[0, 180]].tolist() == ["tenx_cell0", "half_cell0"]
    assert (copy.X[180:] != cells.X[::2]).nnz == 0
    assert copy.obs["celltaxa_label"].tolist() == both["label"].tolist()

    run_annotate("tenx half.h5ad --labels label --out joined.csv --h5ad joined.h5ad")
    joined = pd.read_csv("joined.csv")
    assert set(joined.query("source == 'given'")["sample"]) == {"half"}
    assert (joined["label"][:80] == "type0").mean() > 0.9


def test_empty_droplets_are_omitted_from_table_and_nan_in_obs(cells):
    empty = anndata.AnnData(sparse.eye(200, 300, format="csr"), var=cells.var)
    raw = anndata.concat([empty, cells], join="outer")
    raw.write_h5ad("raw.h5ad")
    run_annotate("raw.h5ad --labels label --out raw.csv --h5ad copy.h5ad")
    run_annotate("cells.h5ad --labels label --out filtered.csv")
    assert Path("raw.csv").read_text() == Path("filtered.csv").read_text()
    for result in (anndata.read_h5ad("copy.h5ad"), annotate(raw, "label", copy=True)):
        assert result.obs["celltaxa_label"].isna().tolist() == [True] * 200 + [False] * 180
        assert result.obs["celltaxa_confidence"][200:].tolist() == list(
            pd.read_csv("raw.csv")["confidence"]
        )


def test_h5ad_copy_preserves_input_elements(cells):
    """With nullable strings, and with factors and `raw` as SeuratDisk writes them."""
    cells.obs["well"] = pd.array([None, *cells.obs_names[1:]], "string")
    cells.raw, cells.obsm["X_pca"], cells.uns["mine"] = cells, np.ones((180, 2)), {"a": 1}
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad("cells.h5ad")
    with h5py.File("cells.h5ad", "r+") as file:
        del file["raw/var"], file["obs/batch"]
        file["raw/var/_index"] = cells.var_names.to_numpy()
        file["obs/batch"], file["obs/__categories/batch"] = np.arange(180) % 2, ["x", "y"]
    run_annotate("cells.h5ad --labels label --out out.csv --h5ad copy.h5ad")
    run_annotate("copy.h5ad --suggest 2 --out out.csv --h5ad again.h5ad")
    with pytest.warns(anndata.OldFormatWarning):
        copy = anndata.read_h5ad("again.h5ad")
    assert copy.obs["well"].tolist() == cells.obs["well"].tolist()
    assert copy.obs["batch"][:2].tolist() == ["x", "y"]
    assert (copy.uns["mine"], copy.obsm["X_pca"].sum(), copy.raw.shape) == (
        {"a": 1},
        360,
        (180, 300),
    )
    assert "celltaxa_probabilities" not in copy.obsm


def test_layer_options_select_query_and_reference_matrices(cells, reference_files):
    run_annotate("cells.h5ad --reference atlas.h5ad --out expected.csv --save-reference saved")
    atlas = anndata.read_h5ad("atlas.h5ad")
    for adata, layer, path in ((cells, "corrected", "cells.h5ad"), (atlas, "clean", "atlas.h5ad")):
        adata.layers[layer], adata.X = adata.X, adata.X[::-1]
        adata.write_h5ad(path)
    line = "cells.h5ad --layer corrected --reference-layer clean --out out.csv --reference"
    run_annotate(f"{line} atlas.h5ad")
    assert Path("out.csv").read_text() == Path("expected.csv").read_text()
    assert "already fitted" in run_annotate(f"{line} saved").stderr
    annotate(cells, reference=atlas, layer="corrected", reference_layer="clean")
    assert list(cells.obs["celltaxa_confidence"]) == list(pd.read_csv("out.csv")["confidence"])
    assert (cells.layers["corrected"] != read("cells.h5ad", layer="corrected").X).nnz == 0


def test_marker_options_assign_column_roles(cells, reference_files):
    run_annotate("cells.h5ad --markers markers.csv --out expected.csv")
    markers = pd.read_csv("markers.csv").set_axis(["p", "q"], axis=1)
    markers.assign(r=np.arange(len(markers)) - 9.5, label="other").to_csv("mine.csv", index=False)
    run_annotate(
        "cells.h5ad --markers mine.csv --marker-label-column p --marker-gene-column q "
        "--marker-ignore-column r --marker-ignore-column label --out out.csv"
    )
    assert Path("out.csv").read_text() == Path("expected.csv").read_text()
    options = {"label_column": "p", "gene_column": "q", "ignore_columns": ["r", "label"]}
    annotate(cells, markers="mine.csv", marker_options=options)
    assert list(cells.obs["celltaxa_confidence"]) == list(pd.read_csv("out.csv")["confidence"])


def test_spatial_coordinates_are_read_and_copied(cells):
    coordinates = np.arange(360.0).reshape(180, 2)
    metadata = pd.DataFrame(coordinates, cells.obs_names, ["x_centroid", "y_centroid"])
    Path("xenium").mkdir()
    write_tenx_h5(
        "xenium/cell_feature_matrix.h5", {"matrix": cells.to_df()}, ["Gene Expression"] * 300
    )
    metadata.rename_axis("cell_id")[::-1].to_csv("xenium/cells.csv.gz")
    run_annotate("xenium --labels labels.csv --out out.csv --h5ad copy.h5ad")
    for adata in (read("xenium"), anndata.read_h5ad("copy.h5ad")):
        np.testing.assert_array_equal(adata.obsm["spatial"], coordinates)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": ["a.h5ad", "b.h5ad"]}, "reference must be one .* not a list"),
        ({"label_key": "label", "batch_key": ["batch", "y_true"]}, "batch_key must be one name"),
        ({"label_key": "label", "marker_options": {"sheet": "a"}}, "without markers"),
    ],
)
def test_annotate_rejects_arguments_that_would_be_dropped(cells, arguments, message):
    with pytest.raises(InputError, match=message):
        annotate(cells, **arguments)


def test_memory_error_is_reported_without_traceback(cells, monkeypatch):
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda *_: np.empty(2**60, np.uint8))
    assert "Not enough memory" in run_annotate("cells.h5ad --labels label --out out.csv").stderr


@pytest.mark.parametrize("options", ["--labels label --batch batch", "--suggest 3"])
def test_plot_is_written(cells, options):
    assert run_annotate(f"cells.h5ad {options} --out out.csv --plot map.v1.png").exit_code == 0
    assert imread("map.v1.png")[:, :, :3].std() > 0.01


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cells.csv --labels labels.csv --out labels.csv", "never overwritten"),
        ("cells.csv --labels labels.csv --out ./cells.csv", "never overwritten"),
        ("cells.h5ad --labels label --out out.csv --h5ad cells.h5ad", "never overwritten"),
        ("tenx --labels labels.csv --out tenx/barcodes.tsv", "never overwritten"),
        ("tenx/matrix.mtx --labels labels.csv --out tenx/genes.tsv", "never overwritten"),
        ("cells.h5ad --labels label --out out.csv --h5ad out.csv", "different files"),
        ("cells.h5ad --labels label --out out.csv --plot map.bmp", r"\.png or \.pdf"),
        ("cells.h5ad --out out.csv", "Give --labels"),
        ("cells.h5ad --labels labels.csv --out new/../labels.csv", "never overwritten"),
        ("cells.h5ad --reference tenx --out out.csv --save-reference tenx/genes.tsv", "never over"),
        ("cells.h5ad --markers labels.csv --out labels.csv", "never overwritten"),
        ("cells.h5ad --labels label --out r/report.html --report r", "different files"),
        (
            "cells.h5ad --labels label --out out.csv --report cells.csv/r",
            "cells.csv is not a directory",
        ),
        ("cells.h5ad --markers blood --out out.csv --save-reference x", "--save-reference needs"),
        ("cells.h5ad --labels label --out out.csv --marker-sheet a", "options need --markers"),
        ("cells.h5ad --labels label --out out.csv --reference-layer a", "needs --reference"),
        ("cells.h5ad --reference tenx --out out.csv", "No labels in tenx"),
        ("cells.h5ad --labels label --batch donor --out out.csv", "'donor' is not a cell meta"),
    ],
)
def test_rejected_run_modifies_no_file(cells, tmp_path, line, message):
    def read_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    before = read_files()
    result = run_annotate(line)
    assert result.exit_code != 0
    assert re.search(message, result.stderr)
    assert read_files() == before
