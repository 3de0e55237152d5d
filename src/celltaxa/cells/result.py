"""The annotation of one sample, as data."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.classifiers.prediction import Prediction
from celltaxa.cells.markers.lists import MarkerLists
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.reference import Reference
from celltaxa.cells.sample import Sample
from celltaxa.cells.tools.leiden import summarize_clusters
from celltaxa.labels.result import Result

COLUMNS = (
    *("label", "best_guess", "confidence", "source", "flagged", "note", "suggested"),
    *("runner_up", "cluster", "cluster_label", "sample", "predicted_doublet", "doublet_score"),
)


@dataclass(frozen=True)
class Annotation(Result):
    """Arrays are in the sample's order, except `umap` and those of `embedding` and `prediction`."""

    NAME_COLUMN: ClassVar[str] = "cell"

    sample: Sample
    embedding: Embedding
    prediction: Prediction
    reference: Reference | None
    markers: MarkerLists | None
    is_mislabelled: Mask
    is_low_depth: Mask
    is_doublet: Mask
    doublet_scores: Floats
    """NaN for a cell that was not scored."""
    doublet_skip_reason: str | None
    runner_up_codes: Indices
    """Indices into `classes`, or -1 for an all-zero cell."""
    clusters: pd.Categorical
    """The user's clusters, or else Leiden's. An all-zero cell has no Leiden cluster."""
    suggested_cells: Indices | None
    """The cells to label next, in order, if any were requested."""
    umap: Floats
    """Shape (cell_count, 2), or (0, 2) if it was not requested."""

    @property
    def is_suggestion_only(self) -> bool:
        """With labels of fewer than two classes and no other input, nothing is predicted."""
        return len(self.classes) < 2 and self.reference is None and self.markers is None

    @cached_property
    def cluster_table(self) -> pd.DataFrame:
        return summarize_clusters(self.clusters, self.labels, self.is_doublet)

    def table(self) -> pd.DataFrame:
        """Return the output table: `cell`, then those of `COLUMNS` that apply."""
        table = super().table().assign(flagged=self.is_mislabelled, note=self.notes)
        if self.suggested_cells is not None:
            ranks = np.arange(1, len(self.suggested_cells) + 1)
            table["suggested"] = pd.Series(ranks, index=self.suggested_cells, dtype="Int64")
        # Where a given label overrides the prediction, the prediction is the runner-up.
        is_overridden = self.is_given & (self.given_labels != self.classes[self.predicted_indices])
        runner_up = np.where(
            self.runner_up_codes == self.predicted_indices, -1, self.runner_up_codes
        )
        runner_up = np.where(
            is_overridden & (self.runner_up_codes >= 0), self.predicted_indices, runner_up
        )
        table["runner_up"] = np.append(self.classes, "")[runner_up]
        table["cluster"] = np.append(self.clusters.categories, "")[self.clusters.codes]
        table["cluster_label"] = np.append(self.cluster_table["label"], "")[self.clusters.codes]
        if self.sample.source_names is not None:
            table["sample"] = self.sample.source_names
        table["predicted_doublet"] = self.is_doublet
        table["doublet_score"] = self.doublet_scores.astype(float).round(4)
        if self.is_suggestion_only:
            return table.filter(["cell", "label", "suggested", "sample"])
        return table
