"""A reference of labelled neurons, for label transfer.

A saved reference holds the neurons' named features, not a fitted model. Fitting takes about a
second, so a file stays usable when the method changes, or when a query has only some of its
features.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from celltaxa.errors import InputError, format_examples
from celltaxa.labels.columns import normalize_header
from celltaxa.labels.label_table import LabelSource
from celltaxa.labels.normalization import clean_labels
from celltaxa.labels.saved_reference import Arrays, FittedReference, Metadata, is_saved_reference
from celltaxa.labels.unlabelled import UNLABELLED
from celltaxa.model_selection.recall import build_recall_table
from celltaxa.neurons.classifiers.model import NeuronClassifier
from celltaxa.neurons.loading import Source, read_neurons
from celltaxa.neurons.sample import Neurons

logger = logging.getLogger(__name__)

# Of the smaller feature set. With less overlap, equal names probably denote different measurements.
_MIN_SHARED_FRACTION = 0.5


@dataclass(frozen=True)
class NeuronReference(FittedReference):
    """Labelled neurons, to give to `celltaxa.classify` as `reference`."""

    KIND: ClassVar[str] = "neurons"

    neurons: Neurons = field(repr=False)

    @classmethod
    def fit(
        cls, source: Source, labels: LabelSource | None = None, *, label_column: str | None = None
    ) -> Self:
        """Fit on tracings or a feature table. The arguments are as in `celltaxa.classify`."""
        train_set = build_training_set(
            read_neurons(source, labels, label_column=label_column, require_labels=True)
        )
        return cls.from_model(train_set, NeuronClassifier(train_set.features, train_set.labels))

    @classmethod
    def from_model(cls, train_set: Neurons, model: NeuronClassifier) -> Self:
        recall = build_recall_table(model.classes, model.class_codes, model.out_of_fold.class_codes)
        return cls(train_set.source, recall, train_set)

    def _serialize_state(self) -> tuple[Metadata, Arrays]:
        neurons = self.neurons
        # Directory names are omitted, because they can be private.
        is_traced = neurons.thumbnails is not None
        names = [PurePath(file).name if is_traced else file for file in neurons.files]
        arrays = {
            "values": neurons.features.to_numpy(float),
            "codes": pd.Index(self.classes).get_indexer(neurons.labels),
        }
        if neurons.thumbnails is not None:
            arrays["sketch_points"] = np.asfortranarray(np.vstack(neurons.thumbnails))
            arrays["sketch_sizes"] = np.array([len(thumbnail) for thumbnail in neurons.thumbnails])
        return {"features": list(neurons.features), "neurons": names}, arrays

    @classmethod
    def _restore_state(
        cls, source: str, recall: pd.DataFrame, metadata: Metadata, arrays: Arrays
    ) -> Self:
        names, class_codes, thumbnails = list(map(str, metadata["neurons"])), arrays["codes"], None
        features = pd.DataFrame(
            arrays["values"], columns=list(map(str, metadata["features"])), dtype=float
        )
        if not (
            class_codes.shape == (len(names),) == (len(features),) and features.columns.is_unique
        ):
            raise ValueError("its names, labels and values have inconsistent shapes")
        if class_codes.dtype.kind != "i" or not np.isin(class_codes, range(len(recall))).all():
            raise ValueError("a label is not among its classes")
        if "sketch_points" in arrays:
            thumbnails = np.split(arrays["sketch_points"], np.cumsum(arrays["sketch_sizes"])[:-1])
            if len(thumbnails) != len(names) or not all(map(_is_valid_thumbnail, thumbnails)):
                raise ValueError("its thumbnails are invalid")
        labels = recall["label"].astype(str).to_numpy(object)[class_codes]
        groups = np.full(len(names), None, dtype=object)
        return cls(source, recall, Neurons(names, labels, groups, features, source, thumbnails))


def _is_valid_thumbnail(thumbnail: np.ndarray) -> bool:
    has_valid_points = (
        thumbnail.shape[1:] == (4,) and len(thumbnail) > 0 and np.isfinite(thumbnail).all()
    )
    return bool(has_valid_points and (thumbnail[:, 3] < len(thumbnail)).all())


def read_reference(
    source: Source | NeuronReference,
    labels: LabelSource | None = None,
    label_column: str | None = None,
    unlabelled: Collection[str] = UNLABELLED,
    threads: int | None = None,
) -> Neurons:
    """Return the neurons of a `NeuronReference`, a saved one, or any labelled input."""
    if isinstance(source, str | Path) and is_saved_reference(source):
        source = NeuronReference.load(source)
    if not isinstance(source, NeuronReference):
        return read_neurons(
            source,
            labels,
            label_column=label_column,
            require_labels=True,
            unlabelled=unlabelled,
            threads=threads,
        )
    if labels is not None:
        raise InputError("A saved reference holds its own labels. Omit --reference-labels.")
    return source.neurons


def build_training_set(sample: Neurons, reference: Neurons | None = None) -> Neurons:
    """Concatenate the labelled neurons of `reference` and `sample`, on their shared features."""
    query = sample.select_rows(sample.train_mask)
    if reference is None:
        return query
    shared_features = _select_shared_features(sample, reference)
    reference = replace(reference, features=shared_features).select_rows(reference.train_mask)
    query_features = query.features[shared_features.columns]
    # A neuron that is in both sets is kept once, with the query's label.
    reference_hashes = pd.util.hash_pandas_object(reference.features, index=False)
    query_hashes = pd.util.hash_pandas_object(query_features, index=False)
    reference = reference.select_rows(~reference_hashes.isin(query_hashes).to_numpy())
    # Where the two sets spell a class differently, the query's spelling is used.
    labels = clean_labels(np.concatenate([reference.labels, query.labels]), ())
    query_spellings = dict(zip(labels[len(reference.files) :], query.labels, strict=True))
    thumbnails = None
    if reference.thumbnails is not None and query.thumbnails is not None:
        thumbnails = [*reference.thumbnails, *query.thumbnails]
    return Neurons(
        reference.files + query.files,
        np.array([query_spellings.get(label, label) for label in labels], dtype=object),
        np.concatenate([reference.groups, query.groups]),
        pd.concat([reference.features, query_features], ignore_index=True),
        f"{reference.source} and {sample.source}" if query.files else reference.source,
        thumbnails,
    )


def _select_shared_features(sample: Neurons, reference: Neurons) -> pd.DataFrame:
    """Return the reference's features that `sample` also has, with `sample`'s column names."""
    query_columns, reference_columns = sample.features.columns, reference.features.columns
    columns_by_key = {
        normalize_header(name): name for name in reference_columns if name not in query_columns
    }
    matches = {
        name: name if name in reference_columns else columns_by_key.get(normalize_header(name))
        for name in query_columns
    }
    shared_columns = {name: match for name, match in matches.items() if match is not None}
    if len(shared_columns) < _MIN_SHARED_FRACTION * min(len(query_columns), len(reference_columns)):
        has_mixed_sources = (sample.thumbnails is None) != (reference.thumbnails is None)
        raise InputError(
            f"{sample.source} and the reference share only {len(shared_columns)} features: "
            f"the first has {format_examples(query_columns)}, "
            f"and the reference {format_examples(reference_columns)}. "
            + (
                "Give tracings on both sides, or tables from `celltaxa measure`."
                if has_mixed_sources
                else "Measure both in the same way."
            )
        )
    if unshared_columns := [
        *query_columns.difference(list(shared_columns)),
        *reference_columns.difference(list(shared_columns.values())),
    ]:
        logger.warning(
            "Using the %d features that the input and the reference share, and not %s.",
            *(len(shared_columns), format_examples(unshared_columns, 12)),
        )
    return reference.features[list(shared_columns.values())].set_axis(list(shared_columns), axis=1)
