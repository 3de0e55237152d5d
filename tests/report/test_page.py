import base64

import pytest

from celltaxa.report.page import format_count, format_percent, to_data_url


@pytest.mark.parametrize(
    ("fraction", "text"),
    [
        *[(0, "0%"), (1e-6, "<0.1%"), (0.034, "3.4%"), (0.0999, "10%"), (0.5, "50%")],
        *[(0.996, "99.6%"), (0.99999, ">99.9%"), (1, "100%")],
    ],
)
def test_percent_rounds_only_exact_bounds_to_0_and_100(fraction, text):
    assert format_percent(fraction) == text


def test_count_pluralizes_noun():
    assert [format_count(1, "cell"), format_count(1200, "cell")] == ["1 cell", "1,200 cells"]


def test_data_url_contains_image_bytes(tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG")
    header, content = to_data_url(tmp_path / "a.png").split(",")
    assert (header, base64.b64decode(content)) == ("data:image/png;base64", b"\x89PNG")
