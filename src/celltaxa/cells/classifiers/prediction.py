"""Calibrate a classifier's output into class and novelty probabilities."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from celltaxa.array_types import Floats, Labels, Mask
from celltaxa.cells.classifiers.base import ClassifierOutput
from celltaxa.cells.classifiers.parameters import Parameters, load_parameters
from celltaxa.cells.preprocessing.embedding import Embedding


@dataclass(frozen=True)
class Prediction:
    """Calibrated probabilities of each cell, in embedding order."""

    classes: Labels
    probabilities: Floats
    """P(class | the cell's type is among `classes`), of shape (cell_count, class_count)."""
    novelty: Floats
    """P(the cell's type is not among `classes`)."""
    is_unknown: Mask
    is_mislabelled: Mask
    """The cell's given label is probably wrong."""
    notes: list[str] = field(default_factory=list)
    """What was matched and assumed, for display."""
    warnings: list[str] = field(default_factory=list)

    @property
    def confidence(self) -> Floats:
        """The probability of the most probable class."""
        return self.probabilities.max(axis=1) * (1 - self.novelty)


def calibrate_output(
    output: ClassifierOutput, embedding: Embedding, parameters: Parameters | None = None
) -> Prediction:
    """Apply softmax(score_scale * scores) (Guo et al. 2017) and the novelty model.

    `parameters` defaults to the bundled ones of the classifier.
    """
    parameters = parameters or load_parameters(output.classifier_name)
    probabilities = output.scores
    if not output.is_cross_validated:
        scaled = np.float32(parameters.score_scale) * output.scores
        probabilities = embedding.interpolate_values(softmax(scaled, axis=1))
    features, model = output.novelty_features, parameters.novelty_model
    scores = embedding.interpolate_values(model.score_groups(features.blocks)[features.group_codes])
    is_mislabelled = output.is_mislabelled
    return Prediction(
        classes=output.classes,
        probabilities=probabilities,
        novelty=model.compute_probability(scores, features.unseen_class_rate),
        is_unknown=scores > model.threshold,
        is_mislabelled=np.zeros(len(scores), bool) if is_mislabelled is None else is_mislabelled,
        notes=output.notes,
        warnings=output.warnings,
    )
