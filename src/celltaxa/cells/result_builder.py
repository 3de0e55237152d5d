"""Run the analyses that follow classification, and assemble the annotation."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import split_range
from celltaxa.cells.classifiers.prediction import Prediction
from celltaxa.cells.markers.lists import MarkerLists
from celltaxa.cells.notes import format_notes
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.reference import Reference
from celltaxa.cells.result import Annotation
from celltaxa.cells.sample import Sample
from celltaxa.cells.tools.active_learning import suggest_cells
from celltaxa.cells.tools.doublets import find_doublets
from celltaxa.cells.tools.leiden import find_clusters
from celltaxa.cells.tools.quality_control import flag_low_depth_cells
from celltaxa.cells.tools.umap import compute_umap
from celltaxa.labels.unlabelled import EMPTY_CELL_NOTE

_MAX_DOUBLET_FRACTION = 0.1  # Above the doublet rate of a fully loaded 10x channel.
_CHUNK_SIZE = 65_536


def build_annotation(
    sample: Sample,
    embedding: Embedding,
    prediction: Prediction,
    *,
    reference: Reference | None = None,
    markers: MarkerLists | None = None,
    suggest: int = 0,
    with_umap: bool = True,
    threads: int | None = None,
) -> Annotation:
    """Compute doublets, clusters, suggestions and UMAP, and restore the sample's order."""
    cell_count, rows = len(sample.cells), embedding.cell_indices
    probabilities, top_two = _rank_classes(prediction, rows, cell_count)
    is_low_depth, is_labelled = flag_low_depth_cells(embedding), pd.notna(sample.labels)[rows]
    # A few unknown cells may be doublets themselves. Many are a type, and can form doublets.
    is_unknown = prediction.is_unknown & ~is_labelled
    unknown_code = len(prediction.classes) if is_unknown.mean() > _MAX_DOUBLET_FRACTION else -1
    class_codes = np.where(is_unknown, unknown_code, top_two[:, 0])
    doublets = find_doublets(embedding, np.where(is_low_depth, -1, class_codes), threads)
    is_doublet = np.zeros(cell_count, bool)
    is_doublet[rows[doublets.cells]] = True
    notes = format_notes(prediction, is_labelled, top_two, is_low_depth, doublets)

    def restore_order(values: NDArray[Any], empty_cell_value: object) -> NDArray[Any]:
        ordered = np.full(cell_count, empty_cell_value, values.dtype)
        ordered[rows] = values
        return ordered

    suggested_cells = None
    if suggest:
        suggested_cells = suggest_cells(embedding, is_labelled, prediction.confidence, suggest)
    return Annotation(
        names=sample.cells.to_numpy(object),
        classes=prediction.classes,
        given_labels=sample.labels,
        probabilities=probabilities,
        predicted_indices=restore_order(top_two[:, 0], 0),
        is_unknown=restore_order(prediction.is_unknown, True),
        notes=restore_order(notes, EMPTY_CELL_NOTE),
        sample=sample,
        embedding=embedding,
        prediction=prediction,
        reference=reference,
        markers=markers,
        is_mislabelled=restore_order(prediction.is_mislabelled, False),
        is_low_depth=restore_order(is_low_depth, True),
        is_doublet=is_doublet,
        doublet_scores=restore_order(doublets.scores, np.nan),
        doublet_skip_reason=doublets.skip_reason,
        runner_up_codes=restore_order(top_two[:, 1], -1),
        clusters=_assign_clusters(sample, embedding),
        suggested_cells=suggested_cells,
        umap=compute_umap(embedding) if with_umap else np.empty((0, 2), np.float32),
    )


def _rank_classes(prediction: Prediction, rows: Indices, cell_count: int) -> tuple[Floats, Indices]:
    """Return P(class) in the sample's order, and the top two classes in embedding order."""
    probabilities = np.zeros((cell_count, len(prediction.classes)), np.float32)
    top_two = np.empty((len(rows), 2), np.int32)
    for row_slice in split_range(len(rows), _CHUNK_SIZE):
        chunk = prediction.probabilities[row_slice].copy()
        probabilities[rows[row_slice]] = chunk * (1 - prediction.novelty[row_slice, None])
        top_two[row_slice, 0] = chunk.argmax(axis=1)
        np.put_along_axis(chunk, top_two[row_slice, :1], -1, axis=1)
        top_two[row_slice, 1] = chunk.argmax(axis=1)
    return probabilities, top_two


def _assign_clusters(sample: Sample, embedding: Embedding) -> pd.Categorical:
    if sample.clusters is not None:
        codes, names = pd.factorize(sample.clusters, sort=True)
        numeric_order = np.argsort(pd.to_numeric(names, errors="coerce"), kind="stable")
        return pd.Categorical.from_codes(codes, names).reorder_categories(names[numeric_order])
    codes = np.full(len(sample.cells), -1)
    codes[embedding.cell_indices] = find_clusters(embedding)
    return pd.Categorical.from_codes(codes, [str(code) for code in range(codes.max() + 1)])
