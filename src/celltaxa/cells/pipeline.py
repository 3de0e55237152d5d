"""The annotation pipeline that the command, the Python call and the workflow all run."""

import logging
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd
from scipy import sparse

from celltaxa.array_types import Mask
from celltaxa.cells.classifiers.base import Classifier
from celltaxa.cells.classifiers.ensemble import combine_predictions
from celltaxa.cells.classifiers.label_transfer.classifier import LabelTransferClassifier
from celltaxa.cells.classifiers.marker_scoring.classifier import MarkerClassifier
from celltaxa.cells.classifiers.marker_scoring.matching import match_markers
from celltaxa.cells.classifiers.prediction import Prediction, calibrate_output
from celltaxa.cells.classifiers.semi_supervised.classifier import SemiSupervisedClassifier
from celltaxa.cells.io.column_mapping import map_columns
from celltaxa.cells.markers.lists import MarkerLists
from celltaxa.cells.preprocessing.embedding import Embedding, embed_sample
from celltaxa.cells.preprocessing.screening import build_signatures, select_signature_weights
from celltaxa.cells.reference import Reference
from celltaxa.cells.result import Annotation
from celltaxa.cells.result_builder import build_annotation
from celltaxa.cells.sample import Sample
from celltaxa.cells.validation import check_class_limit, check_suggestion_count, check_two_classes
from celltaxa.errors import format_examples
from celltaxa.labels.unlabelled import UNKNOWN

log = logging.getLogger(__name__)

_MIN_PSEUDO_LABEL_CONFIDENCE = 0.9
_MISMATCH_UNKNOWN_FRACTION, _WARNING_UNKNOWN_FRACTION = 0.5, 0.25


def annotate_sample(
    sample: Sample,
    *,
    reference: Reference | None = None,
    markers: MarkerLists | None = None,
    suggest: int = 0,
    with_umap: bool = True,
    threads: int | None = None,
) -> Annotation:
    """Annotate `sample` from its own labels, `markers` and `reference`, in that precedence."""
    classes = pd.factorize(sample.labels, sort=True)[1]
    is_labels_only = reference is None and markers is None
    check_suggestion_count(suggest)
    check_class_limit(classes)
    if is_labels_only and not suggest:
        check_two_classes(classes)
    # Genes are matched before the embedding, so that a mismatch fails early.
    matched_markers = match_markers(sample, markers) if markers else None
    gene_match = reference.match_genes(sample) if reference else None

    signatures = [sparse.csr_array((len(sample.genes), 0))]
    if matched_markers:
        signatures.append(build_signatures(matched_markers.weights, matched_markers.marker_indices))
    if reference and gene_match:
        shared_values = map_columns(reference.values, gene_match.reference_groups)
        weights = select_signature_weights(shared_values, reference.codes)
        signatures.append(build_signatures(weights, gene_match.query_groups))

    embedding = embed_sample(sample, threads, sparse.hstack(signatures, format="csr"))
    labels = sample.labels[embedding.cell_indices]
    classifiers: list[Classifier] = []
    if is_labels_only and len(classes) > 1:
        check_two_classes(labels, " among cells that are not all zero")
    if pd.notna(labels).any() and (len(classes) > 1 or not is_labels_only):
        classifiers.append(SemiSupervisedClassifier(labels))
    if markers and matched_markers:
        if embedding.is_padded_gene.any():
            matched_markers = match_markers(sample, markers, ~embedding.is_padded_gene)
        classifiers.append(MarkerClassifier(matched_markers))
    if reference and gene_match:
        names, values = np.array(reference.classes, dtype=object), reference.values
        classifiers.append(
            LabelTransferClassifier(names, values, reference.codes, gene_match, threads)
        )
    prediction = predict_cell_types(classifiers, embedding, pd.notna(labels))
    unknown_fraction = prediction.is_unknown.mean()
    if not is_labels_only and unknown_fraction > _MISMATCH_UNKNOWN_FRACTION:
        inputs = {"reference": reference, "markers": markers}
        sources = [f"{name}={value.source!r}" for name, value in inputs.items() if value]
        warning = (
            f"{unknown_fraction:.0%} of the cells of {sample.name} are unknown with "
            f"{' and '.join(sources)}. Check that it is for this tissue."
        )
        prediction = replace(prediction, warnings=[*prediction.warnings, warning])

    result = build_annotation(
        sample,
        embedding,
        prediction,
        reference=reference,
        markers=markers,
        suggest=suggest,
        with_umap=with_umap,
        threads=threads,
    )
    if result.suggested_cells is not None:
        log.info("The %d cells to label next are in `suggested`.", len(result.suggested_cells))
    if classifiers:
        _log_summary(result)
    return result


def predict_cell_types(
    classifiers: list[Classifier], embedding: Embedding, is_labelled: Mask
) -> Prediction:
    """Score, calibrate and combine. With no classifier, every cell is unknown."""
    if not classifiers:
        ones, classes = np.ones(len(is_labelled), np.float32), np.array([UNKNOWN], dtype=object)
        return Prediction(classes, ones[:, None], ones, ones > 0, ones < 0)
    predictions = (calibrate_output(item.score_cells(embedding), embedding) for item in classifiers)
    return reduce(partial(combine_predictions, is_labelled=is_labelled), predictions)


def build_reference(result: Annotation, threads: int | None = None) -> Reference:
    """Return a reference of the labels and the reference that gave `result`.

    New labels are added together with the query's confident cells of the existing classes.
    Otherwise the query's study effect would be learnt as a feature of the new class.
    """
    if result.reference is None:
        return Reference.from_sample(result.sample, threads)
    if not result.is_given.any():
        return result.reference
    is_confident = ~result.is_unknown & (result.confidence > _MIN_PSEUDO_LABEL_CONFIDENCE)
    labels = result.best_guesses
    labels[~(result.is_given | is_confident)] = None
    return result.reference.add_sample(replace(result.sample, labels=labels), threads)


def _log_summary(result: Annotation) -> None:
    for note in result.prediction.notes:
        log.info("%s", note)
    predicted_count = np.count_nonzero(~result.is_given)
    unknown_count = np.count_nonzero(result.is_unknown & ~result.is_given)
    qualifier = " more" * bool(result.is_given.any())
    known_count = predicted_count - unknown_count
    log.info("Labelled %d%s cells; %d are unknown.", known_count, qualifier, unknown_count)
    for warning in result.prediction.warnings:
        log.warning("%s", warning)
    if (
        unknown_count > _WARNING_UNKNOWN_FRACTION * predicted_count
        and not result.prediction.warnings
    ):
        log.warning(
            "%.0f%% of the cells of %s are unknown. Label some of them (--suggest N selects them), "
            "and run again.",
            *(100 * unknown_count / predicted_count, result.sample.name),
        )
    if len(names := result.names[result.is_mislabelled]):
        log.warning("Given labels that look wrong (%d): %s", len(names), format_examples(names))
