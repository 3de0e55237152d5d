"""The selections and predictions of every method on one dataset of neurons, and their scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from celltaxa.evaluation.neurons.methods import Record
from celltaxa.evaluation.neurons.splits import STRATIFIED, DataOrigin, SplitPlan
from celltaxa.io.intermediate_files import read_json
from celltaxa.model_selection.metrics import compute_classification_scores

_KEY_COLUMNS = ["scheme", "selector", "classifier", "replicate"]
_SCORE_COLUMNS = [
    "n_features",
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "majority_rate",
    "n_test",
]


@dataclass(frozen=True)
class NeuronResults:
    dataset: str
    plan: SplitPlan
    selections: list[Record]
    predictions: list[Record]

    @property
    def is_simulated(self) -> bool:
        return self.plan["data"] == DataOrigin.SIMULATED

    def get_labels(self, subset: str, scheme: str = STRATIFIED, replicate: int = 1) -> list[str]:
        """Return the true labels of one split's `subset`, which is `train` or `test`."""
        return [
            self.plan["labels"][index]
            for split in self.plan["splits"]
            if (split["scheme"], split["replicate"]) == (scheme, replicate)
            for index in split[subset]
        ]

    def score_runs(self) -> pd.DataFrame:
        """Return one row a run. `majority_rate` is the accuracy of the largest training class."""
        rows = []
        for run in self.predictions:
            y_train, y_true = (
                self.get_labels(subset, run["scheme"], run["replicate"])
                for subset in ("train", "test")
            )
            majority_class = Counter(sorted(y_train)).most_common(1)[0][0]
            majority_rate = y_true.count(majority_class) / len(y_true)
            rows.append(
                run
                | compute_classification_scores(y_true, run["predicted"])
                | {"majority_rate": majority_rate, "n_test": len(y_true)}
            )
        return pd.DataFrame(rows, columns=_KEY_COLUMNS + _SCORE_COLUMNS)

    def compute_confusion(self) -> pd.DataFrame:
        """Return each run's confusion matrix in long form, without its zeros."""
        rows = []
        for run in self.predictions:
            y_true = self.get_labels("test", run["scheme"], run["replicate"])
            pair_counts = Counter(zip(y_true, run["predicted"], strict=True))
            keys = [run[key] for key in _KEY_COLUMNS]
            rows += [(*keys, *pair, count) for pair, count in sorted(pair_counts.items())]
        return pd.DataFrame(rows, columns=[*_KEY_COLUMNS, "label", "predicted", "neurons"])


def read_job_outputs(paths: Sequence[str | Path]) -> dict[str, list[Any]]:
    """Read JSON files that each have a single key, and concatenate their records by that key."""
    records: dict[str, list[Any]] = {}
    for path in paths:
        ((key, content),) = read_json(path).items()
        records.setdefault(key, []).extend(content if isinstance(content, list) else [content])
    return records
