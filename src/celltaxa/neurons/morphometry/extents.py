"""Width, Height and Depth: the extents of the neuron after trimming about 5% of its length."""

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel
from celltaxa.neurons.io.morphology import APICAL, BASAL
from celltaxa.neurons.morphometry.accumulator import Accumulator, add_value
from celltaxa.neurons.morphometry.binary_tree import BinaryTree, Floats, Indices
from celltaxa.neurons.morphometry.functions import Function
from celltaxa.neurons.morphometry.geometry import truncate_decimals

Float32Array = NDArray[np.float32]
_TRIMMED_FRACTION = 0.05


def accumulate_extents(
    tree: BinaryTree,
    node_mask: NDArray[np.bool_],
    positions: Floats,
    centre_node: int,
    accumulator: Accumulator,
) -> None:
    coordinates = np.empty((3, len(tree.order)), np.float32)
    weights = np.empty(len(tree.order), np.float32)
    if _fill_coordinates(tree, node_mask, positions, centre_node, coordinates, weights):
        # NumPy's vectorised sort is several times faster than a compiled one.
        _accumulate_trimmed_extents(coordinates, weights, np.argsort(coordinates), accumulator)


@kernel
def _fill_coordinates(
    tree: BinaryTree,
    node_mask: NDArray[np.bool_],
    positions: Floats,
    centre_node: int,
    coordinates: Float32Array,
    weights: Float32Array,
) -> int:
    """Fill `coordinates` (3, node_count) and `weights` (lengths); return the selected node count.

    L-Measure includes virtual and unselected nodes, with zero weight, at the origin. Here they are
    at `centre_node`, which is equivalent for a standardised file and correct for a translated one.
    """
    selected_count = 0
    for index, node in enumerate(tree.order):
        selected_count += node_mask[node]
        weights[index] = tree.lengths[node] if node_mask[node] else 0.0
        for axis in range(3):
            value = positions[node if node_mask[node] else centre_node, axis]
            coordinates[axis, index] = truncate_decimals(value) if axis == 2 else value
    return selected_count


@kernel
def _accumulate_trimmed_extents(
    coordinates: Float32Array, weights: Float32Array, sort_order: Indices, accumulator: Accumulator
) -> None:
    """On each axis, trim from the maximum and measure from the lowest two nodes; add the lesser."""
    total_length = 0.0
    for weight in weights:
        total_length += weight
    max_trimmed_length = truncate_decimals(_TRIMMED_FRACTION * total_length)
    for axis, function in enumerate((Function.Width, Function.Height, Function.Depth)):
        values = coordinates[axis]
        min_index = second_min_index = -1  # the first of ties, as argsort is not stable
        for index in range(len(values)):
            if min_index < 0 or values[index] < values[min_index]:
                min_index, second_min_index = index, min_index
            elif second_min_index < 0 or values[index] < values[second_min_index]:
                second_min_index = index
        extent = np.inf
        for start_index, trimmed_length in (
            (min_index, 1.0 * weights[min_index]),
            (second_min_index, weights[min_index] + 2.0 * weights[second_min_index]),
        ):
            rank = len(values)
            while rank > 0 and np.trunc(trimmed_length) <= max_trimmed_length:
                rank -= 1
                trimmed_length += weights[sort_order[axis, rank]]
            extent = min(
                extent, values[sort_order[axis, min(rank, len(values) - 1)]] - values[start_index]
            )
            if np.trunc(weights[min_index]) > max_trimmed_length:
                break
        add_value(accumulator, function, max(extent, 0.0))


def project_on_principal_axes(tree: BinaryTree, centre_node: int) -> Floats:
    """Return positions from `centre_node`, with the dendrites' PC1 as y, PC2 as x, PC3 as z.

    Trimming is one-sided, so each axis is oriented towards the dendrites' mean. The extents are
    then invariant to rotation and reflection.
    """
    nodes = tree.order[~tree.is_virtual[tree.order]]
    dendrites = nodes[(tree.types[nodes] == BASAL) | (tree.types[nodes] == APICAL)]
    points = tree.positions[dendrites if len(dendrites) else nodes] - tree.positions[centre_node]
    mean = points.mean(axis=0)
    _, axes = np.linalg.eigh((points - mean).T @ (points - mean))
    axes = (axes * np.where(mean @ axes < 0, -1, 1))[:, [1, 2, 0]]
    return (tree.positions - tree.positions[centre_node]) @ axes
