"""Device selection, with mock GPUs."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from celltaxa.errors import InputError
from celltaxa.papers.scafg.gcn import device
from celltaxa.papers.scafg.gcn.device import acquire_device


@pytest.fixture
def gpu_names(monkeypatch, tmp_path):
    """A mutable list of the visible GPUs' names. A kernel raises on the GPU named `old`."""
    names = []

    def run_test_kernel(index):
        if names[index] == "old":
            raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(device, "_run_test_kernel", run_test_kernel)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(names))
    monkeypatch.setattr(torch.cuda, "device_count", names.__len__)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda index: SimpleNamespace(uuid=names[index])
    )
    return names


def get_device_name(name="auto"):
    with acquire_device(name) as acquired:
        return str(acquired)


def test_without_gpu_auto_uses_cpu_and_cuda_raises(gpu_names, caplog):
    assert get_device_name() == "cpu"
    assert not caplog.text
    with pytest.raises(InputError, match="finds no CUDA device"):
        get_device_name("cuda")


def test_unsupported_gpu_is_skipped(gpu_names, caplog):
    gpu_names.append("old")
    assert get_device_name() == "cpu"
    assert "GPU 0: CUDA error: no kernel image is available. Training on the CPU" in caplog.text
    with pytest.raises(InputError, match="no kernel image"):
        get_device_name("cuda")
    gpu_names.append("new")
    assert (get_device_name(), get_device_name("cpu")) == ("cuda:1", "cpu")


def test_jobs_lock_distinct_gpus_then_block(gpu_names):
    gpu_names.extend("ab")
    with ThreadPoolExecutor() as pool, acquire_device("auto") as first:
        with acquire_device("auto") as second:
            third = pool.submit(get_device_name)
            with pytest.raises(TimeoutError):
                third.result(0.4)
        assert [str(first), str(second), third.result(30)] == ["cuda:0", "cuda:1", "cuda:1"]


def test_training_error_propagates_and_releases_lock(gpu_names):
    gpu_names.append("a")
    with pytest.raises(RuntimeError, match="out of memory"), acquire_device("auto"):
        raise RuntimeError("out of memory")
    assert get_device_name() == "cuda:0"
