"""The functions that have one value per branch, at its last node."""

import math

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel
from celltaxa.neurons.io.morphology import NO_NODE, SOMA
from celltaxa.neurons.morphometry.accumulator import Accumulator, add_value
from celltaxa.neurons.morphometry.binary_tree import BinaryTree, Floats
from celltaxa.neurons.morphometry.functions import Function
from celltaxa.neurons.morphometry.geometry import compute_distance, truncate_decimals

_MIN_FRACTAL_COMPARTMENTS = 4


@kernel
def accumulate_branches(
    tree: BinaryTree, node_mask: NDArray[np.bool_], scratch: Floats, accumulator: Accumulator
) -> None:
    """Add the branches that end in `node_mask`. `scratch` has shape (2, node_count)."""
    euclidean_distances, path_distances = scratch[0], scratch[1]
    for end in tree.order:
        if not node_mask[end]:
            continue
        is_tip = tree.first_children[end] == NO_NODE
        if is_tip:
            add_value(accumulator, Function.N_tips, 1.0)
        if tree.parents[end] == NO_NODE:
            add_value(accumulator, Function.Fragmentation, 1.0)
            continue
        if tree.branch_ends[end] != end:
            continue

        start, node, length, compartment_count = tree.branch_starts[end], end, 0.0, 0
        while node != start:
            length += tree.lengths[node]
            node = tree.parents[node]
            euclidean_distances[compartment_count] = compute_distance(tree.positions, end, node)
            path_distances[compartment_count] = length
            compartment_count += 1

        diameter_change = tree.diameters[start] - tree.diameters[end]
        add_value(accumulator, Function.N_branch, 1.0)
        add_value(accumulator, Function.Fragmentation, float(compartment_count))
        add_value(accumulator, Function.Taper_1, diameter_change / truncate_decimals(length))
        add_value(accumulator, Function.Taper_2, diameter_change / tree.diameters[start])
        add_value(
            accumulator, Function.Contraction, euclidean_distances[compartment_count - 1] / length
        )
        if truncate_decimals(length) > 0:
            add_value(accumulator, Function.Branch_pathlength, truncate_decimals(length))
        if compartment_count >= _MIN_FRACTAL_COMPARTMENTS and not (
            is_tip and tree.types[end] == SOMA
        ):
            add_value(
                accumulator,
                Function.Fractal_Dim,
                _compute_fractal_dimension(euclidean_distances, path_distances, compartment_count),
            )


@kernel
def _compute_fractal_dimension(
    euclidean_distances: Floats, path_distances: Floats, point_count: int
) -> float:
    """Return sum(log(e) * log(p)) / sum(log(e)^2), for Euclidean distances e and path distances p.

    As in L-Measure, the sums are truncated at two decimals, and the point after one that is closer
    than one unit is used without that test.
    """
    product_sum = square_sum = 0.0
    index = point_count - 1
    while index >= 0:
        if euclidean_distances[index] < 1 or path_distances[index] < 1:
            if index == 0:
                return 1.0
            index -= 1
        log_distance = math.log(euclidean_distances[index])
        product_sum = np.trunc(product_sum + 100 * log_distance * math.log(path_distances[index]))
        square_sum = np.trunc(square_sum + 100 * log_distance * log_distance)
        index -= 1
    return product_sum / square_sum
