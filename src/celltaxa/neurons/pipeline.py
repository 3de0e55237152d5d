"""Classify a sample of neurons from its own labels, a reference, or both."""

import logging
from pathlib import PurePath

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Indices, Labels
from celltaxa.errors import format_examples
from celltaxa.neurons.classifiers.model import NeuronClassifier
from celltaxa.neurons.classifiers.novelty import find_outliers
from celltaxa.neurons.classifiers.size_outliers import find_size_outliers
from celltaxa.neurons.classifiers.unlabelled_clusters import (
    FALSE_POSITIVE_RATE,
    find_unlabelled_clusters,
)
from celltaxa.neurons.reference import NeuronReference, build_training_set
from celltaxa.neurons.result import Classification, Flag
from celltaxa.neurons.sample import Neurons

logger = logging.getLogger(__name__)

# The probability that an outlier of every class belongs to one of them. Not tuned.
_OUTLIER_KNOWN_PROBABILITY = 0.2


def label_neurons(sample: Neurons, reference: Neurons | None = None) -> Classification:
    """Predict the labels of `sample` that are None, from its other labels and `reference`'s."""
    train_set = build_training_set(sample, reference)
    model = NeuronClassifier(train_set.features, train_set.labels)
    features = sample.features[train_set.features.columns]
    predicted_codes, probabilities, proximity = model.predict(features)

    flags, known_probabilities = _detect_novel_types(model, sample, features, predicted_codes)
    probabilities *= known_probabilities[:, None]
    is_size_outlier, size_ratios = find_size_outliers(features, train_set.features)
    flags[is_size_outlier] = Flag.SIZE_OUTLIER
    flags[~sample.measured_mask] = Flag.UNMEASURED
    # Where the model does not apply, the probabilities are the class frequencies.
    train_count = len(train_set.files)
    probabilities[is_size_outlier | ~sample.measured_mask] = model.class_sizes / train_count
    predicted_codes[~sample.measured_mask] = model.class_sizes.argmax()
    is_unknown = flags != Flag.NONE

    # The sample's labelled neurons are the last rows of the training set.
    train_mask = sample.train_mask
    sample_rows = slice(train_count - np.count_nonzero(train_mask), None)
    predicted_codes[train_mask] = model.out_of_fold.class_codes[sample_rows]
    probabilities[train_mask] = model.out_of_fold.probabilities[sample_rows]
    flags[train_mask] = np.where(model.is_mislabelled[sample_rows], Flag.MISLABELLED, Flag.NONE)

    result = Classification(
        names=np.array(sample.files, object),
        classes=model.classes,
        given_labels=sample.labels,
        probabilities=probabilities,
        predicted_indices=predicted_codes,
        is_unknown=is_unknown,
        notes=_format_reasons(sample, flags, model.classes[predicted_codes], size_ratios),
        sample=sample,
        reference=NeuronReference.from_model(train_set, model),
        model=model,
        proximity=proximity,
        flags=flags,
    )
    _warn_of_flags(result)
    return result


def _detect_novel_types(
    model: NeuronClassifier, sample: Neurons, features: pd.DataFrame, predicted_codes: Indices
) -> tuple[Indices, Floats]:
    """Return each row's `Flag`, and the probability that its type is among the classes."""
    flags, known_probabilities = np.full(len(features), Flag.NONE), np.ones(len(features))
    query_rows: Indices = np.flatnonzero(sample.measured_mask & pd.isna(sample.labels))
    values = features.to_numpy(float)[query_rows]
    cluster_rows = query_rows[find_unlabelled_clusters(model, values, predicted_codes[query_rows])]
    flags[cluster_rows] = Flag.UNLABELLED_CLUSTER
    false_discovery_rate = FALSE_POSITIVE_RATE * len(query_rows) / max(len(cluster_rows), 1)
    known_probabilities[cluster_rows] = min(1, false_discovery_rate)
    outlier_rows = query_rows[find_outliers(model, values)]
    flags[outlier_rows] = Flag.OUTLIER
    known_probabilities[outlier_rows] = np.minimum(
        known_probabilities[outlier_rows], _OUTLIER_KNOWN_PROBABILITY
    )
    return flags, known_probabilities


def _format_reasons(sample: Neurons, flags: Indices, y_pred: Labels, size_ratios: Floats) -> Labels:
    """Return the `reason` column: one message for each flagged row, and "" for the others."""
    reasons = np.full(len(flags), "", dtype=object)
    for row in np.flatnonzero(flags != Flag.NONE):
        match flags[row]:
            case Flag.UNLABELLED_CLUSTER:
                reason = "it is in a group of similar neurons with no labelled one among them"
            case Flag.OUTLIER:
                reason = "it is like no labelled type"
            case Flag.SIZE_OUTLIER:
                ratio = float(f"{size_ratios[row]:.2g}")
                reason = (
                    f"its size is about {ratio:g} times that of a typical labelled neuron, "
                    "and far from them all; check its units"
                )
            case Flag.UNMEASURED:
                reason = sample.read_errors.get(sample.files[row], "it has too few measurements")
            case Flag.MISLABELLED:
                reason = f"the given label looks wrong: it resembles {y_pred[row]}"
        reasons[row] = reason
    return reasons


def _warn_of_flags(result: Classification) -> None:
    for mask, category in (
        (~result.is_given, "unknown"),
        (result.is_given, "given labels to check"),
    ):
        if len(names := result.names[mask & (result.flags != Flag.NONE)]):
            example_names = format_examples(PurePath(name).name for name in names)
            logger.warning(
                "%d %s (%s): see the column `reason`.", len(names), category, example_names
            )
