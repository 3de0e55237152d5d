"""The run's page, from a directory of synthetic results."""

from urllib.parse import unquote

import pandas as pd
import pytest
from browser import has_overflow, open_page
from bs4 import BeautifulSoup
from synthetic_results import (
    CELL_METHODS,
    NING_METADATA,
    PUBLISHED_BMSF,
    PUBLISHED_SCAFG,
    TITLES,
    create_cell_scores,
    create_neuron_scores,
)

from celltaxa.io.atomic_write import write_json, write_table, write_text
from celltaxa.report.run.datasets import summarize_cell_dataset
from celltaxa.report.run.page import write_run_report
from celltaxa.report.run.result_files import ResultFiles
from celltaxa.report.run.tables import TableBuilder

SPECIAL_NAME = "<b>β #1"
OVERVIEW = NING_METADATA | {"sha256": {}, "devices": [], "left_out": {}, "threshold": None}
RUN_CONFIG = {
    "cells": ["ning_subset", "lab_b", SPECIAL_NAME],
    "cohorts": ["study"],
    "neurons": ["grown"],
    "cell_methods": CELL_METHODS,
    "neuron_titles": TITLES,
    "settings": {"label_fraction": 0.1, "epochs": [50, 75], "seeds": 3, "backend": "torch"}
    | {"bmsf": {"replicates": 3, "seed": 0}},
    "scafg": PUBLISHED_SCAFG,
    "bmsf": PUBLISHED_BMSF,
    "snakemake": "9",
}


def create_frame(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def create_result_contents():
    accuracy, by_fusion = create_cell_scores("ning_subset")
    split = ("lab_b", "transfer")
    simulated = create_neuron_scores("grown", {})
    # The tables of simulated neurons have empty `published` columns.
    bmsf_table = create_frame("dataset mean published", ("grown", 1.5, None))
    return {
        "cells/ning_subset/overview.json": OVERVIEW,
        "cells/lab_b/overview.json": OVERVIEW,
        "cells/lab_b/failures/transfer/mine.json": [
            {"what": "method mine", "problem": "no R here", "log": "logs/mine.log"}
        ],
        f"cells/{SPECIAL_NAME}/overview.json": OVERVIEW,
        f"cells/{SPECIAL_NAME}/report": "",
        f"cells/{SPECIAL_NAME}/labels.csv": create_frame(
            "label source", ("T", "given"), ("unknown", "predicted"), *[("NA", "predicted")] * 2
        ),
        "cells/study/report.html": "",
        "cells/study/samples.tsv": create_frame(
            "sample cells unknown odd problem",
            ("a", 100, 0.1, None, None),
            ("b", 300, 0.5, "many unknown", None),
            ("c", None, None, None, "empty"),
        ),
        "cells/accuracy.tsv": accuracy,
        "cells/by_fusion.tsv": by_fusion,
        "cells/table1.tsv": create_frame("dataset"),
        "cells/scores.tsv": create_frame(
            "dataset split method trial accuracy macro_f1",
            (*split, "majority", "query", 0.4, 0.1),
            (*split, "celltaxa", "query", 0.9, 0.8),
        ),
        "cells/recall.tsv": create_frame(
            "dataset split method label recall", (*split, "celltaxa", "T", 1)
        ),
        "cells/confusion.tsv": create_frame(
            "dataset split method label predicted cells", (*split, "celltaxa", "T", "B", 7)
        ),
        "neurons/grown/summary.json": {"neurons": 9, "features": 4, "sha256": {}}
        | {"simulated": True, "paper_data": False},
        "neurons/accuracy.tsv": simulated,
        "neurons/accuracy_by_archive.tsv": simulated[:0],
        **{f"neurons/table{number}.tsv": bmsf_table for number in (1, 3, 4, 5, 6)},
        **{
            f"neurons/{name}.tsv": create_frame("dataset")
            for name in ("left_out", "feature_frequency")
        },
    }


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    results_directory = tmp_path_factory.mktemp("results")
    for name, content in (contents := create_result_contents()).items():
        if name.endswith("overview.json"):
            content = content | {"dataset": name.split("/")[1]}
        write = {pd.DataFrame: write_table, str: write_text}.get(type(content), write_json)
        write(content, results_directory / name)
    files = ResultFiles(results_directory, [str(results_directory / name) for name in contents])
    write_run_report(
        files,
        results_directory,
        RUN_CONFIG,
        results_directory / "report.html",
        results_directory / "summary.txt",
    )
    return results_directory


@pytest.fixture(scope="module")
def page(results_directory):
    return BeautifulSoup((results_directory / "report.html").read_text(), "html.parser")


def extract_rows(table):
    return [[cell.text for cell in row.select("th, td")] for row in table.select("tbody tr")]


def test_user_datasets_are_listed_first_with_links(page):
    titles = [link.text for link in page.select("#findings h3 a")]
    assert titles == ["study", "lab_b", SPECIAL_NAME, "ning_subset", "grown (simulated)"]
    assert [link["href"] for link in page.select("#findings p a")] == [
        "cells/study/report.html",
        "cells/%3Cb%3E%CE%B2%20%231/report/report.html",
    ]
    assert (
        "The method mine failed: no R here. See logs/mine.log." in page.select_one(".warning").text
    )


def test_summary_reports_each_dataset(results_directory):
    summary = " ".join((results_directory / "summary.txt").read_text().split())
    assert "2 of 3 samples could be labelled: 400 cells, of which 40% are unknown" in summary
    assert (
        "celltaxa leads with 90.0% accuracy from the reference; Largest class has 40.0%" in summary
    )
    assert "points out 'b' as odd" in summary
    assert "Of 3 cells with no label, 2 now have one of 1 type, and 1 stayed unknown" in summary
    assert "ning_subset: SCAFG's released recipe scores 97.0% (published: 97.6%)" in summary


def test_table2_is_expanded_with_published_values(page):
    table = page.select_one("table.table2")
    assert not table.find_parent("details")
    by_method = {row[0]: row[1:] for row in extract_rows(table)}
    assert by_method["SCAFG, directed recipe"] == ["72.0 ± 0.2", "93.3", "97.0 ± 0.2", "97.6"]
    assert by_method["SCAFG, directed recipe, cells shuffled"][1::2] == ["", ""]


def test_published_values_require_paper_label_fraction(results_directory):
    run_config = RUN_CONFIG | {"scafg": PUBLISHED_SCAFG | {"label_fraction": 0.2}}
    files = ResultFiles(
        results_directory, [str(results_directory / name) for name in create_result_contents()]
    )
    table = TableBuilder(files, run_config).build_scafg_table2(
        summarize_cell_dataset(files, "ning_subset", run_config)
    )
    assert list(table) == [(50, "Here"), (75, "Here")]


def test_transfer_shows_recall_and_confusion(page):
    recall, confusion = page.select("#own details table")[:2]
    assert (extract_rows(recall), extract_rows(confusion)) == ([["T", "100"]], [["T", "7"]])


def test_directed_recipes_are_unranked(page):
    table = [row for row in extract_rows(page.select_one("#scafg table.ranking")) if len(row) > 1]
    assert table[0][:3] == ["1", "celltaxa", "83.0 ± 0.2"]
    assert [row[:2] for row in table[-3:]] == [
        ["", "SCAFG, directed recipe"],
        ["", "Order only (no expression)"],
        ["", "GCN, directed recipe"],
    ]


def test_simulated_scores_have_no_verdict_or_published_column(page):
    section = page.select_one("#bmsf")
    assert not section.select(".tag")
    assert "1.5" in section.text
    assert {header.text for header in section.select("details thead th")} & {
        "mean",
        "published",
    } == {"mean"}
    (line,) = section.select(".untested summary")
    assert line.text == "6 claims could not be tested: this run's neurons are simulated."


@pytest.mark.slow
def test_page_has_no_overflow_or_broken_anchors(results_directory):
    with open_page(results_directory / "report.html") as browser_page:
        assert not any(has_overflow(browser_page, width) for width in (400, 1280))
        assert not has_overflow(browser_page, 720, "print")
        anchors = browser_page.eval_on_selector_all(
            "a[href^='#']", "all => all.map(a => a.hash.slice(1))"
        )
        ids = browser_page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
        assert set(map(unquote, anchors)) <= set(ids)
