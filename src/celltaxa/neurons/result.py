"""The result of classifying neurons."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar

import pandas as pd

from celltaxa.array_types import Floats, Indices
from celltaxa.labels.result import Result
from celltaxa.neurons.classifiers.model import NeuronClassifier
from celltaxa.neurons.reference import NeuronReference
from celltaxa.neurons.sample import Neurons


class Flag(IntEnum):
    """Why a neuron is `unknown`, or why its given label needs review."""

    NONE = 0
    UNLABELLED_CLUSTER = 1
    OUTLIER = 2
    SIZE_OUTLIER = 3
    UNMEASURED = 4
    MISLABELLED = 5


@dataclass(frozen=True, repr=False)
class Classification(Result):
    """The prediction for each neuron, with the training set and the fitted model."""

    NAME_COLUMN: ClassVar[str] = "file"

    sample: Neurons
    reference: NeuronReference
    """All the labelled neurons that were used, with each class's cross-validated `recall`."""
    model: NeuronClassifier = field(compare=False)
    proximity: Floats
    """From 0, far from every labelled neuron as another laboratory's tend to be, to 1."""
    flags: Indices
    """Each neuron's `Flag`, which the `reason` column describes."""

    def table(self) -> pd.DataFrame:
        """Return one row per neuron: file, label, best_guess, confidence, source and reason."""
        return super().table().assign(reason=self.notes)

    def __repr__(self) -> str:
        counts = pd.Series(self.labels).value_counts().to_dict()
        return f"<Classification of {len(self.names):,} neurons: {counts}. See .table()>"
