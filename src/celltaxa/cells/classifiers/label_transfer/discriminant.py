"""Linear discriminant analysis of a reference, on genes that are robust to a study effect.

The constants were tuned on the design pairs of docs/measurements.md.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.chunks import replace_data
from celltaxa.cells.preprocessing.aggregation import build_mean_matrix, compute_group_means
from celltaxa.cells.preprocessing.pca import normalize_l2

_GENES_PER_PAIR = 30
_NEAREST_CLASS_COUNT = 15  # Genes that separate a class from these also separate it from the rest.
_MAX_GENE_COUNT = 2000  # The Cholesky factorisation is cubic in this.
_STUDY_EFFECT_SCALE, _STATE_EFFECT_SCALE = 3.0, 2.0
_SHRINKAGE = 1.6
_PSEUDO_CELL_COUNT = 20  # Down-weights small classes in the pooled covariance.
_MIN_TOTAL_VARIANCE = 0.05  # Classes of one cell have no observed variance.


class ClassProfiles(NamedTuple):
    """Statistics of log-normalised values, each of shape (class_count, gene_count)."""

    means: Floats
    variances: Floats
    study_effects: Floats
    """The expected shift of a mean in another study."""


def compute_class_profiles(
    logs: sparse.csr_array, class_codes: Indices, is_state_gene: Mask
) -> ClassProfiles:
    """Return each class's moments and study effect.

    A protocol multiplies a gene's counts x by a factor c, and d log(1 + cx) / d log(c) is
    1 - exp(-log(1 + x)). So an on-or-off gene is a more robust marker than a graded, abundant one.
    """
    means, mean_squares, sensitivities = (
        compute_group_means(replace_data(logs, data), class_codes, class_codes.max() + 1)
        for data in (logs.data, np.square(logs.data), -np.expm1(-logs.data))
    )
    state_effects = _STATE_EFFECT_SCALE * means.max(axis=0) * is_state_gene
    effects = _STUDY_EFFECT_SCALE * sensitivities + state_effects
    return ClassProfiles(means, np.maximum(mean_squares - means**2, 0), effects)


class Discriminant:
    """Shrinkage LDA of standardised, unit-norm cells.

    Attributes:
        gene_indices: The selected columns of the input.
        center, scale: The standardisation of each selected gene.
        centroids: Of the standardised classes, shape (class_count, selected_gene_count).
        mean_score: The mean score of a centroid for its own class.
    """

    def __init__(
        self, logs: sparse.csr_array, class_codes: Indices, profiles: ClassProfiles
    ) -> None:
        self.gene_indices = _select_marker_genes(profiles)
        self.means, self.variances, effects = (array[:, self.gene_indices] for array in profiles)
        self.center, std = self.compute_moments(np.full(len(self.means), 1 / len(self.means)))
        self.scale = np.hypot(std + std.mean(), effects.mean(axis=0)) + np.float32(1e-6)

        residuals = self.standardize_cells(logs[:, self.gene_indices].toarray())
        self.centroids: Floats = build_mean_matrix(class_codes, len(self.means)) @ residuals
        sizes = np.bincount(class_codes)
        padded_sizes = sizes + _PSEUDO_CELL_COUNT
        weights = 1 / padded_sizes / np.sum(sizes / padded_sizes)
        residuals -= self.centroids[class_codes]
        residuals *= np.sqrt(weights[class_codes, None])
        covariance = residuals.T @ residuals
        mean_variance = max(np.trace(covariance), _MIN_TOTAL_VARIANCE) / len(covariance)
        covariance[np.diag_indices_from(covariance)] += _SHRINKAGE * mean_variance
        self._cholesky = linalg.cho_factor(covariance, overwrite_a=True, check_finite=False)
        self.mean_score = float(np.mean(np.sum(self.centroids.T * self.compute_axes(), axis=0)))

    def compute_moments(self, class_proportions: Floats) -> tuple[Floats, Floats]:
        """Return each gene's mean and standard deviation in a mixture of the classes."""
        mean = class_proportions @ self.means
        variance = class_proportions @ (self.variances + (self.means - mean) ** 2)
        return mean.astype(np.float32), np.sqrt(variance, dtype=np.float32)

    def standardize_cells(self, values: Floats) -> Floats:
        return normalize_l2((values - self.center) / self.scale)

    def compute_axes(self, centroids: Floats | None = None) -> Floats:
        """Return S^-1 c / sqrt(c S^-1 c) for each centroid c, as (gene_count, class_count).

        A score is a cosine and not a distance, since a low-count cell has a shorter projection.
        """
        centroids = self.centroids if centroids is None else centroids
        axes = linalg.cho_solve(self._cholesky, centroids.T, check_finite=False)
        return axes / np.sqrt(np.maximum(np.sum(centroids.T * axes, axis=0), 1e-12))


def find_nearest_classes(means: Floats) -> Indices:
    """Return each row's nearest other rows by Euclidean distance, nearest first."""
    distances = np.square(means).sum(axis=1) - 2 * means @ means.T
    np.fill_diagonal(distances, np.inf)
    count = min(_NEAREST_CLASS_COUNT, len(means) - 1)
    return np.argsort(distances, axis=1, kind="stable")[:, :count]


def _select_marker_genes(profiles: ClassProfiles) -> Indices:
    """Return the union, over pairs of similar classes, of the top genes by effect size."""
    means, variances, effects = profiles
    variance_floor = np.median(variances.mean(axis=0)[means.any(axis=0)]) + 1e-6
    count, best_ranks = (
        min(_GENES_PER_PAIR, means.shape[1]),
        np.full(means.shape[1], _GENES_PER_PAIR),
    )
    for code, others in enumerate(find_nearest_classes(means)):
        noise = variances[code] + variances[others] + effects[others] ** 2 + 2 * variance_floor
        deficits = (means[others] - means[code]) / np.sqrt(noise)
        top = np.argpartition(deficits, count - 1, axis=1)[:, :count]
        top = np.take_along_axis(top, np.take_along_axis(deficits, top, 1).argsort(axis=1), 1)
        for genes in top:
            best_ranks[genes] = np.minimum(best_ranks[genes], np.arange(count))
    selected = np.argsort(best_ranks, kind="stable")[:_MAX_GENE_COUNT]
    return np.sort(selected[best_ranks[selected] < _GENES_PER_PAIR])
