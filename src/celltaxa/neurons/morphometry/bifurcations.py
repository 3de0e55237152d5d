"""The functions that have one value per bifurcation."""

import math

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel
from celltaxa.neurons.io.morphology import NO_NODE, SOMA
from celltaxa.neurons.morphometry.accumulator import Accumulator, add_value
from celltaxa.neurons.morphometry.binary_tree import BinaryTree, Floats
from celltaxa.neurons.morphometry.functions import Function
from celltaxa.neurons.morphometry.geometry import (
    Vector,
    compute_angle,
    compute_cross_product,
    compute_displacement,
)

_RALL_STEP, _RALL_STEP_COUNT = 0.005, 1000
_MIN_PK_DENOMINATOR = 0.01
_MIN_DIAMETER = 1e-300
_MIN_EXPONENT, _MAX_EXPONENT, _EXPONENT_TOLERANCE = 0.5, 5.0, 1e-6


@kernel
def accumulate_bifurcation_ratios(
    tree: BinaryTree, node_mask: NDArray[np.bool_], accumulator: Accumulator
) -> None:
    """Add the ratios of diameters and tip counts between each bifurcation and its children."""
    diameters = tree.diameters
    exponent_sum, exponent_count = 0.0, 0
    for node in tree.order:
        if tree.second_children[node] != NO_NODE and not tree.is_virtual[node]:
            d, d1, d2 = (
                diameters[node],
                diameters[tree.first_children[node]],
                diameters[tree.second_children[node]],
            )
            if d > d1 and d > d2:
                exponent_sum += _fit_rall_exponent(d1 / d, d2 / d)
                exponent_count += 1
    exponent = exponent_sum / max(exponent_count, 1)

    for node in tree.order:
        a, b = tree.first_children[node], tree.second_children[node]
        if not node_mask[node]:
            continue
        if tree.tip_counts[node] == 2 and (b != NO_NODE or tree.parents[node] == NO_NODE):
            add_value(accumulator, Function.Last_parent_diam, diameters[node])
        if b == NO_NODE:
            continue
        add_value(accumulator, Function.N_bifs, 1.0)
        asymmetry = abs(tree.tip_counts[a] - tree.tip_counts[b]) / max(tree.tip_counts[node] - 2, 1)
        add_value(accumulator, Function.Partition_asymmetry, asymmetry)
        d, d1, d2 = diameters[node], diameters[a], diameters[b]
        add_value(accumulator, Function.Daughter_Ratio, d1 / d2 if d1 > d2 else d2 / d1)
        if d > d1 and d > d2:
            add_value(accumulator, Function.Rall_Power, _compute_rall_power(d, d1, d2))
        if d**exponent >= _MIN_PK_DENOMINATOR:
            add_value(accumulator, Function.Pk, (d1**exponent + d2**exponent) / d**exponent)
        add_value(accumulator, Function.Pk_classic, (d1**1.5 + d2**1.5) / d**1.5)
        add_value(accumulator, Function.Pk_2, (d1 * d1 + d2 * d2) / (d * d))


@kernel
def _compute_rall_power(d: float, d1: float, d2: float) -> float:
    """Return the largest e in (0, 5] at a local minimum of |d^e - d1^e - d2^e|, or NaN."""
    max_exponent = _RALL_STEP * _RALL_STEP_COUNT
    p, p1, p2 = d**max_exponent, d1**max_exponent, d2**max_exponent
    # Each step multiplies by d^-step, which is faster than a power. A diameter of 0 stays 0.
    q, q1, q2 = (
        d**-_RALL_STEP,
        max(d1, _MIN_DIAMETER) ** -_RALL_STEP,
        max(d2, _MIN_DIAMETER) ** -_RALL_STEP,
    )
    previous_error, error = -1.0, abs(p - p1 - p2)
    for index in range(_RALL_STEP_COUNT, 0, -1):
        p, p1, p2 = p * q, p1 * q1, p2 * q2
        next_error = abs(p - p1 - p2)
        if error < previous_error and error < next_error:
            return index * _RALL_STEP
        previous_error, error = error, next_error
    return math.nan


@kernel
def _fit_rall_exponent(ratio1: float, ratio2: float) -> float:
    """Minimise |1 - ratio1^e - ratio2^e| over e by L-Measure's bisection."""
    low, high = _MIN_EXPONENT, _MAX_EXPONENT
    low_error = abs(1 - ratio1**low - ratio2**low)
    high_error = abs(1 - ratio1**high - ratio2**high)
    while high - low > _EXPONENT_TOLERANCE:
        middle = (low + high) / 2
        middle_error = abs(1 - ratio1**middle - ratio2**middle)
        if low_error < middle_error or (middle_error <= high_error and low_error < high_error):
            high, high_error = middle, middle_error
        else:
            low, low_error = middle, middle_error
    return (low + high) / 2


@kernel
def accumulate_bifurcation_angles(
    tree: BinaryTree, node_mask: NDArray[np.bool_], accumulator: Accumulator
) -> None:
    """Add the angles. Local ones use a bifurcation's children, and remote ones its branch ends."""
    types, positions = tree.types, tree.positions
    for node in tree.order:
        a, b = tree.first_children[node], tree.second_children[node]
        if b == NO_NODE or not node_mask[node]:
            continue
        to_a = compute_displacement(positions, node, a)
        to_b = compute_displacement(positions, node, b)
        end_a, end_b = tree.branch_ends[a], tree.branch_ends[b]
        to_end_a = compute_displacement(positions, node, end_a)
        to_end_b = compute_displacement(positions, node, end_b)
        if types[node] != SOMA:
            add_value(accumulator, Function.Bif_ampl_local, compute_angle(to_a, to_b))
        else:
            first_stem, second_stem, stem_count = _find_stems(tree, node)
            if stem_count == 2:
                stem_angle = compute_angle(
                    compute_displacement(positions, node, first_stem),
                    compute_displacement(positions, node, second_stem),
                )
                add_value(accumulator, Function.Bif_ampl_local, stem_angle)
        if types[node] != SOMA or (types[end_a] != SOMA and types[end_b] != SOMA):
            add_value(accumulator, Function.Bif_ampl_remote, compute_angle(to_end_a, to_end_b))
        if tree.parents[node] == NO_NODE:
            continue

        parent_bifurcation = tree.branch_starts[node]
        to_parent = compute_displacement(positions, node, tree.parents[node])
        to_start = compute_displacement(positions, node, parent_bifurcation)
        add_value(accumulator, Function.Bif_tilt_local, _compute_tilt(to_parent, to_a, to_b))
        remote_tilt = _compute_tilt(to_start, to_end_a, to_end_b)
        add_value(accumulator, Function.Bif_tilt_remote, remote_tilt)
        if types[node] == SOMA or tree.second_children[parent_bifurcation] == NO_NODE:
            continue
        a, b = tree.first_children[parent_bifurcation], tree.second_children[parent_bifurcation]
        if tree.is_virtual[b]:
            b = tree.first_children[b]
        remote_torque = _compute_torque(
            positions,
            parent_bifurcation,
            tree.branch_ends[a],
            tree.branch_ends[b],
            compute_cross_product(to_end_a, to_end_b),
        )
        add_value(accumulator, Function.Bif_torque_remote, remote_torque)
        if (
            types[parent_bifurcation] == types[a] == SOMA
            and not tree.is_virtual[parent_bifurcation]
        ):
            a, b, stem_count = _find_stems(tree, parent_bifurcation)
            if stem_count < 2:
                continue
        add_value(
            accumulator,
            Function.Bif_torque_local,
            _compute_torque(positions, parent_bifurcation, a, b, compute_cross_product(to_a, to_b)),
        )


@kernel
def _find_stems(tree: BinaryTree, soma: int) -> tuple[int, int, int]:
    """Return the first two stems of the node `soma`, and the stem count, capped at three."""
    first_stem = second_stem = NO_NODE
    stem_count, node = 0, soma
    while node != NO_NODE and stem_count < 3:
        a, b = tree.first_children[node], tree.second_children[node]
        for child in (a, b):
            if tree.types[child] != SOMA:
                if stem_count == 0:
                    first_stem = child
                elif stem_count == 1:
                    second_stem = child
                stem_count += 1
        node = b if tree.is_virtual[b] else NO_NODE
    return first_stem, second_stem, stem_count


@kernel
def _compute_tilt(to_parent: Vector, a: Vector, b: Vector) -> float:
    return np.fmin(compute_angle(to_parent, a), compute_angle(to_parent, b))


@kernel
def _compute_torque(
    positions: Floats, parent_bifurcation: int, a: int, b: int, normal: Vector
) -> float:
    """Return the angle between `normal` and the normal of the plane through the three nodes."""
    return compute_angle(
        compute_cross_product(
            compute_displacement(positions, parent_bifurcation, a),
            compute_displacement(positions, parent_bifurcation, b),
        ),
        normal,
    )
