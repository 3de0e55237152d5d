import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browser import PAPER_WIDTH, has_overflow, open_page
from simulated_cells import simulate_cells

from celltaxa.cells.loading import load_sample
from celltaxa.cells.markers.lists import MarkerLists
from celltaxa.cells.pipeline import annotate_sample, build_reference
from celltaxa.cells.reference import Reference
from celltaxa.report.cells import FILES
from celltaxa.report.cells.genes import collect_gene_evidence
from celltaxa.report.cells.overview import Overview
from celltaxa.report.cells.page import write_report

SPECIAL_NAMES = (
    "CD4-positive, alpha-beta central memory T cell of the lamina propria",
    "γδ T/NK",
    "胰岛β细胞",
    '"><img src=x onerror=alert(1)>',
    "=SUM(A1)",
    "Unbroken_name_" * 6,
)


def read_page_text(report_directory):
    page = re.sub(
        r"<style>.*</style>", "", (report_directory / "report.html").read_text(), flags=re.S
    )
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def cells():
    cells = simulate_cells((160, 120, 100, 60))
    cells.obs.loc[cells.obs["y_true"] == "type3", "label"] = None
    return cells


@pytest.fixture(scope="module")
def result(cells):
    return annotate_sample(load_sample(cells, labels="label"))


@pytest.fixture(scope="module")
def report_directory(result, tmp_path_factory):
    report_directory = tmp_path_factory.mktemp("report")
    write_report([result], report_directory)
    return report_directory


def test_report_tables_match_result(cells, result, report_directory):
    assert sorted(path.name for path in report_directory.iterdir()) == sorted(FILES)
    table, probabilities = (
        result.table(),
        pd.read_csv(report_directory / "probabilities.csv", index_col="cell"),
    )
    assert probabilities.idxmax(axis=1).tolist() == table["best_guess"].tolist()
    np.testing.assert_allclose(probabilities.max(axis=1), table["confidence"], atol=1e-4)
    assert probabilities.sum(axis=1)[table["label"].to_numpy() == "unknown"].median() < 0.5
    clusters = pd.read_csv(report_directory / "clusters.tsv", sep="\t", dtype={"cluster": str})
    assert dict(clusters[["cluster", "cells"]].values) == table["cluster"].value_counts().to_dict()
    best = pd.read_csv(report_directory / "markers.tsv", sep="\t").groupby("label")["gene"].first()
    levels = cells.to_df().groupby(cells.obs["y_true"], observed=True).mean()
    assert levels[best].idxmax().tolist() == ["type0", "type1", "type2", "type3"]


def test_page_has_summary_and_methods(result, report_directory):
    text, unknown = read_page_text(report_directory), np.sum(result.labels == "unknown")
    assert f"{440 - unknown} of the 440 cells fall into 3 types" in text
    assert re.search(f"What needs a look {unknown} cells .* form 1 group", text)
    assert re.search(
        r"Unknown group 1 Size \d+ cells.*Marker genes gene\d+.*Nearest type type", text
    )
    assert re.search(r"Methods Cell types were assigned to 440 cells.*numpy \d[^A-Z]*$", text)


def test_naming_unknown_group_extends_reference(cells, report_directory, tmp_path):
    reference = Reference.fit(cells[cells.obs["y_true"] != "type3"].copy(), "y_true")
    table = (report_directory / "to_name.csv").read_text().replace("unknown group 1", "mine")
    (tmp_path / "named.csv").write_text(table)
    named = annotate_sample(load_sample(cells, labels=tmp_path / "named.csv"), reference=reference)
    assert np.mean(named.labels[-60:] == "mine") > 0.9
    assert np.mean(named.labels[:-60] == cells.obs["y_true"][:-60]) > 0.95
    assert build_reference(named).classes == ["mine", "type0", "type1", "type2"]


def test_page_pools_samples_with_different_genes(cells, tmp_path):
    reference = Reference.fit(cells, "y_true")
    parts = {"first": cells[::2, 40:], "<second>": cells[1::2, ::-1][:, 40:]}
    samples = [replace(load_sample(part.copy()), name=name) for name, part in parts.items()]
    results = [annotate_sample(sample, reference=reference) for sample in samples]
    write_report(results, tmp_path)
    assert "Cell types in first and <second>" in read_page_text(tmp_path)
    assert "260 matched" in read_page_text(tmp_path)
    assert len(pd.read_csv(tmp_path / "probabilities.csv")) == 440
    assert set(pd.read_csv(tmp_path / "clusters.tsv", sep="\t")["sample"]) == set(parts)
    genes = collect_gene_evidence(Overview(results))
    query_means = genes.query.means[:4, genes.query.genes.get_indexer(genes.reference.genes)]
    assert np.corrcoef(query_means.ravel(), genes.reference.means.ravel())[0, 1] > 0.98


def test_page_warns_of_unexpressed_listed_markers(result, report_directory, tmp_path):
    observed = pd.read_csv(report_directory / "markers.tsv", sep="\t").groupby("label").head(4)
    table = observed[["label", "gene"]].replace({"type1": "type2", "type2": "type1"})
    markers = MarkerLists("list", table.assign(weight=1.0, species=""))
    write_report([replace(result, markers=markers)], tmp_path)
    assert "expected marker genes are seen in type1 and type2." in read_page_text(tmp_path)


@pytest.mark.parametrize("case", ["no labels", "one type", "centred", "tiny"])
def test_page_renders_degenerate_result(case, cells, result, tmp_path):
    if case == "no labels":
        result, expected = annotate_sample(load_sample(cells), suggest=3), "None of the 440 cells"
    elif case == "one type":
        single_label = np.full(440, "type0", dtype=object)
        result, expected = replace(result, given_labels=single_label), "nothing to compare"
    elif case == "centred":
        centred, logs = cells.copy(), np.log1p(cells.X.toarray())
        centred.X = logs - logs.mean(axis=0)
        result, expected = (
            annotate_sample(load_sample(centred, labels="label")),
            "cannot be added up",
        )
    else:
        tiny = load_sample(cells[[0, 1, 160, 161], :30].copy(), labels="label")
        result, expected = annotate_sample(tiny), "at least 200 cells"
    write_report([result], tmp_path)
    assert expected in read_page_text(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("types", [3, 60])
def test_page_renders_in_browser_and_print(types, tmp_path):
    cells = simulate_cells((40,) * types, genes=600)
    names = {f"type{n}": f"{SPECIAL_NAMES[(n + 1) % len(SPECIAL_NAMES)]} {n}" for n in range(types)}
    cells.obs["label"] = cells.obs["label"].map(names)
    sample = load_sample(cells, labels="label")
    sample = replace(
        sample, source_names=("样本 " + cells.obs["batch"].astype(str)).to_numpy(object)
    )
    write_report([annotate_sample(sample)], tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 1e6
    with open_page(tmp_path / "report.html") as page:
        for section in ("#map", "#genes", "#types"):
            assert set(page.locator(f"{section} bdi").all_inner_texts()) >= set(names.values())
        assert page.locator("img, script").count() == 0
        for plot in page.locator("svg g").all():
            assert plot.bounding_box()["width"] > 200
        assert not has_overflow(page, 1280)
        assert not has_overflow(page, 400)
        assert not has_overflow(page, PAPER_WIDTH, "print")
