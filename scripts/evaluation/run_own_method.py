"""Run an external method's command once for each trial.

This runs in the method's own environment, so it uses only the standard library of Python 3.7.
"""

import json
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

INPUT_DIRECTORY = Path(snakemake.input["external_input"])
OUTPUT_DIRECTORY = Path(snakemake.output["external_output"])
LOG_PATH = Path(snakemake.log[0])
LOG_TAIL_LINES, LOG_TAIL_CHARACTERS = 3, 400
SYMLINK_ROOT = "/tmp"  # POSIX guarantees it, whatever TMPDIR is.


def get_shell_safe_path(path: Path, cleanup: ExitStack) -> Path:
    """Return `path` if it has no shell metacharacter, or else a temporary symlink that has none.

    No quoting is right in every context: a placeholder can be bare, in either kind of quotes, or
    in the source text of a second interpreter (`bash -c`, `Rscript -e`). A safe path needs none.
    """
    if shlex.quote(str(path)) == str(path):
        return path
    link_directory = cleanup.enter_context(tempfile.TemporaryDirectory(dir=SYMLINK_ROOT))
    link = Path(link_directory, "link")
    link.symlink_to(path.resolve())
    return link


def run_command(command: str, output_path: Path) -> str:
    """Run `command` in bash. Return an error message, or "" if it wrote `output_path`."""
    with LOG_PATH.open("a", encoding="utf-8") as log:
        print("$", command, file=log, flush=True)
        log_offset = log.tell()
        arguments = ["bash", "-eo", "pipefail", "-c", command]
        exit_status = subprocess.call(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    if exit_status == 0 and output_path.is_file():
        return ""
    log_lines = LOG_PATH.read_bytes()[log_offset:].decode(errors="replace").strip().splitlines()
    log_tail = " ".join(log_lines[-LOG_TAIL_LINES:])[-LOG_TAIL_CHARACTERS:]
    error = f"exited with status {exit_status}" if exit_status else "wrote no file to {out}"
    if snakemake.params["has_conda"]:
        error += " (its conda environment is used only with --sdm conda)"
    return f"the command {error}. {log_tail}"


def run_trials(directory: Path, peer_script: Path) -> None:
    """Run each trial on copies in `directory`, which isolate it from other trials' labels."""
    data_path = shutil.copy(
        next(INPUT_DIRECTORY.glob(f"{snakemake.wildcards['data_type']}.*")), directory
    )
    labels_path, output_path = directory / "labels.csv", directory / "out.csv"
    placeholders = {
        "cells": data_path,
        "neurons": data_path,
        "labels": labels_path,
        "out": output_path,
        "peers": peer_script,
        "threads": snakemake.threads,
    }
    # All other braces belong to the shell, awk or R.
    command = re.sub(
        r"(?<!\$)\{(" + "|".join(placeholders) + r")\}",
        lambda match: str(placeholders[match[1]]),
        snakemake.params["command"],
    )
    trial_paths = sorted(
        path
        for pattern in snakemake.params["trial_patterns"]
        for path in INPUT_DIRECTORY.glob(f"labels/{pattern}")
    )
    start_time = time.perf_counter()
    for trial_path in trial_paths:
        shutil.copy(trial_path, labels_path)
        error_message = run_command(command, output_path)
        if error_message:
            (OUTPUT_DIRECTORY / "problem.txt").write_text(error_message, encoding="utf-8")
            return
        shutil.move(str(output_path), OUTPUT_DIRECTORY / trial_path.name)
    max_rss = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    cost = {
        "seconds": (time.perf_counter() - start_time) / max(1, len(trial_paths)),
        "peak_mb": max_rss >> (20 if sys.platform == "darwin" else 10),
    }
    (OUTPUT_DIRECTORY / "cost.json").write_text(json.dumps(cost))


OUTPUT_DIRECTORY.mkdir(parents=True)
LOG_PATH.write_text("")
with ExitStack() as stack:
    temporary_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    run_trials(
        get_shell_safe_path(temporary_directory, stack),
        get_shell_safe_path(Path(snakemake.params["peers"]), stack),
    )
