"""Write an HDF5 file in a child process.

On a full disk the HDF5 library can crash the process, and h5py suppresses a SIGINT that arrives
during a finalizer. The parent process detects both, and removes the incomplete file.
"""

import multiprocessing
import os
import re
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from celltaxa.io.atomic_write import write_atomically

_MAX_MESSAGE_LENGTH = 2000  # Less than a pipe's buffer, so that sending never blocks.


def write_hdf5(write: Callable[[Path], object], path: str | Path) -> None:
    """Call `write` with a temporary path, and move the file to `path` on success."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with write_atomically(path) as temporary_path:
        process = context.Process(target=_run_writer, args=(write, temporary_path, sender))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
            process.join()
        if process.exitcode:
            message = "the writer process was killed, probably for lack of memory or disk space"
            if receiver.poll():
                message = receiver.recv()
            if errno_match := re.search(r"errno =? ?(\d+)", message, re.IGNORECASE):
                message = os.strerror(int(errno_match[1]))
            raise OSError(f"Could not write {path}: {message}.")


def _run_writer(write: Callable[[Path], object], path: Path, sender: Connection) -> None:
    def exit_with_error(error: BaseException | None) -> NoReturn:
        messages = []
        while error is not None:
            messages.append(str(error) or type(error).__name__)
            error = error.__context__
        sender.send(messages[-1][:_MAX_MESSAGE_LENGTH])
        os._exit(1)  # Skips finalizers, because closing the file is what crashes.

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.excepthook = lambda _type, error, _traceback: exit_with_error(error)
    sys.unraisablehook = lambda unraisable: exit_with_error(unraisable.exc_value)
    try:
        write(path)
    except Exception as error:
        exit_with_error(error)
