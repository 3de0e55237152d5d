"""Linear batch correction of PCA scores, from mutual nearest neighbours."""

from itertools import combinations

import numpy as np
from scipy import linalg, sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.preprocessing.neighbors import find_neighbors
from celltaxa.cells.preprocessing.pca import normalize_l2

# Tuned on the two mice of baron_mouse and on simulated batches.
_ITERATION_COUNT = 6
_NEIGHBOR_COUNT = 5
_SHRINKAGE_EXPONENT = 3
_MAX_DISTANCE_RATIO = 1.5
_COVARIANCE_RIDGE = 0.2
# These bound the run time to a few seconds.
_MAX_BATCH_SIZE = 3000
_MAX_BATCH_PAIRS = 60


def fit_batch_correction(scores: Floats, batch_codes: Indices, class_codes: Indices) -> Floats:
    """Return a square matrix that shrinks the directions of `scores` in which batches differ.

    Let B be the scatter of differences between mutual nearest neighbours of two batches (Haghverdi
    et al. 2018), and W that between neighbours within a batch. Each generalised eigenvector of
    B v = r W v is scaled by max(r, 1) ** -_SHRINKAGE_EXPONENT. One linear map applies to all cells,
    so a type that is abundant in one batch is not moved onto another type.

    Batches whose labels share no class are not paired, and the directions between classes that no
    batch links are preserved. `class_codes` is -1 for an unlabelled cell.
    """
    correction = np.eye(scores.shape[1], dtype=np.float32)
    batches = [np.flatnonzero(batch_codes == code) for code in np.unique(batch_codes)]
    batches = [cells for cells in batches if len(cells) > _NEIGHBOR_COUNT]
    classes = [set(class_codes[cells]) - {-1} for cells in batches]
    pairs = [
        (a, b)
        for a, b in combinations(range(len(batches)), 2)
        if classes[a] & classes[b] or not (classes[a] and classes[b])
    ]
    if not pairs:
        return correction
    pairs = np.random.default_rng(0).permutation(pairs)[:_MAX_BATCH_PAIRS].tolist()
    # With this batch size, the total cost is proportional to sqrt(len(pairs)).
    batches = [cells[: int(_MAX_BATCH_SIZE / len(pairs) ** 0.25)] for cells in batches]
    components = find_class_components(batch_codes, class_codes)
    preserved = _compute_component_contrasts(scores, components, class_codes)
    for _ in range(_ITERATION_COUNT):
        differences = [
            _compute_mnn_differences(scores[batches[a]], scores[batches[b]], correction)
            for a, b in pairs
        ]
        between, within, distances = map(np.concatenate, zip(*differences, strict=True))
        # Two types that are each absent from the other batch form distant mutual pairs.
        is_close = distances <= _MAX_DISTANCE_RATIO * np.median(distances)
        between, within = between[is_close], within[is_close]
        noise = within.T @ within
        noise += (_COVARIANCE_RIDGE * np.trace(noise) / len(noise) + 1e-3) * np.eye(len(noise))
        if len(preserved):
            duals = np.linalg.solve(noise, preserved.T)
            inverse_gram = np.linalg.pinv(preserved @ duals, 1e-4)
            between = between - between @ duals @ inverse_gram @ preserved
        ratios, eigenvectors = linalg.eigh(between.T @ between, noise)
        shrunken = eigenvectors / np.maximum(ratios, 1) ** _SHRINKAGE_EXPONENT
        correction = shrunken @ np.linalg.inv(eigenvectors)
    return correction.astype(np.float32)


def find_class_components(batch_codes: Indices, class_codes: Indices) -> Indices:
    """Return each class's connected component, where a shared batch connects two classes."""
    components, is_labelled = np.arange(class_codes.max(initial=-1) + 1), class_codes >= 0
    incidence = sparse.csr_array(
        (np.ones(is_labelled.sum()), (batch_codes[is_labelled], class_codes[is_labelled])),
        shape=(batch_codes.max() + 1, len(components)),
    )
    for classes in np.split(incidence.indices, incidence.indptr[1:-1]):
        merged = components[classes]
        components[np.isin(components, merged)] = merged.min(initial=len(components))
    return components


def _compute_component_contrasts(
    scores: Floats, components: Indices, class_codes: Indices
) -> Floats:
    """Return the mean of each component's labelled cells minus that of the first component."""
    is_labelled = class_codes >= 0
    codes, scores = components[class_codes[is_labelled]], scores[is_labelled]
    means = np.array([scores[codes == code].mean(axis=0) for code in np.unique(codes)])
    return means[1:] - means[:1]


def _compute_mnn_differences(
    first: Floats, second: Floats, correction: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each mutual pair, return its difference, a within-batch difference, and its distance."""
    first_unit, second_unit = normalize_l2(first @ correction), normalize_l2(second @ correction)
    similarities, forward = find_neighbors(second_unit, first_unit, _NEIGHBOR_COUNT)
    _, backward = find_neighbors(first_unit, second_unit, _NEIGHBOR_COUNT)
    is_mutual = (backward[forward] == np.arange(len(first))[:, None, None]).any(axis=2)
    cells, ranks = np.nonzero(is_mutual)
    matches = forward[is_mutual]
    first_neighbors, second_neighbors = (
        find_neighbors(unit, unit, _NEIGHBOR_COUNT + 1)[1][indices, ranks + 1]
        for unit, indices in ((first_unit, cells), (second_unit, matches))
    )
    within = np.where(
        ranks[:, None] % 2,
        first[cells] - first[first_neighbors],
        second[matches] - second[second_neighbors],
    )
    return first[cells] - second[matches], within, 1 - similarities[is_mutual]
