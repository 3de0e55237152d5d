"""Read the markers of a dataset config, without importing the classifiers."""

from collections.abc import Mapping
from typing import Any

from celltaxa.cells.markers.lists import MarkerLists
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.reading import read_markers


def read_configured_markers(dataset_config: Mapping[str, Any]) -> MarkerLists | None:
    if not (source := dataset_config.get("markers")):
        return None
    options = MarkerOptions.from_mapping(dataset_config.get("marker_options"))
    return read_markers(source, dataset_config.get("tissue"), options)
