"""Show a progress bar in place of the job log, and then a summary of the run."""

import os
import re
import sys
import tempfile
from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from snakemake_logger_plugin_celltaxa.progress import Progress
from snakemake_logger_plugin_celltaxa.run_summary import RunSummary

_STDERR_DESCRIPTOR = 2
_TRACEBACK_FRAME = re.compile(r'\n  File ".*", line \d+, in .*')


class LogHandler(LogHandlerBase):
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    @property
    def writes_to_stream(self) -> bool:
        """False makes Snakemake print its own log, which these options request."""
        settings = self.common_settings
        return not (
            settings.dryrun
            or settings.verbose
            or settings.quiet
            or settings.printshellcmds
            or settings.debug_dag
        )

    def __post_init__(self) -> None:
        self._is_active = self.writes_to_stream
        if not self._is_active:
            return
        # Jobs inherit standard error, so it is captured and summarized at the end.
        sys.stderr.flush()
        self._terminal = os.fdopen(os.dup(_STDERR_DESCRIPTOR), "w", errors="replace")
        self._captured_stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        os.dup2(self._captured_stderr.fileno(), _STDERR_DESCRIPTOR)
        self._summary, self._progress = RunSummary(), Progress(self._terminal)
        self._startup_messages: list[str] = []

    def emit(self, record: LogRecord) -> None:
        if not self._is_active:
            return
        self._summary.add_record(record)
        event = getattr(record, "event", None)
        if self._summary.job_count:
            self._progress.set_state(
                self._summary.finished_count, self._summary.job_count, self._summary.running_rules
            )
        elif event != LogEvent.WORKFLOW_STARTED and record.msg != "None":
            message = self.format(record)
            if getattr(record, "exception", "") == "WorkflowError":  # A message for users.
                message = _TRACEBACK_FRAME.sub("", message)
            self._startup_messages.append(message)
            self._progress.set_state(0, 0, record.msg.partition("\n")[0])

    def close(self) -> None:
        if self._is_active:
            self._is_active = False
            self._progress.close()
            sys.stderr.flush()
            os.dup2(self._terminal.fileno(), _STDERR_DESCRIPTOR)
            with self._terminal, self._captured_stderr:
                self._captured_stderr.seek(0)
                stderr_lines = self._captured_stderr.read().splitlines()
                if self._summary.job_count or self._summary.is_up_to_date:
                    lines = self._summary.format_lines(stderr_lines)
                else:  # No job ran: --lint, --unlock, or an invalid config.
                    lines = stderr_lines + self._startup_messages
                self._terminal.writelines(f"{line}\n" for line in lines)
        super().close()
