"""Labels and sample sheets from a GEO series' SOFT metadata."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import GEOparse
import pandas as pd

from celltaxa.datasets.geo_urls import replace_geo_root
from celltaxa.datasets.matrix_market_names import (
    AXIS_BY_KEYWORD,
    LIST_NAME,
    MATRIX_NAME,
    find_axis_keyword,
)
from celltaxa.errors import InputError, format_examples
from celltaxa.io.read_errors import add_path_to_errors

log = logging.getLogger(__name__)

Metadata = Mapping[str, list[str]]

_HDF5_NAME = re.compile(r".*(?<!molecule_info)\.(?:h5|h5ad)(?:\.gz)?")
_UNFILTERED = re.compile(r"(?<![a-z])(?:raw|unfiltered)(?![a-z])")
# ATAC fragments are a .tsv file of gigabytes, and never a list of genes or cells.
_FRAGMENTS = "fragments.tsv"
_MAX_EXAMPLES = 12


def read_characteristic(
    soft_path: Path, characteristic: str, title: str | None = None, cell: str = r"\1"
) -> dict[str, str]:
    """Map each sample's name in the matrix to its value of `characteristic`.

    The keys are each sample's accession and title. With the regular expression `title`, the key
    is instead the template `cell`, expanded with the groups that match the sample's title.
    """
    values: dict[str, str] = {}
    available_keys: set[str] = set()
    for accession, sample in _read_series(soft_path).gsms.items():
        characteristics = _parse_characteristics(sample.metadata)
        available_keys |= characteristics.keys()
        if (value := characteristics.get(characteristic.casefold())) is None:
            continue
        sample_title = sample.metadata["title"][0]
        if title is None:
            values[accession] = values[sample_title] = value
        elif match := re.search(title, sample_title):
            values[match.expand(cell)] = value
    if not values:
        title_clause = f" and a title that matches title={title!r}" if title else ""
        raise InputError(
            f"{soft_path}: no sample has the characteristic {characteristic!r}{title_clause}. "
            f"Available characteristics: {format_examples(sorted(available_keys), _MAX_EXAMPLES)}."
        )
    return values


def build_series_sheet(soft_path: Path, geo_url: str, keep: str = "") -> pd.DataFrame:
    """Build a sample sheet: accession, file URLs as `path`, title and characteristics.

    `keep` is a regular expression that a sample's accession or title must match.
    """
    try:
        keep_pattern = re.compile(keep)
    except re.error as error:
        raise InputError(f"keep={keep!r} is not a regular expression: {error}.") from error
    series, rows, skipped_accessions = _read_series(soft_path), [], []
    series_urls = _get_supplementary_urls(series.metadata)
    for accession, sample in series.gsms.items():
        title = sample.metadata["title"][0]
        if not (keep_pattern.search(accession) or keep_pattern.search(title)):
            continue
        if not (urls := _select_matrix_urls(_get_supplementary_urls(sample.metadata), series_urls)):
            skipped_accessions.append(accession)
            continue
        urls = [replace_geo_root(url, geo_url) for url in urls]
        row = {"sample": accession, "path": urls, "title": title}
        items = _parse_characteristics(sample.metadata).items()
        rows.append(row | {f"{key}_" if key in row else key: value for key, value in items})
    if not rows:
        keep_clause = f" that matches keep={keep!r}" if keep else ""
        raise InputError(
            f"{soft_path.name}: no sample{keep_clause} has a 10x triplet or an h5 file of its own. "
            "For one matrix of the whole series, use `source` with `geo`."
        )
    if skipped_accessions:
        log.warning(
            "Skipped %d samples with no 10x triplet or h5 file: %s.",
            len(skipped_accessions),
            format_examples(skipped_accessions, _MAX_EXAMPLES),
        )
    return pd.DataFrame(rows).fillna("")


def _select_matrix_urls(sample_urls: list[str], series_urls: list[str]) -> list[str]:
    """Select a sample's HDF5 file, or else its Matrix Market file with its genes and cells.

    Every candidate list is selected, and the reader chooses among them. The series' lists are
    used for an axis for which the sample has none.
    """
    matrix_urls = _drop_unfiltered(
        [url for url in sample_urls if _has_name(url, _HDF5_NAME) or _has_name(url, MATRIX_NAME)]
    )
    hdf5_urls = [url for url in matrix_urls if _has_name(url, _HDF5_NAME)]
    if hdf5_urls or not matrix_urls:
        return hdf5_urls
    matrix_name, selected_urls = _get_file_name(matrix_urls[0]), list(matrix_urls)
    for axis in ("cells", "genes"):
        list_urls = _select_list_urls(sample_urls, matrix_name, axis)
        list_urls = list_urls or _select_list_urls(series_urls, matrix_name, axis)
        is_unfiltered = _UNFILTERED.search(matrix_name)
        selected_urls += list_urls if is_unfiltered else _drop_unfiltered(list_urls)
    return selected_urls


def _select_list_urls(urls: list[str], matrix_name: str, axis: str) -> list[str]:
    return [
        url
        for url in urls
        if _has_name(url, LIST_NAME)
        and not _has_name(url, MATRIX_NAME)
        and _FRAGMENTS not in (name := _get_file_name(url))
        and (keyword := find_axis_keyword(name, matrix_name))
        and AXIS_BY_KEYWORD[keyword] == axis
    ]


def _drop_unfiltered(urls: list[str]) -> list[str]:
    """Drop the files that include empty droplets, unless no others exist."""
    return [url for url in urls if not _UNFILTERED.search(_get_file_name(url))] or urls


def _has_name(url: str, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch(_get_file_name(url)))


def _get_file_name(url: str) -> str:
    return unquote(url.rpartition("/")[2]).lower()


def _get_supplementary_urls(metadata: Metadata) -> list[str]:
    return [url for key in metadata if key.startswith("supplementary_f") for url in metadata[key]]


def _read_series(soft_path: Path) -> Any:
    with add_path_to_errors(soft_path):
        return GEOparse.get_GEO(filepath=str(soft_path), geotype="GSE", silent=True)


def _parse_characteristics(metadata: Metadata) -> dict[str, str]:
    fields = (line.partition(":") for line in metadata.get("characteristics_ch1", []))
    return {key.strip().casefold(): value.strip() for key, colon, value in fields if colon}
