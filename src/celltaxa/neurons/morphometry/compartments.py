"""The functions that have one value per node."""

import math

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel
from celltaxa.neurons.io.morphology import NO_NODE, SOMA
from celltaxa.neurons.morphometry.accumulator import Accumulator, add_value
from celltaxa.neurons.morphometry.binary_tree import BinaryTree
from celltaxa.neurons.morphometry.functions import Function
from celltaxa.neurons.morphometry.geometry import (
    compute_cross_product,
    compute_displacement,
    compute_distance,
    compute_dot_product,
    truncate_decimals,
)

_LMEASURE_PI = 3.14  # L-Measure 5.0 uses this for Soma_Surface only.


@kernel
def accumulate_compartments(
    tree: BinaryTree, node_mask: NDArray[np.bool_], centre_node: int, accumulator: Accumulator
) -> None:
    """Add the nodes in `node_mask`. EucDistance is measured from `centre_node`."""
    types, positions, parents = tree.types, tree.positions, tree.parents
    diameters, lengths = tree.diameters, tree.lengths
    for node in tree.order:
        parent, diameter, length = parents[node], diameters[node], lengths[node]
        if not node_mask[node]:
            continue
        add_value(accumulator, Function.Type, float(types[node]))
        add_value(accumulator, Function.Diameter, diameter)
        add_value(accumulator, Function.Diameter_pow, diameter * math.sqrt(diameter))
        add_value(accumulator, Function.EucDistance, compute_distance(positions, centre_node, node))
        add_value(accumulator, Function.PathDistance, tree.path_distances[node])
        add_value(accumulator, Function.Branch_Order, tree.branch_orders[node])
        add_value(accumulator, Function.Terminal_degree, float(tree.tip_counts[node]))
        if tree.tip_counts[node] == 1:
            add_value(accumulator, Function.TerminalSegment, 1.0)
        if parent == NO_NODE:
            continue

        if types[node] == SOMA:
            add_value(accumulator, Function.Soma_Surface, _LMEASURE_PI * diameters[parent] * length)
        elif types[parent] == SOMA:
            add_value(accumulator, Function.N_stems, 1.0)
        section_area = math.pi * diameter * diameter / 4
        if length > 0:
            add_value(accumulator, Function.Length, length)
        if section_area > 0:
            add_value(accumulator, Function.SectionArea, section_area)
        add_value(accumulator, Function.Surface, math.pi * diameter * length)
        add_value(accumulator, Function.Volume, section_area * length)

        if tree.branch_starts[node] == parent:
            add_value(accumulator, Function.Parent_Daughter_Ratio, diameter / diameters[parent])
            if tree.tip_counts[node] == 1:
                add_value(accumulator, Function.Diam_threshold, diameter)
                add_value(
                    accumulator, Function.HillmanThreshold, (diameter + diameters[parent]) / 2
                )

        grandparent = parents[parent]
        if grandparent != NO_NODE and parents[grandparent] != NO_NODE:
            normal = compute_cross_product(
                compute_displacement(positions, parents[grandparent], grandparent),
                compute_displacement(positions, grandparent, parent),
            )
            triple_product = compute_dot_product(
                normal, compute_displacement(positions, parent, node)
            )
            add_value(
                accumulator,
                Function.Helix,
                truncate_decimals(
                    triple_product / (3 * lengths[grandparent] * lengths[parent] * length)
                ),
            )
