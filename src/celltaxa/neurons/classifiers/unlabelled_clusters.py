"""Detect clusters of neurons that contain no labelled neuron.

A novel type that resembles a labelled one is no farther from the training data than another
laboratory's neurons of a labelled type, so distance cannot detect it. Where labelled and unlabelled
neurons are otherwise well mixed, it appears as a region of the kNN graph that is depleted in
labels.
"""

import math

import numpy as np
from scipy.special import bdtr

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.neurons.classifiers.distances import (
    compute_canonical_order,
    compute_squared_distances,
    find_nearest_columns,
    split_rows,
    subsample_evenly,
)
from celltaxa.neurons.classifiers.feature_masks import get_robust_mask
from celltaxa.neurons.classifiers.model import NeuronClassifier

FALSE_POSITIVE_RATE = 0.025
"""The fraction of neurons of labelled types that are flagged, in benchmarks/classify_unknown.py."""

# These were selected with types and sources held out, as in benchmarks/classify_unknown.py.
_NEIGHBOURHOOD_SIZES = np.array([5, 10, 20, 40])
_SMOOTHING_NEIGHBOURS, _LOCAL_NEIGHBOURS, _MIXING_NEIGHBOURS = 5, 10, 20
_SIGNIFICANCE_LEVEL = 0.07
# The minimum score is interpolated by the labelled fraction: sparse labels leave gaps in any class.
_LABELLED_FRACTIONS, _MIN_DEPLETION_SCORES = (0.15, 0.4), (3.0, 1.6)
_MIN_CLUSTER_SIZE = 3
_MIN_MIXING_SCORE = 0.75
_SPARSE_CLASS_RATIO = 2 / 3
# Bounds on run time: the sample size of the null distribution, and the neighbour search's size.
_NULL_SAMPLE_SIZE, _MAX_CANDIDATES = 20_000, 4000
_MIN_P_VALUE, _MIN_LOCAL_VARIANCE = 1e-300, 1e-9


def find_unlabelled_clusters(
    model: NeuronClassifier, values: Floats, predicted_codes: Indices
) -> Mask:
    """Select the rows of `values` with significantly few labelled rows among their neighbours."""
    train_count, scaler = len(model.class_codes), model.scorers.scaler
    all_values = np.vstack([model.train_values, values])
    if (
        len(values) < _SMOOTHING_NEIGHBOURS
        or len(all_values) <= _MIXING_NEIGHBOURS
        or not _is_well_mixed(model, scaler.transform(all_values))
    ):
        return np.zeros(len(values), bool)
    # Features are unweighted: those that separate a novel type may not separate the labelled ones.
    points = scaler.standardise_values(all_values)[:, get_robust_mask(model.feature_names)]
    neighbours = _find_neighbours(points, len(points))

    # With a fixed label count per class, a common class is sparsely labelled and gets its own rate.
    local_rates = np.mean(neighbours[:train_count, :_LOCAL_NEIGHBOURS] < train_count, axis=1)
    mean_rate = local_rates.mean()
    class_rates = (np.bincount(model.class_codes, local_rates) + mean_rate) / (
        model.class_sizes + 1
    )
    class_rates = np.where(class_rates < _SPARSE_CLASS_RATIO * mean_rate, class_rates, mean_rate)
    label_rates = class_rates[np.r_[model.class_codes, predicted_codes]]

    threshold = max(
        _simulate_null_threshold(points, neighbours, label_rates),
        np.interp(mean_rate, _LABELLED_FRACTIONS, _MIN_DEPLETION_SCORES),
    )
    scores = _compute_depletion_scores(
        np.arange(len(points)) < train_count, neighbours, label_rates
    )
    cluster_mask = scores[train_count:] > threshold
    if np.count_nonzero(cluster_mask) > 1:
        # A row at a cluster's boundary has neighbours in it, but is closer to its own class.
        rows = points[train_count:][cluster_mask]
        cluster_distances = _compute_centroid_distances(rows, rows, skip_count=1)
        train_distances = _compute_centroid_distances(rows, points[:train_count], skip_count=0)
        cluster_mask[cluster_mask] = cluster_distances < train_distances
    return cluster_mask & (np.count_nonzero(cluster_mask) >= _MIN_CLUSTER_SIZE)


def _simulate_null_threshold(points: Floats, neighbours: Indices, label_rates: Floats) -> float:
    """Return the critical depletion score when rows are labelled at random, with a fixed seed."""
    rng, ranks = np.random.default_rng(0), compute_canonical_order(points).argsort()
    null_scores = []
    for _ in range(math.ceil(_NULL_SAMPLE_SIZE / len(points))):
        labelled_mask = rng.random(len(points))[ranks] < label_rates
        scores = _compute_depletion_scores(labelled_mask, neighbours, label_rates)
        null_scores.append(scores[~labelled_mask])
    return float(np.quantile(np.concatenate([*null_scores, [0]]), 1 - _SIGNIFICANCE_LEVEL))


def _compute_centroid_distances(rows: Floats, candidates: Floats, skip_count: int) -> Floats:
    """Return each row's squared distance to the mean of its nearest candidates.

    The nearest `skip_count` candidates are excluded.
    """
    candidates = candidates[subsample_evenly(compute_canonical_order(candidates), _MAX_CANDIDATES)]
    centroids = []
    for chunk in split_rows(len(rows)):
        squared_distances = compute_squared_distances(rows[chunk], candidates)
        nearest = find_nearest_columns(squared_distances, _SMOOTHING_NEIGHBOURS + skip_count)
        centroids.append(candidates[nearest[:, skip_count:]].mean(axis=1))
    return np.square(rows - np.vstack(centroids)).sum(axis=1)


def _compute_depletion_scores(
    labelled_mask: Mask, neighbours: Indices, label_rates: Floats
) -> Floats:
    """Return -log min_k P(Binomial(k, rate) <= labelled rows among the k nearest), for each row.

    k runs over `_NEIGHBOURHOOD_SIZES`. Each score is averaged with those of the nearest rows.
    """
    sizes = _NEIGHBOURHOOD_SIZES[neighbours.shape[1] >= _NEIGHBOURHOOD_SIZES]
    labelled_counts = labelled_mask[neighbours].cumsum(axis=1)[:, sizes - 1]
    scores = -np.log(bdtr(labelled_counts, sizes, label_rates[:, None]).min(axis=1) + _MIN_P_VALUE)
    neighbour_sums = scores[neighbours[:, :_SMOOTHING_NEIGHBOURS]].sum(axis=1)
    return (scores + neighbour_sums) / (_SMOOTHING_NEIGHBOURS + 1)


def _is_well_mixed(model: NeuronClassifier, points: Floats) -> bool:
    """Return whether the training rows, the first of `points`, mix with the rest.

    Rows from another study form their own clusters, so unlabelled clusters are then uninformative.
    """
    train_count = len(model.class_codes)
    is_unlabelled = _find_neighbours(points, train_count)[:, :_MIXING_NEIGHBOURS] >= train_count
    mixed_counts = np.bincount(model.class_codes, is_unlabelled.any(axis=1))
    mixed_fraction = np.mean(mixed_counts / model.class_sizes)
    nearest_ratio = is_unlabelled[:, :2].mean() / (is_unlabelled.mean() or 1)
    return bool(min(mixed_fraction, nearest_ratio) > _MIN_MIXING_SCORE)


def _find_neighbours(points: Floats, query_count: int) -> Indices:
    """Return the nearest other rows of each of the first `query_count`, by locally scaled distance.

    Local scaling (Zelnik-Manor and Perona 2004) reduces hubness in many dimensions.
    """
    candidates = subsample_evenly(compute_canonical_order(points), _MAX_CANDIDATES)

    def compute_distances(rows: Indices) -> Floats:
        squared_distances = compute_squared_distances(points[rows], points[candidates])
        squared_distances[rows[:, None] == candidates] = np.inf
        return squared_distances

    def compute_local_variances(rows: Indices) -> Floats:
        partitioned = np.partition(compute_distances(rows), _LOCAL_NEIGHBOURS, axis=1)
        return partitioned[:, :_LOCAL_NEIGHBOURS].mean(axis=1)

    variances = [
        compute_local_variances(candidates[chunk]) for chunk in split_rows(len(candidates))
    ]
    scales = np.sqrt(np.concatenate(variances) + _MIN_LOCAL_VARIANCE)
    count, queries = min(_NEIGHBOURHOOD_SIZES[-1], len(candidates) - 1), np.arange(query_count)
    nearest = [
        find_nearest_columns(compute_distances(queries[chunk]) / scales, count)
        for chunk in split_rows(query_count)
    ]
    return candidates[np.vstack(nearest)]
