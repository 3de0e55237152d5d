"""Collect Snakemake's log events, and format a short summary of the run."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.common import LogEvent

# With the progress lines and the fixed messages, the output has at most 40 lines.
_MAX_WARNING_LINES, _MAX_SUMMARY_LINES, _MAX_FAILURE_LINES, _MAX_ERROR_LINES = 3, 12, 10, 4
_LOG_TAIL_LINES = 4
# SIGINT reaches the jobs too, so their failures can be logged before the interrupt is.
_INTERRUPT_MARGIN_SECONDS = 1
_ERROR_LINE = re.compile(r"[\w.]*Error: ")
_TRACEBACK_OR_PROGRESS_LINE = re.compile(r"Traceback|\s|$|.*\d%\|")
# Snakemake logs these for any failed job. The job's own log has the error.
_GENERIC_FAILURE_MESSAGE = re.compile(
    "CalledProcessError|Exiting because a job execution failed|At least one job did not complete"
)


class RunSummary:
    def __init__(self) -> None:
        self.finished_count = self.job_count = 0
        self.is_up_to_date = False
        self._working_directory = Path.cwd()
        self._running_jobs: dict[int, Any] = {}
        self._failed_jobs: dict[int, Any] = {}
        self._job_titles: dict[int, str] = {}
        self._warnings: list[str] = []
        self._errors: list[str] = []
        self._report_paths_by_suffix: dict[str, Path] = {}
        self._full_log_path = ""
        self._interrupt_time = float("inf")

    @property
    def running_rules(self) -> str:
        return ", ".join(dict.fromkeys(job.rule_name for job in self._running_jobs.values()))

    def add_record(self, record: Any) -> None:
        """Update the state from `record`, a `LogRecord` with the fields of its event."""
        match getattr(record, "event", None):
            case LogEvent.WORKFLOW_STARTED:
                self._working_directory = Path(record.cwd)
            case LogEvent.RUN_INFO:
                self.job_count = record.stats["total"]
            case LogEvent.PROGRESS:
                self.finished_count, self.job_count = record.done, record.total
            case LogEvent.JOB_INFO:
                self._running_jobs[record.jobid] = record
                wildcards = ", ".join(record.wildcards.values())
                suffix = f" ({wildcards})" if wildcards else ""
                self._job_titles[record.jobid] = record.rule_name + suffix
            case LogEvent.JOB_ERROR:
                self._running_jobs.pop(record.jobid, None)
                self._failed_jobs[record.jobid] = record
            case LogEvent.JOB_FINISHED:
                self._failed_jobs.pop(record.job_id, None)  # A retry has succeeded.
                job = self._running_jobs.pop(record.job_id, None)
                if job and job.rule_name.endswith("report_page"):
                    paths = (self._working_directory / name for name in job.output)
                    self._report_paths_by_suffix = {path.suffix: path for path in paths}
            case _:
                self._add_message(record)

    def format_lines(self, stderr_lines: list[str]) -> list[str]:
        """Return the summary. `stderr_lines` is the captured standard error of the jobs."""
        failures = [
            self._format_failure(job)
            for job in self._failed_jobs.values()
            if job.created < self._interrupt_time
        ]
        failure_lines = {line.strip() for failure in failures for line in failure}
        warnings = [
            line
            for line in dict.fromkeys("\n".join(stderr_lines + self._warnings).splitlines())
            if line not in failure_lines and not _TRACEBACK_OR_PROGRESS_LINE.match(line)
        ]
        # Errors come first: a job that crashes before it opens its log writes only to stderr.
        warnings.sort(key=lambda line: not _ERROR_LINE.match(line))
        lines = _truncate_lines(warnings, _MAX_WARNING_LINES, "see the jobs' logs")
        if summary_path := self._report_paths_by_suffix.get(".txt"):
            summary = summary_path.read_text(encoding="utf-8").splitlines()
            lines += ["", *_truncate_lines(summary, _MAX_SUMMARY_LINES, "see the report"), ""]
        lines += _truncate_failures(failures)
        errors = "\n".join(dict.fromkeys(self._errors)).splitlines()
        lines += _truncate_lines(errors, _MAX_ERROR_LINES, "see the full log")
        if self.is_up_to_date:
            lines.append("Nothing to be done: every result is up to date.")
            if (last_report_path := self._working_directory / "results/report.html").exists():
                lines.append(f"The last report: {_shorten_path(last_report_path)}")
        if report_path := self._report_paths_by_suffix.get(".html"):
            lines.append(f"Report: {_shorten_path(report_path)}")
        is_incomplete = self.finished_count < self.job_count
        if is_incomplete and self._full_log_path:
            lines.append(f"The full log: {_shorten_path(self._full_log_path)}")
        if is_incomplete and not failures:
            lines.append("The run stopped early. Run it again to resume.")
        return lines

    def _add_message(self, record: logging.LogRecord) -> None:
        message, level = record.msg, record.levelno
        if message.startswith("Nothing to be done"):
            self.is_up_to_date = True
        elif message.startswith("Terminating processes on user request"):
            self._interrupt_time = record.created - _INTERRUPT_MARGIN_SECONDS
        elif message.startswith("Complete log"):
            self._full_log_path = message.partition(": ")[2]
        elif level >= logging.WARNING and not _GENERIC_FAILURE_MESSAGE.search(message):
            (self._errors if level >= logging.ERROR else self._warnings).append(message.strip())

    def _format_failure(self, job: Any) -> list[str]:
        title = self._job_titles.get(job.jobid, job.rule_name)
        log_paths = (self._working_directory / name for name in job.log)
        log_path = next(filter(Path.is_file, log_paths), None)
        # `rule_msg` is the executor's message, such as an exceeded time limit.
        error_lines = (log_path and _read_error_lines(log_path)) or (
            job.rule_msg
            or "Its log is empty. If no error is shown above, it may have run out of memory."
        ).splitlines()[:_LOG_TAIL_LINES]
        log_hint = f" Its log: {_shorten_path(log_path)}" if log_path else ""
        return [f"Failed: {title}.{log_hint}", *(f"  {line.strip()}" for line in error_lines)]


def _read_error_lines(log_path: Path) -> list[str]:
    """Return the log from its last error message on, or else its last lines."""
    lines = [line for line in log_path.read_text("utf-8", "replace").splitlines() if line.strip()]
    error_indices = [index for index, line in enumerate(lines) if _ERROR_LINE.match(line)]
    if error_indices:
        return _truncate_lines(lines[error_indices[-1] :], _MAX_FAILURE_LINES - 2, "see its log")
    return lines[-_LOG_TAIL_LINES:]


def _truncate_failures(failures: list[list[str]]) -> list[str]:
    lines: list[str] = []
    for index, failure in enumerate(failures):
        if len(lines) + len(failure) >= _MAX_FAILURE_LINES:
            return [*lines, f"... and {len(failures) - index} more failed."]
        lines += failure
    return lines


def _truncate_lines(lines: list[str], max_count: int, hint: str) -> list[str]:
    if len(lines) <= max_count:
        return lines
    return [*lines[: max_count - 1], f"... and {len(lines) - max_count + 1} more lines: {hint}."]


def _shorten_path(path: str | Path) -> str:
    return min(str(path), os.path.relpath(path), key=len)
