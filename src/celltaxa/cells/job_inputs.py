"""Read the cells of a workflow job, from its dataset config and its input paths."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from celltaxa.cells.dataset import DatasetConfig, get_local_matrix_path, read_dataset
from celltaxa.cells.io.matrix_market_files import is_matrix_market
from celltaxa.cells.sample import Sample
from celltaxa.cells.sample_selection import SampleSelector
from celltaxa.errors import InputError, format_examples
from celltaxa.io.job_failures import raise_recorded_error

InputPaths = Any
"""A job's input paths by role, such as `matrix` and `labels`. It has a mapping's `get`."""


def get_matrix_path(dataset_config: DatasetConfig, input_paths: InputPaths) -> Path:
    return get_local_matrix_path(dataset_config) or Path(input_paths["matrix"])


def read_job_dataset(dataset_config: DatasetConfig, input_paths: InputPaths) -> Sample:
    """Read the dataset of a job."""
    matrix_path = get_matrix_path(dataset_config, input_paths)
    return read_dataset(dataset_config, matrix_path, input_paths.get("labels"))


def read_study_sample(
    row: DatasetConfig,
    sibling_names: list[str],
    dataset_config: DatasetConfig,
    download_directory: str | None,
) -> Sample:
    """Read one `row` of a sample sheet, from `download_directory` or else from its `path`.

    `sibling_names` are the other samples whose rows name the same file.
    """
    if download_directory:
        path = _find_downloaded_matrix(Path(download_directory))
    elif not row["path"]:
        raise InputError("its `path` in the sheet is empty.")
    elif not (path := Path(row["path"])).exists():
        raise InputError(f"{path} is neither in the working directory nor beside the sheet.")
    selector = SampleSelector(row["name"], sibling_names, dataset_config.get("sample_column"))
    return replace(read_dataset(dataset_config, path, None, selector), name=row["name"])


def find_sibling_names(row: DatasetConfig, rows: Iterable[DatasetConfig]) -> list[str]:
    """Return the names of the other `rows` of a sample sheet that name the same file as `row`."""

    def get_location(each_row: DatasetConfig) -> object:
        return each_row.get("urls") or os.path.realpath(each_row["path"])

    location = get_location(row)
    return [other["name"] for other in rows if other != row and get_location(other) == location]


def _find_downloaded_matrix(directory: Path) -> Path:
    raise_recorded_error(directory)
    paths = sorted(directory.glob("[!.]*"))
    matrix_paths = list(filter(is_matrix_market, paths)) or paths
    if len(matrix_paths) > 1:
        raise InputError(
            f"it has several matrices: {format_examples(path.name for path in matrix_paths)}. "
            "Give one of them as `path` in a sample sheet."
        )
    return matrix_paths[0]
