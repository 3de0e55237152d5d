"""Select the training device: a working GPU that no other celltaxa job has locked, or the CPU."""

import logging
import os
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from celltaxa.errors import InputError

log = logging.getLogger(__name__)

_LOCK_TIMEOUT_SECONDS = 0.1


@contextmanager
def acquire_device(name: str) -> Iterator[torch.device]:
    """Yield the device for `auto`, `cpu` or `cuda`. Block while every working GPU is locked."""
    gpu_count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    gpu_indices, errors = deque(range(gpu_count)), []
    while gpu_indices:
        index = gpu_indices.popleft()
        with ExitStack() as stack:
            try:
                stack.enter_context(_create_gpu_lock(index))
                stack.enter_context(torch.cuda.device(index))
                _run_test_kernel(index)
            except Timeout:
                gpu_indices.append(index)
            except Exception as error:  # torch raises three unrelated exception types here.
                errors.append(f"GPU {index}: {error}".splitlines()[0])
            else:
                yield torch.device("cuda", index)
                return
    error_message = f"PyTorch {torch.__version__} " + (
        f"cannot run on {'; '.join(errors)}" if errors else "finds no CUDA device"
    )
    if name == "cuda":
        raise InputError(
            f"`device: cuda` was requested, but {error_message}. "
            "Use `device: auto` or `cpu`, or a build of PyTorch for your GPU."
        )
    if errors:
        log.warning("%s. Training on the CPU instead.", error_message)
    yield torch.device("cpu")


def _create_gpu_lock(index: int) -> FileLock:
    # A GPU's index depends on CUDA_VISIBLE_DEVICES, so the lock is named by its UUID.
    name = f"celltaxa-{os.getuid()}-gpu-{torch.cuda.get_device_properties(index).uuid}.lock"
    return FileLock(Path(tempfile.gettempdir(), name), timeout=_LOCK_TIMEOUT_SECONDS)


def _run_test_kernel(index: int) -> None:
    """Raise on an unsupported GPU architecture, for which `is_available` still returns True."""
    ones = torch.ones(2, 2, device=torch.device("cuda", index))
    (ones @ ones).sum().item()
