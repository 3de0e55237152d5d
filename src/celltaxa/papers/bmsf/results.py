"""The evaluation results on one dataset of neurons, with those of the paper's hierarchy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from celltaxa.evaluation.neurons.methods import Record
from celltaxa.evaluation.neurons.results import NeuronResults, read_job_outputs
from celltaxa.evaluation.neurons.splits import STRATIFIED
from celltaxa.papers.bmsf.hierarchy import sort_classes


@dataclass(frozen=True)
class BmsfResults(NeuronResults):
    hierarchy: list[Record]
    class_order: list[str]
    """The order of the classes in the hierarchy."""

    @classmethod
    def from_files(
        cls, dataset: str, paths: Sequence[str | Path], first_classes: Sequence[str]
    ) -> Self:
        outputs = read_job_outputs(paths)
        (plan,) = outputs["plan"]
        return cls(
            dataset,
            plan,
            selections=outputs.get("selections", []),
            predictions=outputs.get("predictions", []),
            hierarchy=outputs.get("hierarchy", []),
            class_order=sort_classes(plan["labels"], first_classes),
        )

    def count_feature_selections(self) -> pd.DataFrame:
        """Count the stratified splits that select each feature, by selector and by binary model."""
        runs = [
            (run["selector"], "", run) for run in self.selections if run["scheme"] == STRATIFIED
        ]
        runs += [("bmsf", run["positive"], run) for run in self.hierarchy]
        split_counts = Counter((selector, positive) for selector, positive, _ in runs)
        selection_counts = Counter(
            (*model, feature) for *model, run in runs for feature in run["features"]
        )
        rows = [
            (*model, feature, selection_counts[(*model, feature)], split_count)
            for model, split_count in split_counts.items()
            for feature in self.plan["features"]
        ]
        return pd.DataFrame(rows, columns=["selector", "positive", "feature", "chosen", "splits"])
