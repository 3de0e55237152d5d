"""Measure many tracings into one table."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from celltaxa.errors import InputError, format_examples
from celltaxa.neurons.io.batch import map_tracings
from celltaxa.neurons.io.discovery import find_tracings
from celltaxa.neurons.io.formats import PathLike
from celltaxa.neurons.io.morphology import APICAL, AXON, BASAL, SOMA, Morphology
from celltaxa.neurons.morphometry.accumulator import Accumulator, compute_statistics
from celltaxa.neurons.morphometry.functions import (
    COUNT_FUNCTIONS,
    DEFAULT_STATISTIC,
    FUNCTIONS,
    NODE_TYPES,
    STATISTICS,
    Function,
)
from celltaxa.neurons.morphometry.single_neuron import measure_morphology

logger = logging.getLogger(__name__)

_MAX_LISTED_TYPES = 10


def measure(
    paths: PathLike | Iterable[PathLike],
    *,
    statistics: str | Sequence[str] = (),
    types: str | Sequence[str | int] | None = None,
    scale: float = 1.0,
    principal_axes: bool = False,
    threads: int | None = None,
) -> pd.DataFrame:
    """Compute L-Measure's 43 functions (Scorcioni et al. 2008) for SWC or Neurolucida ASC files.

    Args:
        paths: Files, or directories to search recursively.
        statistics: Any of count, sum, min, max, mean and sd, or "all". Each adds a column for every
            function, such as `Length_mean`.
        types: Measure only these nodes: soma, axon, basal, apical, dendrite, or SWC type numbers.
        scale: Micrometres per unit of the files.
        principal_axes: Measure Height, Width and Depth along the principal axes, in that order.
        threads: The number of files to measure concurrently; by default, one per core.

    Returns:
        One row per file: `file`, then the functions, with NaN for an undefined value. An invalid
        file has no row, and `attrs["broken"]` maps it to its line number and cause.
        `attrs["skipped"]` maps duplicates and unsupported formats to the reason. Both are logged.
    """
    extra_statistics = _parse_statistics(statistics)
    type_codes = None if types is None else _parse_types(types)

    def measure_tracing(morphology: Morphology) -> tuple[Accumulator, set[int]]:
        file_types = set() if type_codes is None else set(np.unique(morphology.types).tolist())
        return measure_morphology(morphology, type_codes, principal_axes), file_types

    listing = find_tracings(paths)
    listing.log_unread_files()
    results, errors = map_tracings(measure_tracing, listing.files, scale, threads)
    types_by_file = {file: file_types for file, (_, file_types) in results.items()}
    _warn_of_excluded_types(types_by_file, type_codes or [])

    values = compute_statistics(np.array([accumulator for accumulator, _ in results.values()]))
    default_statistics = DEFAULT_STATISTIC | dict.fromkeys(COUNT_FUNCTIONS, "count")
    columns = {name: values[default_statistics[name]][:, Function[name]] for name in FUNCTIONS}
    columns |= {
        f"{name}_{statistic}": values[statistic][:, Function[name]]
        for name in FUNCTIONS
        for statistic in extra_statistics
    }
    table = pd.DataFrame({"file": list(results), **columns})
    table.attrs["broken"] = errors
    table.attrs["skipped"] = listing.skipped
    return table


def _warn_of_excluded_types(types_by_file: dict[str, set[int]], requested_types: list[int]) -> None:
    """Warn of non-standard node types outside `requested_types`: they may be dendrite or axon."""
    expected_types = {SOMA, AXON, BASAL, APICAL, *requested_types}
    excluded_types = {file: types - expected_types for file, types in types_by_file.items()}
    if names := [Path(file).name for file, types in excluded_types.items() if types]:
        logger.warning(
            "%d of %d files (%s) have nodes of type %s, which --types excludes. "
            "Add these numbers to --types to measure them.",
            *(len(names), len(excluded_types), format_examples(names)),
            ", ".join(map(str, sorted(set().union(*excluded_types.values()))[:_MAX_LISTED_TYPES])),
        )


def _parse_statistics(statistics: str | Sequence[str]) -> Sequence[str]:
    names = _split_option(statistics)
    for name in names:
        if name not in (*STATISTICS, "all"):
            raise InputError(f"statistics={name!r} is not one of {', '.join(STATISTICS)} or all.")
    return STATISTICS if "all" in names else names


def _parse_types(types: str | Sequence[str | int]) -> list[int]:
    type_codes: list[int] = []
    for name in _split_option(types):
        if name not in NODE_TYPES and not name.isdecimal():
            raise InputError(
                f"types={name!r} is not one of {', '.join(NODE_TYPES)} or an SWC type number."
            )
        type_codes += NODE_TYPES.get(name) or [int(name)]
    return type_codes


def _split_option(option: str | Sequence[str | int]) -> list[str]:
    items = option.split(",") if isinstance(option, str) else map(str, option)
    return [item.strip().lower() for item in items]
