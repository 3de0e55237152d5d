"""Descriptors of one arbor: its size, spatial distribution and branching.

Means over segments are weighted by length, so they depend little on the sampling density. Bins
overlap and no descriptor depends on the sign of an axis, so all are continuous in the positions.
"""

import numpy as np

from celltaxa.neurons.features.skeleton import (
    Branches,
    Floats,
    Segments,
    compute_row_dots,
    compute_row_norms,
)

_SHOLL_RADII = np.array([25, 50, 100, 200, 400, 800])
_PROFILE_BINS = np.arange(5)
_PERSISTENCE_RANKS = (2, 4, 10)
# In micrometres. A smaller standard deviation is noise in a planar tracing.
_MIN_STD = 1.0


class CableDistribution:
    """The length-weighted distribution of segment midpoints, with its principal axes."""

    def __init__(self, segments: Segments) -> None:
        self.weights = segments.lengths / segments.lengths.sum()
        self.distances = compute_row_norms(segments.midpoints)
        self.rms_distance = np.sqrt(self.weights @ self.distances**2)
        self.mean = self.weights @ segments.midpoints
        variances, axes = np.linalg.eigh(self.compute_second_moment(segments.midpoints - self.mean))
        self.stds = np.sqrt(variances[::-1] + _MIN_STD**2)
        self.axes = axes[:, ::-1]
        depths = segments.depths - self.weights @ segments.depths
        self.depth_std = np.sqrt(self.weights @ depths**2 + _MIN_STD**2)

    def compute_second_moment(self, vectors: Floats) -> Floats:
        """Return sum_i w_i v_i v_i^T, of shape (2, 2), for `vectors` (segment_count, 2)."""
        return (vectors.T * self.weights) @ vectors


def compute_arbor_descriptors(
    segments: Segments, branches: Branches, distribution: CableDistribution
) -> dict[str, float]:
    return {
        **_describe_size(segments, branches, distribution),
        **_describe_shape(segments, distribution),
        **_describe_sholl_profile(segments, distribution),
        **_describe_branching(branches, distribution),
        **_describe_persistence(branches),
    }


def _describe_size(
    segments: Segments, branches: Branches, distribution: CableDistribution
) -> dict[str, float]:
    length, weights, diameters = segments.lengths.sum(), distribution.weights, segments.diameters
    is_stem, is_terminal = branches.is_stem, branches.tip_counts == 1
    diameter = _compute_mean(diameters, weights)
    stem_diameter = _compute_mean(branches.diameters[is_stem], branches.subtree_lengths[is_stem])
    tip_diameter = _compute_mean(branches.diameters[is_terminal], branches.lengths[is_terminal])
    distal_diameter = _compute_mean(diameters, weights * distribution.distances**2)
    return {
        "length": length,
        "surface": np.pi * diameter * length,
        "reach": distribution.rms_distance,
        "max_distance": distribution.distances.max(),
        "max_path": segments.path_distances.max(),
        "density": length / np.prod(distribution.stds),
        "length_per_reach": length / distribution.rms_distance,
        "step": segments.lengths.mean(),
        "diameter": diameter,
        "diameter_variation": _compute_mean_and_cv(diameters, weights)[1],
        "stem_diameter": stem_diameter,
        "tip_diameter": tip_diameter,
        "stem_to_tip": stem_diameter / tip_diameter,
        "far_diameter_ratio": distal_diameter / diameter,
        "thinning": _compute_mean(branches.diameter_ratios, branches.lengths),
    }


def _describe_shape(segments: Segments, distribution: CableDistribution) -> dict[str, float]:
    """Standard deviations along the principal axes replace L-Measure's Height, Width and Depth."""
    weights, main_axis = distribution.weights, distribution.axes[:, 0]
    (height, width), depth = distribution.stds, distribution.depth_std
    z_scores = (segments.midpoints - distribution.mean) @ distribution.axes / distribution.stds
    squares = z_scores * z_scores
    skews, kurtoses = weights @ (squares * z_scores), weights @ (squares * squares)
    offsets = distribution.mean @ distribution.axes / distribution.rms_distance
    radial_directions = segments.midpoints / (distribution.distances[:, None] + _MIN_STD)
    radial_eigenvalues = np.linalg.eigvalsh(distribution.compute_second_moment(radial_directions))
    direction_moment = distribution.compute_second_moment(segments.directions)
    radial_cosines = compute_row_dots(radial_directions, segments.directions)
    return {
        "height": height,
        "width": width,
        "depth": depth,
        "width_to_height": width / height,
        "depth_to_height": depth / height,
        "depth_to_width": depth / width,
        "offset": float(np.linalg.norm(offsets)),
        "height_offset": abs(offsets[0]),
        "width_offset": abs(offsets[1]),
        "height_skew": abs(skews[0]),
        "width_skew": abs(skews[1]),
        "outward_skew": skews[0] * offsets[0],
        "height_kurtosis": kurtoses[0],
        "width_kurtosis": kurtoses[1],
        "polarity": float(np.linalg.norm(weights @ radial_directions)),
        "main_bearing": radial_eigenvalues[1],
        "second_bearing": radial_eigenvalues[0],
        "main_heading": np.linalg.eigvalsh(direction_moment)[1],
        "heading_along_height": main_axis @ direction_moment @ main_axis,
        "net_heading": float(np.linalg.norm(weights @ segments.directions)),
        "radial_heading": weights @ radial_cosines,
    }


def _describe_sholl_profile(
    segments: Segments, distribution: CableDistribution
) -> dict[str, float]:
    """Bin the length by distance from the soma (Sholl 1953), both absolute and relative.

    The bins are triangular: sholl_r = sum_i length_i * max(1 - |log2((distance_i + 1) / r)|, 0) /
    r.
    """
    distances, weights = distribution.distances, distribution.weights
    log_offsets = np.log2(distances + 1) - np.log2(_SHOLL_RADII)[:, None]
    crossings = np.maximum(1 - np.abs(log_offsets), 0) @ segments.lengths / _SHOLL_RADII
    bin_offsets = distances / distances.max() * _PROFILE_BINS[-1] - _PROFILE_BINS[:, None]
    profile = np.maximum(1 - np.abs(bin_offsets), 0) @ weights
    return {
        **{f"sholl_{radius}": count for radius, count in zip(_SHOLL_RADII, crossings, strict=True)},
        **{f"profile_{index}": fraction for index, fraction in enumerate(profile)},
        **_summarise_values("distance", distances, weights),
        "straightness": (weights @ distances) / (weights @ segments.path_distances),
    }


def _describe_branching(branches: Branches, distribution: CableDistribution) -> dict[str, float]:
    lengths, is_stem, is_terminal = branches.lengths, branches.is_stem, branches.tip_counts == 1
    distances, stem_subtree_lengths = (
        compute_row_norms(branches.ends),
        branches.subtree_lengths[is_stem],
    )
    return {
        "tips": is_terminal.sum(),
        "stems": is_stem.sum(),
        "effective_stems": stem_subtree_lengths.sum() ** 2
        / (stem_subtree_lengths @ stem_subtree_lengths),
        "mean_order": branches.orders.mean(),
        "max_order": branches.orders.max(),
        "branch_length": lengths.mean(),
        "stem_length": _compute_mean(lengths[is_stem], stem_subtree_lengths),
        **_summarise_values("terminal_length", lengths[is_terminal]),
        **_summarise_values("inner_length", lengths[~is_terminal]),
        "terminal_share": lengths[is_terminal].sum() / lengths.sum(),
        "tortuosity": lengths.sum() / compute_row_norms(branches.chords).sum() - 1,
        **_summarise_values("tip_distance", distances[is_terminal] / distribution.rms_distance),
        **_summarise_values("fork_distance", distances[~is_terminal] / distribution.rms_distance),
        **_summarise_values("bend", branches.bends),
        **_summarise_values("opening", branches.openings),
        "asymmetry": _compute_mean(branches.asymmetries),
    }


def _describe_persistence(branches: Branches) -> dict[str, float]:
    persistences = np.sort(branches.persistences[np.isfinite(branches.persistences)])[::-1]
    return {
        **_summarise_values("bar", persistences),
        **{
            f"bar_{rank}": persistences[rank - 1 : rank].sum() / persistences[:1].sum()
            for rank in _PERSISTENCE_RANKS
        },
    }


def _compute_mean(values: Floats, weights: Floats | None = None) -> float:
    return _compute_mean_and_cv(values, weights)[0]


def _summarise_values(name: str, values: Floats, weights: Floats | None = None) -> dict[str, float]:
    return dict(
        zip((name, f"{name}_variation"), _compute_mean_and_cv(values, weights), strict=True)
    )


def _compute_mean_and_cv(values: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """Return the weighted mean and coefficient of variation of the finite values, or NaN."""
    is_finite = np.isfinite(values)
    values = values[is_finite]
    weights = np.ones(len(values)) if weights is None else weights[is_finite]
    weight_sum = weights.sum()
    mean = values @ weights / weight_sum
    return mean, np.sqrt((values - mean) ** 2 @ weights / weight_sum) / mean
