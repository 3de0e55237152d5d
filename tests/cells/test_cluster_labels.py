"""A table from cluster to label labels every cell of the listed clusters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from simulated_cells import simulate_cells

from celltaxa import InputError, annotate
from celltaxa.cells.loading import load_sample
from celltaxa.cli.main import main

CLUSTERS = np.repeat([0, 1, 2, 10], [40, 40, 60, 40])
EXPECTED = ["T"] * 40 + [None] * 40 + ["B"] * 60 + ["NK"] * 40


@pytest.fixture
def adata(tmp_path, monkeypatch):
    """Cells named 0, 1, 2 and so on, so that every cluster id is also a cell name."""
    monkeypatch.chdir(tmp_path)
    adata = simulate_cells()
    adata.obs_names = list(map(str, range(adata.n_obs)))
    adata.obs["leiden"] = pd.Categorical(CLUSTERS.astype(str))
    adata.write_h5ad("cells.h5ad")
    return adata


def load_labels(table_text, source="cells.h5ad", **options):
    Path("labels.csv").write_text(table_text)
    return list(load_sample(source, labels="labels.csv", clusters="leiden", **options).labels)


@pytest.mark.parametrize(
    "table_text",
    [
        "cluster,cell_type\n0,T\n2,B\n10,NK\n",
        "leiden,annotation\n10,NK\n0,T\n1,\n2,B\n",
        "cluster,label\n0.0,T\n1.0,unknown\n2.0,B\n10.0,NK\n",
        "Cluster,Cell type\nCluster 0,T\ncluster_2,B\nC10,NK\n",
        "label,seurat_clusters\nT,00\nB,02\nNK,10\n",
        ",cluster,cell_count,label\n1,0,40,T\n2,2,60,B\n3,10,40,NK\n",
        "cluster,label,gene\n0,T,CD3D\n0,T,CD3E\n2,B,MS4A1\n2,B,CD19\n10,NK,GNLY\n10,NK,CD3E\n",
        "0: T\n2: B\n10: NK\n",
        "Cluster 0,T\nCluster 2,B\nCluster 10,NK\n",
    ],
)
def test_cluster_table_labels_listed_clusters(adata, table_text):
    assert load_labels(table_text) == EXPECTED


@pytest.mark.parametrize("clusters", [CLUSTERS * 1.0, [f"Cluster {code}" for code in CLUSTERS]])
def test_cluster_column_spellings_match_integer_ids(adata, clusters):
    adata.obs["leiden"] = clusters
    assert load_labels("cluster,label\n0,T\n2,B\n10,NK\n", adata) == EXPECTED


@pytest.mark.parametrize("header", ["", ",x\n", "group,name\n"])
def test_cluster_table_is_detected_by_values(adata, header):
    adata.obs_names = "cell" + adata.obs_names
    assert load_labels(f"{header}0,T\n2,B\n10,NK\n", adata) == EXPECTED


def test_cell_table_still_labels_cells(adata):
    assert load_labels("cell,label\n0,T\n2,B\n10,NK\n")[:4] == ["T", None, "B", None]


@pytest.mark.parametrize(
    ("table_text", "message"),
    [
        ("cluster,label\n1,T\n2,B\n3,NK\n", "ids '3' match no cell.*'leiden' has '0'"),
        ("cluster,label\n1,T\nCluster 1,B\n", "cluster '1' several labels: 'T', 'B'"),
        ("0,T\n2,B\n10,NK\n", "both cell names and cluster ids"),
    ],
)
def test_invalid_cluster_table_is_rejected(adata, table_text, message):
    with pytest.raises(InputError, match=message):
        load_labels(table_text)


def test_sample_column_selects_each_samples_clusters(adata):
    adata.obs["sample"] = "a"
    adata.write_h5ad("a.h5ad")
    adata.obs["sample"] = "b"
    adata.write_h5ad("b.h5ad")
    paths = ["a.h5ad", "b.h5ad"]
    assert load_labels("cluster,label\n0,T\n2,B\n10,NK\n", paths) == EXPECTED * 2
    table_text = "sample,cluster,label\na,0,T\na,2,B\na,10,NK\nb,0,B\nb,2,T\nc,7,T\n"
    expected = EXPECTED + ["B"] * 40 + [None] * 40 + ["T"] * 60 + [None] * 40
    assert load_labels(table_text, paths) == expected
    merged = adata[np.tile(np.arange(adata.n_obs), 2)].to_df().reset_index(drop=True)
    merged = merged.assign(sample=np.repeat(["a", "b"], adata.n_obs), leiden=np.tile(CLUSTERS, 2))
    merged.rename(index="cell{}".format).to_csv("merged.csv")
    assert load_labels(table_text, "merged.csv", cells_in="rows") == expected


@pytest.mark.parametrize(
    "cluster_labels",
    [
        {0: "T", 2: "B", 10: "NK"},
        pd.Series({"0": "T", "2": "B", "10": "NK"}),
        pd.DataFrame({"leiden": [0, 2, 10], "cell_type": ["T", "B", "NK"]}),
        pd.DataFrame({"leiden": [0, 2, 10], "label": ["T", "B", "NK"]}, ["a", "b", "c"]),
        "labels.csv",
    ],
)
def test_python_matches_command_and_predicts_unlisted_clusters(adata, cluster_labels):
    Path("labels.csv").write_text("cluster,label\n0,T\n2,B\n10,NK\n")
    line = "annotate cells.h5ad --labels labels.csv --clusters leiden --out out.csv"
    CliRunner().invoke(main, line.split(), catch_exceptions=False)
    table = pd.read_csv("out.csv")
    assert list(table["source"] == "predicted") == list(CLUSTERS == 1)
    assert set(table["best_guess"][CLUSTERS == 1]) == {"T"}
    annotate(adata, cluster_key="leiden", cluster_labels=cluster_labels)
    assert list(adata.obs["celltaxa_label"]) == list(table["label"])


def test_cell_label_overrides_cluster_label(adata):
    adata.obs["label"] = ["b", *[None] * 179]
    annotate(adata, "label", cluster_key="leiden", cluster_labels={0: "T", 2: "B"})
    assert list(adata.obs["celltaxa_label"][:2]) == ["B", "T"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cluster_labels": {0: "T"}}, "without cluster_key"),
        ({"cluster_labels": ["T", "B"], "cluster_key": "leiden"}, "cannot be a list"),
        ({"cluster_labels": {}, "cluster_key": "leiden"}, "lists no cluster"),
        ({"cluster_labels": {"T": [0], "B": [2]}, "cluster_key": "leiden"}, "one name, not a list"),
    ],
)
def test_annotate_rejects_invalid_cluster_labels(adata, arguments, message):
    with pytest.raises(InputError, match=message):
        annotate(adata, **arguments)
