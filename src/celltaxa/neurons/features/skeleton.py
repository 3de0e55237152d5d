"""A neuron's segments and branches relative to its soma, independent of node order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from celltaxa.compiled import jit
from celltaxa.neurons.io.morphology import AXON, NO_NODE, SOMA, Morphology

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# Many tracings omit the axon, so it determines the plane only where the dendrites are degenerate.
_AXON_WEIGHT = 1e-6
# A segment normal to the plane projects to rounding error, which has no direction.
_MIN_SEGMENT_LENGTH = 1e-9


class Segments(NamedTuple):
    """The segment between each neurite node and its parent. Each field has one row per segment."""

    types: Indices
    midpoints: Floats  # in the neuron's plane, from the centre of the soma
    depths: Floats  # distance from that plane
    directions: Floats
    lengths: Floats
    diameters: Floats
    path_distances: Floats


class Branches(NamedTuple):
    """Unbranched paths. `openings` and `asymmetries` describe the branch point at each end."""

    types: Indices
    is_stem: NDArray[np.bool_]
    ends: Floats
    chords: Floats
    lengths: Floats
    diameters: Floats
    orders: Floats
    tip_counts: Floats  # in the subtree
    subtree_lengths: Floats  # including the branch itself
    persistences: Floats  # NaN if the parent's longest path runs through the branch
    bends: Floats  # 1 - the cosine with the parent's chord
    diameter_ratios: Floats  # diameter / parent's diameter
    openings: Floats  # 0 for parallel children, 1 for opposite ones
    asymmetries: Floats  # the largest child's fraction of the tips


def align_morphology(morphology: Morphology) -> Morphology:
    """Centre on the soma, and rotate the dendrites' principal axes to x, y and z."""
    positions, parents = morphology.positions - compute_soma_centre(morphology), morphology.parents
    displacements = (positions - positions[parents]) * _get_cable_mask(morphology)[:, None]
    weights = compute_row_norms(displacements) * np.where(morphology.types == AXON, _AXON_WEIGHT, 1)
    if weights.any():
        covariance = np.cov((positions - displacements / 2).T, aweights=weights, ddof=0)
        positions = positions @ np.linalg.eigh(covariance)[1][:, ::-1]
    return morphology._replace(positions=positions)


def build_skeleton(morphology: Morphology) -> tuple[Segments, Branches]:
    """Project the result of `align_morphology` on the xy plane.

    Tissue shrinkage and truncation along the slice depth differ between laboratories, so the
    projection varies less than the tracing. Soma nodes define only the centre, and a branch point
    may have any number of children.
    """
    types, parents, cable_mask = morphology.types, morphology.parents, _get_cable_mask(morphology)
    positions, depths = morphology.positions[:, :2], morphology.positions[:, 2]
    displacements = (positions - positions[parents]) * cable_mask[:, None]
    lengths = compute_row_norms(displacements)
    # A disconnected component's path distance starts at its Euclidean distance from the soma.
    path_distances = np.where(
        parents == NO_NODE, compute_row_norms(positions) * (types != SOMA), lengths
    )
    first_nodes = _find_branch_starts(parents, cable_mask, path_distances)

    keep_mask = lengths > _MIN_SEGMENT_LENGTH
    segments = Segments(
        types[keep_mask],
        (positions - displacements / 2)[keep_mask],
        (depths + depths[parents])[keep_mask] / 2,
        displacements[keep_mask] / lengths[keep_mask, None],
        lengths[keep_mask],
        2 * morphology.radii[keep_mask],
        (path_distances - lengths / 2)[keep_mask],
    )
    return segments, _build_branches(morphology, positions, lengths, first_nodes)


def compute_soma_centre(morphology: Morphology) -> Floats:
    """Return the mean position of the soma nodes or, without a soma, of the roots."""
    is_soma = morphology.types == SOMA
    node_mask = is_soma if is_soma.any() else morphology.parents == NO_NODE
    return morphology.positions[node_mask].mean(axis=0)


def compute_row_norms(vectors: Floats) -> Floats:
    return np.sqrt(compute_row_dots(vectors, vectors))


def compute_row_dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)


def _get_cable_mask(morphology: Morphology) -> NDArray[np.bool_]:
    return (morphology.parents != NO_NODE) & (morphology.types != SOMA)


def _build_branches(
    morphology: Morphology, positions: Floats, lengths: Floats, first_nodes: Indices
) -> Branches:
    nodes = np.flatnonzero(first_nodes != NO_NODE)
    first_branch_nodes, branch_indices = np.unique(first_nodes[nodes], return_inverse=True)
    branch_count = len(first_branch_nodes)
    last_branch_nodes = np.zeros(branch_count, np.int64)
    np.maximum.at(last_branch_nodes, branch_indices, nodes)
    start_nodes = morphology.parents[first_branch_nodes]
    is_stem = first_nodes[start_nodes] == NO_NODE
    parents = np.where(
        is_stem, NO_NODE, np.searchsorted(first_branch_nodes, first_nodes[start_nodes])
    )

    branch_lengths = np.bincount(branch_indices, lengths[nodes], branch_count).astype(float)
    weighted_diameters = (2 * morphology.radii * lengths)[nodes]
    diameters = np.bincount(branch_indices, weighted_diameters, branch_count) / branch_lengths
    chords = positions[last_branch_nodes] - positions[start_nodes]
    unit_chords = np.nan_to_num(chords / compute_row_norms(chords)[:, None])
    orders, tip_counts, subtree_lengths, persistences, max_child_tip_counts = _aggregate_subtrees(
        parents, branch_lengths
    )

    child_counts = np.bincount(parents[~is_stem], minlength=branch_count)
    resultants = np.zeros((branch_count, 2))
    np.add.at(resultants, parents[~is_stem], unit_chords[~is_stem])
    return Branches(
        types=morphology.types[last_branch_nodes],
        is_stem=is_stem,
        ends=positions[last_branch_nodes],
        chords=chords,
        lengths=branch_lengths,
        diameters=diameters,
        orders=orders,
        tip_counts=tip_counts,
        subtree_lengths=subtree_lengths,
        persistences=persistences,
        bends=np.where(is_stem, np.nan, 1 - compute_row_dots(unit_chords, unit_chords[parents])),
        diameter_ratios=np.where(is_stem, np.nan, diameters / diameters[parents]),
        openings=1 - compute_row_norms(resultants) / child_counts,
        asymmetries=np.where(tip_counts > 2, max_child_tip_counts / tip_counts, np.nan),
    )


@jit()
def _find_branch_starts(
    parents: Indices, cable_mask: NDArray[np.bool_], path_distances: Floats
) -> Indices:
    """Return the first node of each node's branch, and accumulate `path_distances` in place."""
    child_counts, first_nodes = np.zeros(len(parents), np.int64), np.empty(len(parents), np.int64)
    for node in range(len(parents)):
        if cable_mask[node]:
            child_counts[parents[node]] += 1
    for node in range(len(parents)):
        parent = parents[node]
        if parent != NO_NODE:
            path_distances[node] += path_distances[parent]
        if not cable_mask[node]:
            first_nodes[node] = NO_NODE
        elif cable_mask[parent] and child_counts[parent] == 1:
            first_nodes[node] = first_nodes[parent]
        else:
            first_nodes[node] = node
    return first_nodes


@jit()
def _aggregate_subtrees(
    parents: Indices, lengths: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return the order, tip count, subtree length, persistence and largest child tip count.

    Each has shape (branch_count,). Persistence is the bar length of Kanari et al. 2018 on path
    distance: at a branch point the longest path continues, and each other path ends a bar.
    """
    branch_count = len(parents)
    orders, tip_counts, subtree_lengths, persistences, max_child_tip_counts = (
        np.zeros(branch_count),
        np.zeros(branch_count),
        np.zeros(branch_count),
        np.zeros(branch_count),
        np.zeros(branch_count),
    )
    longest_children = np.zeros(branch_count, np.int64)
    for branch in range(branch_count):
        if parents[branch] != NO_NODE:
            orders[branch] = orders[parents[branch]] + 1
    for branch in range(branch_count - 1, -1, -1):
        parent = parents[branch]
        subtree_lengths[branch] += lengths[branch]
        persistences[branch] = lengths[branch]
        if tip_counts[branch]:
            persistences[branch] += persistences[longest_children[branch]]
            persistences[longest_children[branch]] = np.nan
        else:
            tip_counts[branch] = 1
        if parent != NO_NODE:
            if (
                tip_counts[parent] == 0
                or persistences[branch] > persistences[longest_children[parent]]
            ):
                longest_children[parent] = branch
            tip_counts[parent] += tip_counts[branch]
            subtree_lengths[parent] += subtree_lengths[branch]
            max_child_tip_counts[parent] = max(max_child_tip_counts[parent], tip_counts[branch])
    return orders, tip_counts, subtree_lengths, persistences, max_child_tip_counts
