"""Convert a tracing to the binary tree on which L-Measure defines its functions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel
from celltaxa.neurons.io.morphology import NO_NODE, SOMA, Morphology
from celltaxa.neurons.morphometry.geometry import compute_distance

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]


class BinaryTree(NamedTuple):
    """Each node represents a compartment: a cylinder of the node's diameter, from its parent.

    A bifurcation has two children and a tip has none. A branch runs from a bifurcation or root to
    the next bifurcation or tip. Virtual nodes are zero-length bifurcations that keep a soma with
    many stems binary.
    """

    order: Indices  # depth-first preorder
    types: Indices
    positions: Floats
    diameters: Floats
    is_virtual: NDArray[np.bool_]
    parents: Indices
    first_children: Indices  # NO_NODE for a tip
    second_children: Indices
    lengths: Floats
    path_distances: Floats
    branch_orders: Floats  # the number of neurite bifurcations among the ancestors
    tip_counts: Indices  # tips in the node's subtree
    branch_starts: Indices  # the first node of the node's branch
    branch_ends: Indices  # its last node


def build_binary_tree(morphology: Morphology) -> BinaryTree:
    # The conversion adds fewer nodes than the input has, plus two for each one-point soma.
    capacity = 2 * len(morphology.types) + 2 * np.count_nonzero(morphology.parents == NO_NODE)
    tree = BinaryTree(
        order=np.empty(capacity, np.int64),
        types=np.empty(capacity, np.int64),
        positions=np.zeros((capacity, 3)),
        diameters=np.empty(capacity),
        is_virtual=np.zeros(capacity, np.bool_),
        parents=np.empty(capacity, np.int64),
        first_children=np.empty(capacity, np.int64),
        second_children=np.empty(capacity, np.int64),
        lengths=np.empty(capacity),
        path_distances=np.empty(capacity),
        branch_orders=np.empty(capacity),
        tip_counts=np.empty(capacity, np.int64),
        branch_starts=np.empty(capacity, np.int64),
        branch_ends=np.empty(capacity, np.int64),
    )
    node_count = len(morphology.types)
    tree.types[:node_count], tree.positions[:node_count] = morphology.types, morphology.positions
    tree.diameters[:node_count], tree.parents[:node_count] = (
        2 * morphology.radii,
        morphology.parents,
    )
    next_siblings = np.empty(capacity, np.int64)
    node_count = _link_children(tree, next_siblings, node_count)
    visited_count = _split_multifurcations(tree, next_siblings, node_count)
    tree = tree._replace(order=tree.order[:visited_count])
    _compute_branch_properties(tree)
    return tree


@kernel
def _copy_node(tree: BinaryTree, source: int, copy: int) -> None:
    """Initialise `copy` with the type, diameter and position of `source`, and no children."""
    tree.types[copy], tree.diameters[copy] = tree.types[source], tree.diameters[source]
    for axis in range(3):
        tree.positions[copy, axis] = tree.positions[source, axis]
    tree.first_children[copy] = NO_NODE


@kernel
def _move_node_towards(tree: BinaryTree, node: int, target: int) -> None:
    """Move `node` towards `target` by min(2 * diameter, half their distance)."""
    fraction = 2 * tree.diameters[node] / compute_distance(tree.positions, node, target)
    if not fraction < 0.5:
        fraction = 0.5
    for axis in range(3):
        tree.positions[node, axis] += fraction * (
            tree.positions[target, axis] - tree.positions[node, axis]
        )


@kernel
def _link_children(tree: BinaryTree, next_siblings: Indices, input_node_count: int) -> int:
    """Build each node's linked list of children, and return the new node count."""
    types, parents, first_children, last_children = (
        tree.types,
        tree.parents,
        tree.first_children,
        tree.second_children,
    )
    for node in range(input_node_count):
        first_children[node] = next_siblings[node] = NO_NODE
        parent = parents[node]
        if parent == NO_NODE:
            continue
        if first_children[parent] == NO_NODE:
            first_children[parent] = last_children[parent] = node
        elif (
            types[node] == types[parent] == SOMA and first_children[parent] != last_children[parent]
        ):
            next_siblings[node], first_children[parent] = first_children[parent], node
        else:
            next_siblings[last_children[parent]] = node
            last_children[parent] = node

    node_count = input_node_count
    for root in range(input_node_count):
        if parents[root] != NO_NODE or types[root] != SOMA:
            continue
        child = first_children[root]
        while child != NO_NODE and types[child] != SOMA:
            child = next_siblings[child]
        if child == NO_NODE:  # a one-point soma becomes a cylinder of the same surface
            radius = tree.diameters[root] / 2 if tree.diameters[root] > 0 else 0.0
            for direction in (1.0, -1.0):
                _copy_node(tree, root, node_count)
                tree.positions[node_count, 1] += direction * radius
                next_siblings[node_count], first_children[root], parents[node_count] = (
                    first_children[root],
                    node_count,
                    root,
                )
                node_count += 1
    return node_count


@kernel
def _split_multifurcations(tree: BinaryTree, next_siblings: Indices, node_count: int) -> int:
    """Fill `tree.order` depth first, with at most two children per node; return its length."""
    types, positions, parents, first_children = (
        tree.types,
        tree.positions,
        tree.parents,
        tree.first_children,
    )
    stack, stack_size, visited_count = tree.branch_ends, 0, 0  # `branch_ends` is unused so far
    for root in range(node_count - 1, -1, -1):
        if parents[root] == NO_NODE:
            stack[stack_size] = root
            stack_size += 1
    while stack_size:
        stack_size -= 1
        node = tree.order[visited_count] = stack[stack_size]
        visited_count += 1
        # An only child at its parent's position is a duplicate point.
        while (
            first_children[node] != NO_NODE
            and next_siblings[first_children[node]] == NO_NODE
            and compute_distance(positions, node, first_children[node]) == 0
        ):
            first_children[node] = first_children[first_children[node]]
        a = first_children[node]
        b = NO_NODE if a == NO_NODE else next_siblings[a]
        while b != NO_NODE and next_siblings[b] != NO_NODE:
            c, new_node = next_siblings[b], node_count
            node_count += 1
            if types[node] == SOMA:
                _copy_node(tree, node, new_node)
                tree.is_virtual[new_node], first_children[new_node], next_siblings[new_node] = (
                    True,
                    b,
                    NO_NODE,
                )
                b = new_node
                continue
            # The thickest of three children (on a tie, the first) gets a new bifurcation,
            # whose other child is the earlier of the remaining two.
            next_sibling = next_siblings[c]
            if tree.diameters[c] > max(tree.diameters[a], tree.diameters[b]):
                a, b, c = c, a, b
            elif tree.diameters[b] > max(tree.diameters[a], tree.diameters[c]):
                a, b = b, a
            _copy_node(tree, a, new_node)
            _move_node_towards(tree, new_node, node)
            first_children[new_node], next_siblings[a], next_siblings[b], next_siblings[c] = (
                a,
                b,
                NO_NODE,
                next_sibling,
            )
            a, b = new_node, c
        first_children[node], tree.second_children[node] = a, b
        if (
            b != NO_NODE
            and types[node] != SOMA
            and parents[node] != NO_NODE
            and min(compute_distance(positions, node, a), compute_distance(positions, node, b)) == 0
        ):
            _move_node_towards(tree, node, parents[node])
        for child in (b, a):
            if child != NO_NODE:
                parents[child], stack[stack_size] = node, child
                stack_size += 1
    return visited_count


@kernel
def _compute_branch_properties(tree: BinaryTree) -> None:
    """Fill the fields of `tree` from `lengths` to `branch_ends`."""
    for node in tree.order:
        parent = tree.parents[node]
        if parent == NO_NODE:
            tree.lengths[node] = tree.path_distances[node] = tree.branch_orders[node] = 0.0
            tree.branch_starts[node] = node
            continue
        follows_bifurcation = tree.second_children[parent] != NO_NODE
        tree.lengths[node] = compute_distance(tree.positions, parent, node)
        tree.path_distances[node] = tree.path_distances[parent] + tree.lengths[node]
        tree.branch_orders[node] = tree.branch_orders[parent] + (
            follows_bifurcation and tree.types[parent] != SOMA
        )
        tree.branch_starts[node] = parent if follows_bifurcation else tree.branch_starts[parent]
    for index in range(len(tree.order) - 1, -1, -1):
        node = tree.order[index]
        a, b = tree.first_children[node], tree.second_children[node]
        if a == NO_NODE:
            tree.tip_counts[node], tree.branch_ends[node] = 1, node
        elif b == NO_NODE:
            tree.tip_counts[node], tree.branch_ends[node] = tree.tip_counts[a], tree.branch_ends[a]
        else:
            tree.tip_counts[node], tree.branch_ends[node] = (
                tree.tip_counts[a] + tree.tip_counts[b],
                node,
            )
