"""Metacells: small clusters of sketch cells, whose mean expression is stable gene by gene."""

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.preprocessing.aggregation import build_mean_matrix
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.pca import normalize_l2

# Tuned. The maximum count bounds the cost, and farthest-point seeding separates rare types first.
METACELL_SIZE = 12
MAX_METACELL_COUNT = 120
_MIN_METACELL_SIZE = 4
_KMEANS_ITERATIONS = 5
_CROSS_CLASS_WEIGHT = 0.2
_EXEMPLAR_SIZE_WEIGHT = 0.04


def cluster_kmeans(
    points: Floats, cluster_count: int, min_size: int, seed_points: Floats | None = None
) -> Indices:
    """Return cluster codes by spherical k-means, with farthest-point seeds (Gonzalez 1985).

    The seeds are rows of `seed_points`, by default `points`. Clusters below `min_size` are merged.
    """
    seed_points = points if seed_points is None else seed_points
    seeds, similarities = [0], seed_points @ seed_points[0]
    for _ in range(cluster_count - 1):
        seeds.append(int(similarities.argmin()))
        similarities = np.maximum(similarities, seed_points @ seed_points[seeds[-1]])
    centroids = seed_points[seeds]
    for _ in range(_KMEANS_ITERATIONS):
        codes = np.unique((points @ centroids.T).argmax(axis=1), return_inverse=True)[1]
        sizes = np.bincount(codes)
        centroids = normalize_l2(build_mean_matrix(codes, len(sizes)) @ points)
        centroids = centroids[sizes >= min(min_size, sizes.max())]
    return codes


def partition_sketch(embedding: Embedding) -> Indices:
    """Return each sketch cell's cluster, among clusters of at least metacell size."""
    features = embedding.features[: embedding.sketch_size]
    cluster_count = int(np.clip(len(features) // METACELL_SIZE, 1, MAX_METACELL_COUNT))
    smoothed = normalize_l2(embedding.sketch_transition_matrix @ features)
    return cluster_kmeans(features, cluster_count, _MIN_METACELL_SIZE, smoothed)


class Metacells:
    """Clusters split by predicted class, each with its most probable class.

    Attributes:
        codes: Each sketch cell's metacell.
        mean_matrix: Shape (metacell_count, sketch_size).
        class_codes: Each metacell's class.
        purity: The mean probability of that class.
        same_class_mask: Shape (metacell_count, metacell_count).
        smoothing_matrix: Two random-walk steps between metacells, mostly within a class.
    """

    def __init__(
        self, cluster_codes: Indices, transition_matrix: sparse.csr_array, probabilities: Floats
    ) -> None:
        # Rare types can share a cluster, since they have too few neighbours of their own type.
        class_count = probabilities.shape[1]
        pairs = cluster_codes * class_count + probabilities.argmax(axis=1)
        cluster_means = build_mean_matrix(cluster_codes, cluster_codes.max() + 1) @ probabilities
        majority_pairs = cluster_codes * class_count + cluster_means.argmax(axis=1)[cluster_codes]
        pairs = np.where(np.bincount(pairs)[pairs] < _MIN_METACELL_SIZE, majority_pairs, pairs)
        self.codes = np.unique(pairs, return_inverse=True)[1]
        self.sizes = np.bincount(self.codes)
        self.mean_matrix = build_mean_matrix(self.codes, len(self.sizes))
        means = self.mean_matrix @ probabilities
        self.class_codes, self.purity = means.argmax(axis=1), means.max(axis=1)
        self.same_class_mask = self.class_codes[:, None] == self.class_codes

        transitions = (self.mean_matrix @ transition_matrix @ (self.mean_matrix.T > 0)).toarray()
        transitions *= np.where(self.same_class_mask, 1, _CROSS_CLASS_WEIGHT)
        transitions /= np.maximum(transitions.sum(axis=1, keepdims=True), 1e-9)
        self.smoothing_matrix: Floats = (transitions @ transitions).astype(np.float32)

    def aggregate_cells(self, cell_values: Floats) -> Floats:
        """Return the smoothed mean of `cell_values` in each metacell."""
        return self.smoothing_matrix @ (self.mean_matrix @ cell_values)

    def broadcast_mean(self, values: Floats) -> Floats:
        """Return the size-weighted mean of `values`, repeated for each metacell."""
        return np.full(len(values), np.average(values, weights=self.sizes))

    def find_exemplars(self, fit_scores: Floats) -> Indices:
        """For each metacell, return the one of its class with the best fit, favouring size."""
        scores = fit_scores + _EXEMPLAR_SIZE_WEIGHT * np.log(self.sizes)
        return np.where(self.same_class_mask, scores, -np.inf).argmax(axis=1)


def compute_top_mean(values: Floats, count: int) -> Floats:
    """Return the mean of the `count` largest values of each row."""
    count = min(count, values.shape[1])
    return np.partition(values, -count, axis=1)[:, -count:].mean(axis=1)
