"""Compute all 43 functions for one neuron."""

from collections.abc import Sequence

import numpy as np

from celltaxa.neurons.io.morphology import NO_NODE, SOMA, Morphology
from celltaxa.neurons.morphometry.accumulator import Accumulator, create_accumulator
from celltaxa.neurons.morphometry.bifurcations import (
    accumulate_bifurcation_angles,
    accumulate_bifurcation_ratios,
)
from celltaxa.neurons.morphometry.binary_tree import build_binary_tree
from celltaxa.neurons.morphometry.branches import accumulate_branches
from celltaxa.neurons.morphometry.compartments import accumulate_compartments
from celltaxa.neurons.morphometry.extents import accumulate_extents, project_on_principal_axes


def measure_morphology(
    morphology: Morphology, types: Sequence[int] | None = None, principal_axes: bool = False
) -> Accumulator:
    """Accumulate every function over the nodes whose SWC type is in `types`, or over all nodes."""
    tree = build_binary_tree(morphology)
    node_mask = ~tree.is_virtual
    if types is not None:
        node_mask &= np.isin(tree.types, types)
    centre_node = int(np.argmax((morphology.types == SOMA) & (morphology.parents == NO_NODE)))
    accumulator = create_accumulator()
    accumulate_compartments(tree, node_mask, centre_node, accumulator)
    accumulate_branches(tree, node_mask, np.empty((2, len(tree.order))), accumulator)
    accumulate_bifurcation_ratios(tree, node_mask, accumulator)
    accumulate_bifurcation_angles(tree, node_mask, accumulator)
    positions = project_on_principal_axes(tree, centre_node) if principal_axes else tree.positions
    accumulate_extents(tree, node_mask, positions, centre_node, accumulator)
    return accumulator
