"""Remove the results of samples that a study's sheet no longer lists."""

import logging
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from celltaxa.errors import format_examples

log = logging.getLogger(__name__)

_MAX_LISTED_SAMPLES = 24


def remove_stale_samples(study_directory: Path, current_names: Collection[str]) -> None:
    """Remove the outputs of `annotate_sample` for every sample that is not in `current_names`.

    Only a sample with a failure record, which each of these jobs writes, counts as an output.
    Any other file in its directory is kept.
    """
    record_paths = sorted(study_directory.glob("failures/samples/[!.]*.json"))
    stale_paths = [path for path in record_paths if path.stem not in current_names]
    for record_path in stale_paths:
        sample_directory = study_directory / "samples" / record_path.stem
        (sample_directory / "labels.csv").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(sample_directory / "report")
        with suppress(OSError):  # The directory is not empty.
            sample_directory.rmdir()
        record_path.unlink()
    if stale_paths:
        names = format_examples((path.stem for path in stale_paths), _MAX_LISTED_SAMPLES)
        log.warning("Removed the results of samples that are no longer in the sheet: %s.", names)
