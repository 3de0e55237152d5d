"""A key column of clusters, samples or row numbers is never joined to numbered items."""

import numpy as np
import pandas as pd
import pytest

from celltaxa.errors import InputError
from celltaxa.labels.label_table import LabelTable

NAMES = [str(number) for number in range(1, 21)]
CLUSTERS = pd.DataFrame({"leiden": np.resize(["1", "2", "3"], len(NAMES))})


@pytest.fixture
def read_table(tmp_path):
    def read_table(content, column=None):
        (tmp_path / "labels.csv").write_text(content.replace("|", "\n"))
        return LabelTable(tmp_path / "labels.csv", column)

    return read_table


@pytest.mark.parametrize(
    ("content", "cluster_key", "expected"),
    [
        ("cluster,cell_type|0,T|1,B", None, "cluster"),
        ("cluster,name|0,T|1,B", "leiden", "cluster"),
        ("annotation,seurat_clusters|T,0|B,1", None, "seurat_clusters"),
        (",RNA_snn_res.0.8,n_cells,label|1,0,70,T|2,1,9,B", None, "RNA_snn_res.0.8"),
        ("Niche,label|a,T|b,B", "niche", "Niche"),
        ("leiden_0.5,leiden_1,label|0,0,T|0,1,B|1,2,B", "leiden_1", "leiden_1"),
        ("cluster,cell_type|0,T|0,T|1,B", None, "cluster"),
        ("cell,cluster,label|a,0,T|b,1,B", "cluster", None),
        ("cluster,barcode,label|0,a,T|1,b,B", "cluster", None),
        (",cluster,label|a,0,T|b,1,B", "cluster", None),
        (",cluster,label|1,0,T|2,0,T|3,1,B", "cluster", None),
        ("sample,cluster|a,0|b,1", None, None),
        ("cell,label|0,T|1,B", "leiden", None),
        ("a,cluster 1|b,cluster 2", None, None),
    ],
)
def test_find_cluster_column(read_table, content, cluster_key, expected):
    assert read_table(content).find_cluster_column(cluster_key) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0,T|1,B", "0"),
        ("id,label|0,T|1,B", "id"),
        ("from,to|0,T|1,B", "from"),
        ("cell,label|0,T|1,B", None),
        ("0,T|7,B", None),
    ],
)
def test_find_cluster_column_by_cluster_names(read_table, content, expected):
    assert read_table(content).find_cluster_column("leiden", ["0", "1", "2"]) == expected


@pytest.mark.parametrize("names", [NAMES, [f"X{name}" for name in NAMES]])
@pytest.mark.parametrize(
    "content",
    [
        *(
            f"{header},cell_type|2,T|5,B"
            for header in ("cluster", "seurat_clusters", "Leiden", "cluster_id", "sample", "donor")
        ),
        ",cluster,cell_type|1,0,T|2,1,B",
        "cluster,n_cells,cell_type|a,12,T|b,8,B",
        "state,label|1,T|2,B|3,B",
        "0,T|1,B|2,B",
        ",label|1,T|2,B",
    ],
)
def test_join_rejects_group_keys(read_table, content, names):
    with pytest.raises(InputError, match="--clusters"):
        read_table(content).look_up_labels(names)


def test_join_rejects_keys_that_enumerate_an_annotation(read_table):
    for table in (read_table("id,label|1,T|2,B|3,B"), LabelTable({1: "T", 2: "B", 3: "B"})):
        with pytest.raises(InputError, match="--clusters leiden"):
            table.look_up_labels(NAMES, annotations=CLUSTERS)


def test_group_keys_are_rejected_when_the_caller_matches_names(read_table):
    table = read_table("sample,cluster,label|s1,1,T|s1,2,B")
    with pytest.raises(InputError, match="--clusters"):
        table.align_labels(table.find_key_column(), np.array([0, 1]), NAMES)


@pytest.mark.parametrize(("header", "names"), [("", "1234"), ("row", "0135"), ("", "3210")])
def test_join_rejects_row_numbers_that_differ_from_the_names(read_table, header, names):
    with pytest.raises(InputError, match="row numbers"):
        read_table(f"{header},label|0,T|1,B|2,T|3,B").look_up_labels(list(names))


def test_join_ignores_count_columns(read_table):
    with pytest.raises(InputError, match="No name"):
        read_table("cell,n_genes,label|a,3,T|b,7,B").look_up_labels(NAMES)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("cell,cluster,label|1,2,T|2,1,B", NAMES),
        ("sample,label|s1,T|s2,B", [f"s{name}" for name in NAMES]),
        ("sample,label|1,T|2,B", NAMES[:3]),
        ("cluster,label|1,T|2,B", NAMES[:2]),
        ("7,T|4,B", ["7", "4", *NAMES[7:]]),
        (",label|0,NK|1,T|2,B", NAMES[:2]),
    ],
)
def test_join_accepts_item_keys(read_table, content, names):
    assert list(read_table(content).look_up_labels(names)) == ["T", "B", *[None] * (len(names) - 2)]


@pytest.mark.parametrize("content", ["1: T|2: B|3: NK", "1.0,T|2.0,B|3.0,NK"])
def test_formatted_cluster_numbers_are_not_joined_to_items(read_table, content):
    with pytest.raises(InputError, match="--clusters"):
        read_table(content).look_up_labels(NAMES)
