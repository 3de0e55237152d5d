"""The jobs of a multi-sample study, which depend on its sample sheet."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .contents import compute_digests, compute_mirror_digests
from .context import Context, InputPaths, Wildcards
from .input_files import get_file_name
from .resources import BASE_MEMORY_MB, estimate_matrix_memory, get_input_size_mb, scale_with_input
from .settings import Config, select_datasets

_DOWNLOAD_DIRECTORY = "<resources>/cells/{dataset}/samples/{sample}"
_SAMPLE_OUTPUTS = {
    "labels": "samples/{}/labels.csv",
    "pages": "samples/{}/report",
    "failures": "failures/samples/{}.json",
}
_STUDY_OUTPUTS = ("report.html", "composition.tsv", "samples.tsv", "figures/composition.png")
_STUDY_LEVEL_KEYS = {"samples", "reference", "condition", "credit"}
_INPUT_MB_PER_THREAD, _MAX_THREADS = 200, 8
_BASE_RUNTIME_MINUTES, _MINUTES_PER_INPUT_MB = 10, 0.02


class Cohorts:
    """A sample's parameters hold only its own name and path, so other edits do not rerun it.

    A killed job cannot record its own failure. So `annotate_sample` gets one attempt after those
    that `--retries` allows, which only writes the failure record.
    """

    max_attempt_count = 4
    """The limit on the attempts that annotate a sample. A rule's `retries` must be a constant."""

    def __init__(self, context: Context, get_retry_count: Callable[[], int | None]) -> None:
        self._context, self._configs = context, context.config["cells"]
        self._get_retry_count = get_retry_count
        names = select_datasets(context.config, "cells")
        self.datasets = [name for name in names if "samples" in self._configs[name]]
        self.targets = [
            f"<results>/cells/{study}/{name}" for study in self.datasets for name in _STUDY_OUTPUTS
        ]
        self.labels, self.failures = (
            [partial(self._expand_samples, _SAMPLE_OUTPUTS[role], study) for study in self.datasets]
            for role in ("labels", "failures")
        )

    def get_sample_config(self, wildcards: Wildcards) -> dict[str, Any]:
        """Return the keys of the dataset's config that affect a sample's labels."""
        config = self._configs[wildcards.dataset]
        return {key: config[key] for key in sorted(config.keys() - _STUDY_LEVEL_KEYS)}

    def get_row(self, wildcards: Wildcards) -> dict[str, Any]:
        """Return the sample's `name`, and its resolved `path` or its `urls`."""
        row = dict(self._read_rows(wildcards.dataset)[wildcards.sample])
        if path := os.path.expanduser(row.get("path", "")):  # noqa: PTH111  Path's method can raise.
            sheet_relative_path = Path(self._configs[wildcards.dataset]["samples"]).parent / path
            if not os.access(path, os.F_OK) and os.access(sheet_relative_path, os.F_OK):
                path = str(sheet_relative_path)
            row["path"] = path
        return row

    def get_matrix_input(self, wildcards: Wildcards) -> InputPaths:
        """Omit a path that is missing or resembles a pattern: Snakemake would start no job."""
        row = self.get_row(wildcards)
        if "urls" in row:
            return {"download_directory": _DOWNLOAD_DIRECTORY}
        path = row["path"]
        is_valid_input = os.access(path, os.R_OK) and not {"{", "}", "<"} & set(path)
        return {"matrix": self._context.track_input(path)} if is_valid_input else {}

    def get_matrix_digests(self, wildcards: Wildcards) -> list[str]:
        return compute_digests(filter(None, [self.get_row(wildcards).get("path")]))

    def get_mirror_digests(self, wildcards: Wildcards) -> list[str]:
        names = map(get_file_name, self.get_row(wildcards)["urls"])
        return compute_mirror_digests(self._context.config["mirror"], names)

    def get_thread_count(self, wildcards: Wildcards, input: Any) -> int:
        """Small samples finish sooner in parallel jobs than with several threads each."""
        return min(_MAX_THREADS, 1 + int(get_input_size_mb(input) / _INPUT_MB_PER_THREAD))

    def count_attempts_left(self, wildcards: Wildcards, attempt: int | None) -> int:
        """Count the attempts that may annotate the sample, this one included."""
        attempt_count = self.max_attempt_count
        if (retry_count := self._get_retry_count()) is not None:
            attempt_count = min(attempt_count, retry_count + 1)
        return max(0, attempt_count + 1 - (attempt or 1))

    def estimate_memory(self, wildcards: Wildcards, input: Any, attempt: int) -> int:
        if not self.count_attempts_left(wildcards, attempt):
            return BASE_MEMORY_MB
        return estimate_matrix_memory(wildcards, input, attempt)

    def estimate_runtime(self, wildcards: Wildcards, input: Any, attempt: int) -> int:
        if not self.count_attempts_left(wildcards, attempt):
            return _BASE_RUNTIME_MINUTES
        return scale_with_input(_BASE_RUNTIME_MINUTES, _MINUTES_PER_INPUT_MB)(
            wildcards, input, attempt
        )

    def get_sample_outputs(self, wildcards: Wildcards) -> InputPaths:
        return {
            role: self._expand_samples(template, wildcards.dataset, wildcards)
            for role, template in _SAMPLE_OUTPUTS.items()
        }

    def _expand_samples(self, template: str, dataset: str, wildcards: Wildcards) -> list[str]:
        rows = self._read_rows(dataset)
        return [f"<results>/cells/{dataset}/{template.format(sample)}" for sample in rows]

    def _read_rows(self, dataset: str) -> Config:
        return self._context.read_checkpoint_summary("read_sheet", dataset)["jobs"]
