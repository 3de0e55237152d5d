"""Leiden clustering, and the majority label of each cluster."""

import numpy as np
import pandas as pd
from graspologic_native import leiden_csr
from scipy import sparse

from celltaxa.array_types import Indices, Labels, Mask
from celltaxa.cells.chunks import split_range
from celltaxa.cells.preprocessing.embedding import Embedding

# scanpy's default. Over-clustering only adds rows to a table, while under-clustering hides a type.
_RESOLUTION = 1.0
_MIN_PURITY = 0.75  # A convention: below it, a cluster is reported as mixed.
_CHUNK_SIZE = 50_000


def find_clusters(
    embedding: Embedding, cell_mask: Mask | None = None, resolution: float = _RESOLUTION
) -> Indices:
    """Return Leiden communities (Traag et al. 2019) of the sketch, numbered by decreasing size.

    Each other cell joins the community of most of its neighbours. A cell outside `cell_mask`, or
    with no neighbour inside it, gets -1.
    """
    transition_matrix, sketch_size = embedding.transition_matrix, embedding.sketch_size
    codes = np.full(transition_matrix.shape[0], -1)
    cells = np.arange(len(codes)) if cell_mask is None else np.flatnonzero(cell_mask)
    sketch, others = np.split(cells, [np.searchsorted(cells, sketch_size)])
    graph = transition_matrix[sketch][:, sketch]
    if not graph.nnz:
        return codes
    codes[sketch] = _run_leiden(graph + graph.T, resolution)
    one_hot = np.zeros((len(codes), codes.max() + 1), np.float32)
    one_hot[sketch, codes[sketch]] = 1
    for row_slice in split_range(len(others), _CHUNK_SIZE):
        votes = transition_matrix[others[row_slice]] @ one_hot
        codes[others[row_slice]] = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
    size_order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    return np.append(np.argsort(size_order), -1)[codes]


def _run_leiden(graph: sparse.csr_array, resolution: float) -> Indices:
    graph.sort_indices()
    size = graph.shape[0]
    arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.astype(float)
    _, communities = leiden_csr(*arrays, size, resolution=resolution, seed=0)
    # The library's community ids can differ between runs.
    return pd.factorize(np.array([communities[node] for node in range(size)]))[0]


def summarize_clusters(clusters: pd.Categorical, labels: Labels, is_doublet: Mask) -> pd.DataFrame:
    """Return a row for each cluster: its size, its two most frequent labels, and a note."""
    codes, names = pd.factorize(labels, sort=True)
    # An extra column of zeros is the runner-up if there is only one label.
    names, has_cluster = np.append(names, ""), clusters.codes >= 0
    shape = len(clusters.categories), len(names)
    pairs = np.ravel_multi_index((clusters.codes[has_cluster], codes[has_cluster]), shape)
    counts = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    top_two = np.argsort(-counts, axis=1, kind="stable")[:, :2]
    fractions = np.take_along_axis(counts, top_two, axis=1) / counts.sum(axis=1, keepdims=True)
    doublet_counts = np.bincount(clusters.codes[has_cluster & is_doublet], minlength=shape[0])
    notes = {
        "mixed: most cells look like two types at once": 2 * doublet_counts > counts.sum(axis=1),
        "mixed": fractions[:, 0] < _MIN_PURITY,
    }
    return pd.DataFrame(
        {
            "cluster": clusters.categories,
            "cells": counts.sum(axis=1),
            "label": names[top_two[:, 0]],
            "share": fractions[:, 0].round(4),
            "runner_up": np.where(fractions[:, 1] > 0, names[top_two[:, 1]], ""),
            "runner_up_share": fractions[:, 1].round(4),
            "note": np.select(list(notes.values()), list(notes), ""),
        }
    )
