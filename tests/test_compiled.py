"""JIT compilation with a stale or an unwritable cache."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

KERNEL_TEMPLATE = (
    "from celltaxa.compiled import jit\n{imports}\n@jit()\ndef {name}():\n    return {value}\n"
)


def run_outer_kernel(directory, inner_value, **environment):
    directory.mkdir(exist_ok=True)
    (directory / "inner.py").write_text(
        KERNEL_TEMPLATE.format(imports="", name="inner", value=inner_value)
    )
    if not (outer := directory / "outer.py").exists():
        outer.write_text(
            KERNEL_TEMPLATE.format(imports="from inner import inner", name="outer", value="inner()")
        )
    command = [sys.executable, "-B", "-c", "from outer import outer; print(outer())"]
    return int(subprocess.check_output(command, cwd=directory, env=os.environ | environment))


def test_callee_change_invalidates_cache(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run_outer_kernel(tmp_path / "code", 1, **cache) == 1
    assert list(tmp_path.glob("cache/**/*.nbc"))
    assert run_outer_kernel(tmp_path / "code", 2, **cache) == 2


def test_jit_runs_without_writable_cache(tmp_path):
    # A regular file at each directory's path prevents writes, even by root.
    (blocking_file := tmp_path / "__pycache__").touch()
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocking_file))
    assert run_outer_kernel(tmp_path, 3, **environment) == 3
