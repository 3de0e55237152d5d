"""Read the result files of one run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from celltaxa.io.intermediate_files import read_json, read_results
from celltaxa.report.page import to_data_url


class ResultFiles:
    """`paths` by their names relative to `directory`. Stale files of earlier runs are ignored."""

    def __init__(self, directory: Path, paths: Iterable[str]) -> None:
        self._paths = {path.relative_to(directory).as_posix(): path for path in map(Path, paths)}

    def get_path(self, name: str) -> Path | None:
        return self._paths.get(name)

    def load_json(self, name: str) -> Any:
        return read_json(self._paths[name])

    def load_table(self, name: str) -> pd.DataFrame:
        return read_results(self._paths[name])

    def load_dataset_rows(self, name: str, dataset: str) -> pd.DataFrame:
        table = self.load_table(name)
        return table[table.dataset == dataset].drop(columns=["dataset", "data"], errors="ignore")

    def embed_image(self, name: str) -> str | None:
        """Return the image as a data URL, or None if this run has no such file."""
        return to_data_url(self._paths[name]) if name in self._paths else None

    def get_page_url(self, directory: str) -> str | None:
        """Return the URL of a dataset's page relative to the run's page, or None."""
        for name, page in (("report", "report/report.html"), ("report.html", "report.html")):
            if f"{directory}/{name}" in self._paths:
                return quote(f"{directory}/{page}")
        return None

    def load_failures(self, directory: str) -> list[dict[str, str]]:
        """Return `what`, `problem` and `log` for each sample or external method that failed."""
        names = [name for name in self._paths if name.startswith(f"{directory}/failures/")]
        return [failure for name in names for failure in self.load_json(name)]
