"""The interface of the cell classifiers: an embedding in, scores and novelty features out."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from celltaxa.array_types import Floats, Indices, Labels, Mask
from celltaxa.cells.preprocessing.embedding import Embedding

ClassifierName = Literal["semi_supervised", "marker_scoring", "label_transfer"]


@dataclass(frozen=True)
class NoveltyFeatures:
    """Predictors of whether a sketch cell's type is absent from the classifier's classes."""

    blocks: tuple[Floats, ...]
    """One array of shape (group_count, feature_count) for each term of the novelty model."""
    group_codes: Indices
    """Each sketch cell's row in `blocks`."""
    unseen_class_rate: float = 0.0
    """The Good-Turing estimate of the fraction of such cells, where the labels give one."""


@dataclass(frozen=True)
class ClassifierOutput:
    """A classifier's result before calibration and novelty detection, in embedding order."""

    classifier_name: ClassifierName
    """The key of its fitted parameters."""
    classes: Labels
    scores: Floats
    """Unscaled log odds, of shape (sketch_size, class_count); but see `is_cross_validated`."""
    novelty_features: NoveltyFeatures
    is_cross_validated: bool = False
    """`scores` are probabilities of all cells, stacked on the query's own held-out labels."""
    is_mislabelled: Mask | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Classifier(Protocol):
    def score_cells(self, embedding: Embedding) -> ClassifierOutput: ...
