"""The predictions of every method on one dataset of cells, and the errors of those that failed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from celltaxa.evaluation.cells.predictions import Predictions
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.io.job_failures import read_error_message

MethodConfig = Mapping[str, Any]
"""`method`, `cell_order`, `label_fractions`, and `run`: the name of its predictions file."""


@dataclass(frozen=True)
class CellResults:
    dataset: str
    method_configs: Sequence[MethodConfig]
    trials: dict[str, Trials]
    """By split."""
    predictions: dict[str, dict[str, Predictions]]
    """By split, then by run name."""
    error_messages: dict[str, str] = field(default_factory=dict)
    """By the name of an external method that failed."""

    @classmethod
    def from_files(
        cls,
        dataset: str,
        method_configs: Sequence[MethodConfig],
        trials_paths: Sequence[str],
        prediction_paths: Sequence[str],
        failure_paths: Sequence[str],
    ) -> Self:
        """Each path's directory name is its split. A prediction's or failure's stem is its run."""
        trials = {Path(path).parent.name: Trials.load(path) for path in trials_paths}
        errors = {
            (path.parent.name, path.stem): message
            for path in map(Path, failure_paths)
            if (message := read_error_message(path))
        }
        predictions: dict[str, dict[str, Predictions]] = {split: {} for split in trials}
        for path in map(Path, prediction_paths):
            if (path.parent.name, path.stem) not in errors:
                predictions[path.parent.name][path.stem] = Predictions.load(path)
        error_messages = {run_name: message for (_, run_name), message in errors.items()}
        return cls(dataset, method_configs, trials, predictions, error_messages)

    @property
    def devices(self) -> list[str]:
        return sorted(
            {run.device for by_name in self.predictions.values() for run in by_name.values()}
        )

    @property
    def skipped_methods(self) -> list[str]:
        """The methods that have neither predictions nor an error message."""
        run_names = {name for by_name in self.predictions.values() for name in by_name}
        methods = dict.fromkeys(
            config["method"] for config in self.method_configs if config["run"] not in run_names
        )
        return [method for method in methods if method not in self.error_messages]
