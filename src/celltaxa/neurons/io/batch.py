"""Apply a function to many tracings in parallel, and collect the errors of invalid files."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from celltaxa.errors import InputError, format_examples
from celltaxa.neurons.io.morphology import NO_NODE, SOMA, Morphology
from celltaxa.neurons.io.reader import read_tracing

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_MIN_FILES_PER_PROCESS = 400  # Starting a process takes longer than processing fewer files.
_MIN_SCALE, _MAX_SCALE = 1e-9, 1e9


def map_tracings(
    function: Callable[[Morphology], Result],
    files: list[str],
    scale: float = 1.0,
    threads: int | None = None,
    holds_gil: bool = False,
) -> tuple[dict[str, Result], dict[str, str]]:
    """Return `function`'s result for each valid file, and the error message for each invalid one.

    Errors are logged, and `InputError` is raised only if no file is valid. `threads` defaults to
    the available cores. If `holds_gil`, the workers are processes instead of threads.
    """
    if not _MIN_SCALE <= scale <= _MAX_SCALE:
        raise InputError(f"scale is micrometres per file unit, from 1e-9 to 1e9, not {scale}.")

    working_directory = Path.cwd()  # A reused worker process keeps its initial working directory.

    def process_file(file: str) -> tuple[Result, list[str]] | str:
        try:
            morphology = read_tracing(path := working_directory / file, scale)
        except InputError as error:
            return str(error).removeprefix(f"{path}: ")
        return function(morphology), _list_irregularities(morphology)

    results: dict[str, Result] = {}
    errors: dict[str, str] = {}
    files_by_irregularity: dict[str, list[str]] = {}
    worker_count = threads or cpu_count()
    if holds_gil:
        worker_count = max(1, min(worker_count, len(files) // _MIN_FILES_PER_PROCESS))
    backend = "loky" if holds_gil else "threading"
    pool = Parallel(worker_count, backend, "generator", pre_dispatch="all")
    outcomes = zip(files, pool(map(delayed(process_file), files)), strict=True)
    for file, outcome in tqdm(outcomes, total=len(files), unit="file", delay=2, disable=None):
        if isinstance(outcome, str):
            errors[file] = outcome
            continue
        results[file], irregularities = outcome
        for irregularity in irregularities:
            files_by_irregularity.setdefault(irregularity, []).append(file)

    for irregularity, affected_files in files_by_irregularity.items():
        names = format_examples(Path(file).name for file in affected_files)
        logger.info(
            "%d of %d files (%s): %s.", len(affected_files), len(files), names, irregularity
        )
    error_messages = [f"{file}: {message}" for file, message in errors.items()]
    if not results:
        raise InputError("\n".join(["No tracing could be read.", *error_messages]))
    for message in error_messages:
        logger.warning("%s", message)
    return results, errors


def _list_irregularities(morphology: Morphology) -> list[str]:
    is_root = morphology.parents == NO_NODE
    conditions = {
        "no soma, so distances run from the first root": SOMA not in morphology.types[is_root],
        "several roots; every component is measured": np.count_nonzero(is_root) > 1,
        "some radii are negative or NA, and count as unknown": np.isnan(morphology.radii).any(),
    }
    return [message for message, is_true in conditions.items() if is_true]
