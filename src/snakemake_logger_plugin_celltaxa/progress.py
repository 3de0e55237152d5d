"""A progress bar that is redrawn on a terminal, and printed a few times to any other stream."""

import threading
import time
from typing import TextIO

from tqdm import tqdm

_BAR_FORMAT = "{percentage:3.0f}%|{bar:24}| {n} of {total} jobs, {elapsed}  {desc}"
_REFRESH_SECONDS = 0.25
_PRINT_TIMES_SECONDS = (10, 60, 300, 1800, 7200)


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._start_time = stream, time.monotonic()
        self._print_times = list(_PRINT_TIMES_SECONDS)
        self._bar = tqdm(file=stream, bar_format="{desc}", disable=None, dynamic_ncols=True)
        self._finished_count = self._job_count = 0
        self._description = ""
        # A thread updates the elapsed time during a long job, when no event arrives.
        self._closed = threading.Event()
        self._refresh_thread = threading.Thread(target=self._refresh_until_closed, daemon=True)
        self._refresh_thread.start()

    def set_state(self, finished_count: int, job_count: int, description: str) -> None:
        """Set what the next refresh shows. With `job_count=0`, that is only `description`."""
        self._finished_count, self._job_count = finished_count, job_count
        self._description = description

    def close(self) -> None:
        self._closed.set()
        self._refresh_thread.join()
        self._bar.leave = False
        self._bar.close()
        if self._job_count:
            self._description = ""
            self._print_line()

    def _refresh_until_closed(self) -> None:
        while not self._closed.wait(_REFRESH_SECONDS):
            elapsed = self._get_elapsed_seconds()
            if not self._bar.disable:
                self._bar.n, self._bar.total = self._finished_count, self._job_count
                self._bar.bar_format = _BAR_FORMAT if self._job_count else "{desc}"
                self._bar.set_description_str(self._description)
            elif self._job_count and self._print_times and elapsed > self._print_times[0]:
                self._print_times = [seconds for seconds in self._print_times if seconds > elapsed]
                self._print_line()

    def _get_elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def _print_line(self) -> None:
        line = tqdm.format_meter(
            self._finished_count,
            self._job_count,
            self._get_elapsed_seconds(),
            prefix=self._description,
            ascii=True,
            bar_format=_BAR_FORMAT,
        )
        print(line.rstrip(), file=self._stream, flush=True)
