"""Simulate neurons of the BMSF paper's seven types, for the example and for tests.

Each is a set of branching random walks, whose sizes vary enough for the types to overlap.
Results on them do not transfer to real neurons.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from celltaxa.io.atomic_write import write_table, write_text

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Arbor:
    """Trees of one SWC type that start at the soma. Lengths are in micrometres."""

    swc_type: int
    stem_count: float
    tips_per_tree: float
    branch_length: float
    radius: float
    y_bias: float = 0.0
    """The drift along y. With 0, the stems are isotropic."""


@dataclass(frozen=True)
class NeuronType:
    soma_radius: float
    arbors: tuple[Arbor, ...]
    z_scale: float = 1.0


@dataclass(frozen=True)
class Archive:
    """The batch effects of one simulated laboratory."""

    step_length: float
    radius_scale: float
    z_scale: float
    axon_probability: float


NEURON_TYPES = {
    "pyramidal": NeuronType(8, (Arbor(3, 4, 4, 45, 0.9), Arbor(4, 1, 12, 65, 1.6, y_bias=0.5))),
    "motoneuron": NeuronType(15, (Arbor(3, 7, 6, 95, 2.0),)),
    "sensory": NeuronType(6, (Arbor(3, 2, 16, 35, 0.8),), z_scale=0.35),
    "tripolar": NeuronType(7, (Arbor(3, 3, 5, 50, 0.9),)),
    "bipolar": NeuronType(6, (Arbor(3, 1, 6, 55, 0.9, 0.3), Arbor(3, 1, 5, 50, 0.9, -0.3))),
    "multipolar": NeuronType(8, (Arbor(3, 5, 4, 55, 1.0),)),
    "Purkinje": NeuronType(10, (Arbor(3, 1, 60, 18, 2.0, y_bias=0.15),), z_scale=0.2),
}
DEFAULT_CLASS_SIZES = {
    "pyramidal": 60,
    "motoneuron": 22,
    "sensory": 20,
    "tripolar": 12,
    "bipolar": 12,
    "multipolar": 14,
    "Purkinje": 10,
}
ARCHIVES = {
    "simulated_a": Archive(6, 1.0, 1.0, 0.2),
    "simulated_b": Archive(9, 0.7, 0.6, 0.8),
    "simulated_c": Archive(5, 1.3, 0.8, 0.0),
    "simulated_d": Archive(12, 0.9, 0.5, 0.5),
    "simulated_e": Archive(8, 1.1, 0.9, 0.4),
}
_AXON = Arbor(2, 1, 5, 90, 0.4, y_bias=-0.3)
# Standard deviations between neurons, of the logarithm of each size and of the stem count.
_LOG_SIZE_STD = 0.3
_LOG_STEM_COUNT_STD = _LOG_SIZE_STD * 0.7
_STEM_BIAS_WEIGHT = 10
_DIRECTION_STEP_STD = 0.15
_BIFURCATION_OFFSET = 0.6
_MIN_RADIUS = 0.1
_TAPER_RANGE = (0.75, 1)
_CHILD_RADIUS_NOISE_RANGE = (0.9, 1.4)


def write_simulated_neurons(
    output_directory: Path, seed: int, counts: Mapping[str, int] = DEFAULT_CLASS_SIZES
) -> pd.DataFrame:
    """Write `counts` SWC files of each type, and labels.csv (file, label, archive); return that."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(list(counts), list(counts.values())))
    rows = []
    for number, label in enumerate(labels.tolist(), start=1):
        file_name, archive = f"simulated_{number:03}.swc", str(rng.choice(list(ARCHIVES)))
        nodes = _simulate_neuron(NEURON_TYPES[label], ARCHIVES[archive], rng).tolist()
        lines = [f"# SIMULATED {label} neuron from celltaxa, seed {seed}. Not a real tracing."]
        lines += [
            f"{node_id} {swc_type:.0f} {x:.2f} {y:.2f} {z:.2f} {radius:.2f} {parent_id:.0f}"
            for node_id, (swc_type, x, y, z, radius, parent_id) in enumerate(nodes, start=1)
        ]
        write_text("\n".join(lines) + "\n", output_directory / file_name)
        rows.append((file_name, label, archive))
    table = pd.DataFrame(rows, columns=["file", "label", "archive"])
    write_table(table, output_directory / "labels.csv")
    return table


def _simulate_neuron(neuron_type: NeuronType, archive: Archive, rng: np.random.Generator) -> Floats:
    """Return (node_count, 6) rows of type, x, y, z, radius and parent id; three are the soma."""
    radius = neuron_type.soma_radius * rng.lognormal(0, _LOG_SIZE_STD)
    nodes = [[1, 0, 0, 0, radius, -1], [1, 0, -radius, 0, radius, 1], [1, 0, radius, 0, radius, 1]]
    has_axon = rng.random() < archive.axon_probability
    for arbor in neuron_type.arbors + (_AXON,) * has_axon:
        tip_scale, length_scale, radius_scale = rng.lognormal(0, _LOG_SIZE_STD, 3)
        sampled_arbor = Arbor(
            arbor.swc_type,
            max(1, round(arbor.stem_count * rng.lognormal(0, _LOG_STEM_COUNT_STD))),
            arbor.tips_per_tree * tip_scale,
            arbor.branch_length * length_scale,
            arbor.radius * radius_scale * archive.radius_scale,
            arbor.y_bias,
        )
        for _ in range(int(sampled_arbor.stem_count)):
            _append_tree(nodes, sampled_arbor, archive.step_length, rng)
    node_array = np.array(nodes)
    node_array[:, 3] *= neuron_type.z_scale * archive.z_scale * rng.lognormal(0, _LOG_SIZE_STD)
    return node_array


def _append_tree(
    nodes: list[list[float]], arbor: Arbor, step_length: float, rng: np.random.Generator
) -> None:
    """Append one tree to `nodes`. Each bifurcation divides the parent's tips at random.

    By Rall's 3/2 rule, child_radius = radius * (child_tip_count / tip_count)^(2/3), with noise.
    """
    bias = np.array([0, arbor.y_bias, 0])
    stem_direction = rng.normal(size=3) + _STEM_BIAS_WEIGHT * bias
    stack = [(1, stem_direction, arbor.radius, max(1, rng.poisson(arbor.tips_per_tree)))]
    while stack:
        parent_id, direction, radius, tip_count = stack.pop()
        step_count = 1 + int(rng.gamma(2, arbor.branch_length / 2) / step_length)
        noise = rng.normal(0, _DIRECTION_STEP_STD, (step_count, 3)).cumsum(axis=0)
        directions = _normalize_vectors(_normalize_vectors(direction) + bias + noise)
        points = nodes[parent_id - 1][1:4] + step_length * directions.cumsum(axis=0)
        radii = radius * np.linspace(1, rng.uniform(*_TAPER_RANGE), step_count)
        for point, node_radius in zip(points.tolist(), radii.tolist(), strict=True):
            nodes.append([arbor.swc_type, *point, max(node_radius, _MIN_RADIUS), parent_id])
            parent_id = len(nodes)
        if tip_count > 1:
            left_tip_count = int(rng.integers(1, tip_count))
            offset = _BIFURCATION_OFFSET * _normalize_vectors(rng.normal(size=3))
            children = ((left_tip_count, offset), (tip_count - left_tip_count, -offset))
            for child_tip_count, child_offset in children:
                child_radius = radii[-1] * (child_tip_count / tip_count) ** (2 / 3)
                child_radius *= rng.uniform(*_CHILD_RADIUS_NOISE_RANGE)
                child_direction = directions[-1] + child_offset
                stack.append((parent_id, child_direction, child_radius, child_tip_count))


def _normalize_vectors(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
