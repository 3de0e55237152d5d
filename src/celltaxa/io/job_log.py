"""The log file of one workflow job, which ends with the job's run time and peak memory."""

import logging
import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from celltaxa.errors import InputError

log = logging.getLogger(__name__)

_COST_FORMAT = "Finished in %.2f s, with %d MB at most."
_COST_PATTERN = re.compile(r"Finished in ([\d.]+) s, with (\d+) MB at most\.\n\Z")


@contextmanager
def log_job(path: str | Path) -> Iterator[None]:
    """Log to `path`, and warnings to stderr too. An InputError exits without a traceback."""
    stderr_handler = logging.StreamHandler()
    stderr_handler.setLevel(logging.WARNING)
    file_handler = logging.FileHandler(path, "w", encoding="utf-8")
    logging.basicConfig(format="%(message)s", handlers=[file_handler, stderr_handler], force=True)
    logging.getLogger("celltaxa").setLevel(logging.INFO)
    logging.captureWarnings(True)
    # The CPU time so far is that of the imports, which count towards the job's run time.
    start_time = time.perf_counter() - time.process_time()
    try:
        yield
    except (InputError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        log.exception("The job failed:")
        sys.exit(1)
    log.info(_COST_FORMAT, time.perf_counter() - start_time, get_peak_memory_mb())


def get_peak_memory_mb() -> int:
    """Return the peak resident set size of this process, in megabytes."""
    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return max_rss >> (20 if sys.platform == "darwin" else 10)  # Bytes on macOS, else kilobytes.


def read_cost(log_path: Path) -> tuple[float, int] | None:
    """Return the seconds and megabytes in a job's log; None if the job did not finish."""
    match = _COST_PATTERN.search(log_path.read_text(encoding="utf-8"))
    return (float(match[1]), int(match[2])) if match else None
