"""The result of classification, for both cells and neurons."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Indices, Labels, Mask
from celltaxa.labels.unlabelled import UNKNOWN

_CONFIDENCE_DECIMALS = 4
_PROBABILITY_DECIMALS = 6


@dataclass(frozen=True)
class Result:
    """A prediction for each item (cell or neuron) of a sample, in the sample's order.

    In the output tables, a given label overrides the prediction and has confidence 1.
    """

    NAME_COLUMN: ClassVar[str] = "name"

    names: Labels
    classes: Labels
    given_labels: Labels
    """The input's labels; None for an unlabelled item."""
    probabilities: Floats
    """Shape (item_count, class_count). A row sums to 1 minus the probability of a novel class."""
    predicted_indices: Indices
    """Predicted indices into `classes`. A labelled item's prediction ignores its own label."""
    is_unknown: Mask
    notes: Labels
    """A diagnostic message per item, or an empty string."""

    @cached_property
    def is_given(self) -> Mask:
        return pd.notna(self.given_labels)

    @property
    def best_guesses(self) -> Labels:
        return np.where(self.is_given, self.given_labels, self.classes[self.predicted_indices])

    @cached_property
    def labels(self) -> Labels:
        return np.where(self.is_unknown & ~self.is_given, UNKNOWN, self.best_guesses)

    @property
    def confidence(self) -> Floats:
        predicted_probabilities = self.probabilities[
            np.arange(len(self.predicted_indices)), self.predicted_indices
        ]
        return np.where(self.is_given, 1.0, predicted_probabilities.astype(float))

    def table(self) -> pd.DataFrame:
        """Return one row per item: its name, `label`, `best_guess`, `confidence` and `source`."""
        return pd.DataFrame(
            {
                self.NAME_COLUMN: self.names,
                "label": self.labels,
                "best_guess": self.best_guesses,
                "confidence": self.confidence.round(_CONFIDENCE_DECIMALS),
                "source": np.array(["predicted", "given"], dtype=object)[self.is_given * 1],
            }
        )

    def compute_final_probabilities(self) -> Floats:
        """Return `probabilities` with a one-hot row for each item that has a given label."""
        probabilities = self.probabilities.copy()
        given_indices = np.flatnonzero(self.is_given)
        class_indices = pd.Index(self.classes).get_indexer(self.given_labels[given_indices])
        has_class = class_indices >= 0
        probabilities[given_indices] = 0
        probabilities[given_indices[has_class], class_indices[has_class]] = 1
        return probabilities

    def probability_table(self) -> pd.DataFrame:
        """Return one row per item: its name, then one probability column per class."""
        probabilities = self.compute_final_probabilities()
        probabilities.round(_PROBABILITY_DECIMALS, out=probabilities)
        table = pd.DataFrame(probabilities, columns=self.classes)
        table.insert(0, self.NAME_COLUMN, self.names, allow_duplicates=True)
        return table
