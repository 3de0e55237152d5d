import re

import numpy as np
import pandas as pd
import pytest
from browser import PAPER_WIDTH, has_overflow, open_page

from celltaxa.datasets.simulated_neurons import write_simulated_neurons
from celltaxa.neurons.api import classify
from celltaxa.neurons.loading import read_neurons
from celltaxa.report.neurons import page
from celltaxa.report.neurons.svg import draw_thumbnail

MARKUP_LABEL = "<script>β 锥体神经元" + "_long" * 12


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulated")
    y_true = write_simulated_neurons(directory, 1, {"pyramidal": 14, "Purkinje": 14})
    given_labels = y_true.set_index("file")["label"].replace("pyramidal", MARKUP_LABEL)
    given_labels = given_labels.groupby(given_labels).head(10)
    given_labels[given_labels.index[given_labels == "Purkinje"][0]] = MARKUP_LABEL
    (directory / "z_broken.swc").write_text("1 1 0\n")
    return classify(directory, given_labels)


def find_card_tags(html):
    return re.findall(r'<h3>\S+\s+<span class="tag (\w+)">([^<]*)', html)


def test_report_orders_flagged_cards_first(result, tmp_path):
    page.write_report(result, tmp_path)
    html = (tmp_path / "report.html").read_text()
    tags = find_card_tags(html)
    assert len(tags) == 10
    assert tags[0][1].startswith("given as &lt;script&gt;β")
    assert (tags[1], tags[-1][0]) == (("bad", "unknown"), "good")
    assert "<script" not in html
    drawing_ids = re.findall(r'<use href="#(\w+)"', html)
    assert len(drawing_ids) == 9 * 4
    assert set(drawing_ids) == set(re.findall(r'<g id="(\w+)"', html))
    probabilities = pd.read_csv(tmp_path / "probabilities.csv", index_col="file")
    assert list(probabilities.index) == list(result.names)
    assert probabilities.sum(axis=1).between(0.5, 1 + 1e-5).all()


def test_report_limits_card_count_and_size(result, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_MAX_CARDS", 6)
    page.write_report(result, tmp_path)
    assert len(find_card_tags((tmp_path / "report.html").read_text())) == 6
    monkeypatch.setattr(page, "_MAX_PATH_BYTES", 1)
    page.write_report(result, tmp_path)
    assert "These are 1 of 10" in (tmp_path / "report.html").read_text()


def test_report_shows_most_influential_feature(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (41, 3)), columns=["p", "q", "r"])
    table["q"] += np.resize([0, 30], 41)
    table.loc[40, "q"] = 50.5
    page.write_report(classify(table.assign(label=[*["a", "b"] * 20, None])), tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert re.search(r"<tr><th>(\w)</th><td class=\"number\"><b>([\d.]+)", html).groups() == (
        "q",
        "50.5",
    )


def test_thumbnail_is_drawn_to_scale(tmp_path):
    (tmp_path / "a.swc").write_text("1 1 0 0 0 5 -1\n2 4 0 0 300 1 1\n3 2 0 0 -76 1 1\n")
    drawing = draw_thumbnail(read_neurons(tmp_path).thumbnails[0])
    assert drawing.paths == {"axon": "M200 312l0 76 ", "apical": "M200 312l0-300 "}
    assert (drawing.soma, drawing.scale_bar_length, drawing.scale_bar_micrometres) == (
        (200, 312),
        100,
        100,
    )


@pytest.mark.slow
def test_report_does_not_overflow_viewports(result, tmp_path):
    page.write_report(result, tmp_path)
    with open_page(tmp_path / "report.html") as browser_page:
        assert browser_page.evaluate("document.querySelector('use').getBBox().height") > 300
        assert not any([has_overflow(browser_page, 1280), has_overflow(browser_page, 400)])
        assert not has_overflow(browser_page, PAPER_WIDTH, "print")
