import pytest

from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.reading import read_markers


@pytest.fixture
def text_reader(tmp_path):
    """A function that writes a marker file and reads it, with keywords as `MarkerOptions`."""

    def read_text(text, name="markers.txt", tissue=None, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_markers(tmp_path / name, tissue, MarkerOptions.from_mapping(options))

    return read_text
