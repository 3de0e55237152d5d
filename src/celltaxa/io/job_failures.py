"""Record the failure of one job, so that the other jobs finish, and report it at the end.

Snakemake skips every job that depends on a failed one. So a job that may fail writes a failure
record and empty placeholder outputs instead. Later jobs remove both, and the next run retries it.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_json
from celltaxa.io.intermediate_files import read_json

log = logging.getLogger(__name__)

ERROR_FILE_NAME = "problem.txt"
"""The file in a job's output directory that holds the job's error message, if it failed."""


@contextmanager
def record_failure(
    description: str,
    record_path: str,
    output_paths: Iterable[str],
    log_path: str,
    input_directory: str | None = None,
) -> Iterator[None]:
    """Write a JSON list to `record_path`: the failure of the block, or nothing if it succeeds.

    `input_directory` is an output of an earlier job, which a retry must create again.
    """
    try:
        yield
    except Exception as error:
        if not isinstance(error, InputError | OSError):
            log.info("The job failed:", exc_info=True)
        message = " ".join(str(error).split()) or type(error).__name__
        log.warning("Continuing without %s: %s", description, message)
        placeholders = [Path(path) for path in output_paths if path != record_path]
        for path in placeholders:
            path.touch() if path.suffix else path.mkdir(exist_ok=True)
        leftovers = [*map(str, placeholders), *filter(None, [input_directory])]
        failure = {"what": description, "problem": message, "log": log_path, "leftovers": leftovers}
        write_json([failure], record_path)
    else:
        write_json([], record_path)


def raise_recorded_error(directory: str | Path) -> None:
    """Raise the error that an earlier job recorded in its output `directory`, if any."""
    if (path := Path(directory, ERROR_FILE_NAME)).exists():
        raise InputError(path.read_text(encoding="utf-8"))


def read_error_message(record_path: str | Path) -> str:
    """Read the error message of a failure record; "" if the job succeeded."""
    return "".join(failure["problem"] for failure in read_json(record_path))


def remove_placeholders(record_paths: Iterable[str]) -> None:
    """Remove the placeholder outputs and the `input_directory` of each failed job."""
    for record_path in record_paths:
        for failure in read_json(record_path):
            for path in map(Path, failure["leftovers"]):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def report_failures(record_paths: Sequence[str]) -> None:
    """Raise an error that lists the failures, after removing their records to force a retry."""
    remove_placeholders(record_paths)
    failures = {path: failure for path in record_paths for failure in read_json(path)}
    for path in failures:
        Path(path).unlink()
    if failures:
        lines = ("\n  {what}: {problem} ({log})".format(**failure) for failure in failures.values())
        raise InputError(f"all else has finished, but {len(failures)} failed:{''.join(lines)}")
