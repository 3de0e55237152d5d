import re

import numpy as np
import pandas as pd
import pytest
from browser import PAPER_WIDTH, has_overflow, open_page

from celltaxa.report.cohort.page import write_cohort_page
from celltaxa.report.cohort.plot import plot_composition

LABELS = ["γδ T/NK", "<b>B</b> $x$", "CD4-positive, alpha-beta central memory T cell", "unknown"]


def write_simulated_page(directory, size, labels=LABELS, failed=1, condition="group"):
    """Simulated counts. The first samples failed, and the last is odd."""
    rng = np.random.default_rng(0)
    names = [f"s #{number}" for number in range(size)]
    samples = pd.DataFrame({"sample": names, "group": np.resize(["control", "treated"], size)})
    composition = samples[failed:].merge(pd.DataFrame({"label": labels}), how="cross")
    composition["cells"] = rng.poisson(rng.gamma(4, 200 / (1 + composition.index % len(labels))))
    samples = samples.assign(
        cells=samples["sample"].map(composition.groupby("sample")["cells"].sum()),
        unknown=0.01,
        confidence=0.95,
        odd=[""] * (size - 1) + ["Only 12 cells."],
        problem=["<i>No such file</i>"] * failed + [""] * (size - failed),
        page=[f"samples/{name}/report.html" for name in names],
    )
    figures = [directory / "composition.png"]
    write_cohort_page("study", composition, samples, condition, directory / "report.html", figures)
    assert figures[0].read_bytes().startswith(b"\x89PNG")
    return (directory / "report.html").read_text()


def test_page_links_samples_and_lists_failures_and_outliers(tmp_path):
    page = write_simulated_page(tmp_path, 3, condition=None)
    links = re.findall(r'href="samples/(.*?)/report.html"', page)
    assert links == ["s%20%232", "s%20%231", "s%20%232"]
    assert "s #0</th><td>&lt;i&gt;No such file" in page
    assert "<td>Only 12 cells.</td>" in page
    assert "<b>B</b>" not in page


def test_page_renders_when_all_samples_failed(tmp_path):
    assert "2 samples failed" in write_simulated_page(tmp_path, 2, failed=2)


def test_plot_has_one_dot_per_sample():
    proportions = pd.DataFrame({"a": [0.1, 0.2, 0.6], "b": [0.9, 0.8, 0.4]})
    panels = plot_composition(proportions, pd.Series(["x", "y", "x"])).axes
    assert [line.get_xdata().tolist() for line in panels[1].lines] == [[90, 40], [80]]
    assert [text.get_text() for text in panels[0].get_yticklabels()] == ["x (2)", "y (1)"]


@pytest.mark.slow
def test_page_of_200_samples_fits_screen_and_print(tmp_path):
    write_simulated_page(tmp_path, 200)
    with open_page(tmp_path / "report.html") as page:
        assert page.locator("#samples a").count() == 199
        assert page.evaluate("document.querySelector('img').naturalWidth") > 0
        assert not has_overflow(page, 400)
        assert not has_overflow(page, PAPER_WIDTH, "print")
