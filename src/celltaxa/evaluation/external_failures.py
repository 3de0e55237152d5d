"""Record an external method's failure, so that the other methods can finish."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from celltaxa.io.job_failures import record_failure


def record_method_failure(
    wildcards: Mapping[str, str], external_output: str, job_outputs: Any, job_log: str
) -> AbstractContextManager[None]:
    """Return a context that writes an error in reading `external_output` to the `failure` output.

    The record names the command's log: `job_log` without its last `answers` directory.
    """
    description = "method {run} on {dataset}".format(**wildcards)
    command_log = "/".join(job_log.rsplit("/answers/", 1))
    return record_failure(
        description, job_outputs["failure"], job_outputs, command_log, external_output
    )
