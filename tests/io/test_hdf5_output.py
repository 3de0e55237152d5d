"""A failed HDF5 write gives a clear message and leaves no partial file."""

import os
import resource
import signal
import time

import h5py
import numpy as np
import pytest

from celltaxa.io.hdf5_writer import write_hdf5


def exceed_file_size_limit(path):
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    with h5py.File(path, "w") as file:
        for name in "abc":
            file.create_dataset(name, data=np.arange(10_000), chunks=(100,))


def kill_writer(path):
    path.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt_parent(path):
    path.write_text("half")
    time.sleep(0.1)
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(30)


@pytest.mark.parametrize(
    ("write", "exception_type", "message"),
    [
        (exceed_file_size_limit, OSError, "copy.h5ad: File too large."),
        (kill_writer, OSError, "copy.h5ad: the writer process was killed"),
        (interrupt_parent, KeyboardInterrupt, "copy.h5ad was not written"),
    ],
)
def test_failed_write_keeps_existing_file(tmp_path, caplog, write, exception_type, message):
    (path := tmp_path / "copy.h5ad").write_text("old")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # Unset in background jobs.
    with pytest.raises(exception_type) as error_info:
        write_hdf5(write, path)
    signal.signal(signal.SIGINT, handler)
    assert message in f"{error_info.value} {caplog.text}"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
