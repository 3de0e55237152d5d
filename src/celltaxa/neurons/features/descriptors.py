"""The morphological descriptors on which neurons are classified.

Saved references store these by name, so a descriptor whose definition changes needs a new name.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from celltaxa.neurons.features.arbor import CableDistribution, compute_arbor_descriptors
from celltaxa.neurons.features.skeleton import Branches, Segments, build_skeleton, compute_row_norms
from celltaxa.neurons.io.morphology import APICAL, AXON, SOMA, Morphology

# Rounding removes floating-point error, which does depend on the orientation.
_DECIMALS = 6


def build_descriptor_table(rows: Iterable[Mapping[str, float]]) -> pd.DataFrame:
    """Return one row per neuron with a fixed set of columns, and NaN for a missing part."""
    table = pd.DataFrame(
        list(rows), columns=list(compute_descriptors(_COMPLETE_MORPHOLOGY)), dtype=float
    )
    return table.where(np.isfinite(table)).round(_DECIMALS)


@np.errstate(all="ignore")  # An empty mean is NaN, as intended.
def compute_descriptors(morphology: Morphology) -> dict[str, float]:
    """Describe the whole cell, axon, dendrites and apical dendrite of an aligned morphology.

    Every neurite but the axon counts as dendrite. The values are invariant to rotation, reflection,
    translation and node order.
    """
    segments, branches = build_skeleton(morphology)
    descriptors = _describe_soma(morphology)
    distributions = {}
    for part, segment_mask, branch_mask in (
        ("cell", segments.types != SOMA, branches.types != SOMA),
        ("axon", segments.types == AXON, branches.types == AXON),
        ("dendrite", segments.types != AXON, branches.types != AXON),
        ("apical", segments.types == APICAL, branches.types == APICAL),
    ):
        if part in ("axon", "apical"):
            total_length = segments.lengths.sum(where=(part == "axon") | (segments.types != AXON))
            descriptors[f"{part}_share"] = segments.lengths[segment_mask].sum() / total_length
        if segment_mask.any() and branch_mask.any():
            part_segments = Segments(*(field.compress(segment_mask, axis=0) for field in segments))
            part_branches = Branches(*(field.compress(branch_mask, axis=0) for field in branches))
            distributions[part] = CableDistribution(part_segments)
            arbor_descriptors = compute_arbor_descriptors(
                part_segments, part_branches, distributions[part]
            )
            descriptors |= {f"{part}_{name}": value for name, value in arbor_descriptors.items()}
    if "axon" in distributions and "dendrite" in distributions:
        descriptors |= _compare_axon_with_dendrites(
            distributions["axon"], distributions["dendrite"]
        )
    return descriptors


def _describe_soma(morphology: Morphology) -> dict[str, float]:
    is_soma = morphology.types == SOMA
    if not is_soma.any():
        return {}
    radii = morphology.radii[is_soma]
    distances = compute_row_norms(morphology.positions[is_soma])
    return {"soma_radius": radii.max(), "soma_reach": (distances + radii).max()}


def _compare_axon_with_dendrites(
    axon: CableDistribution, dendrites: CableDistribution
) -> dict[str, float]:
    return {
        "axon_relative_reach": axon.rms_distance / dendrites.rms_distance,
        "axon_same_side": axon.mean @ dendrites.mean / (axon.rms_distance * dendrites.rms_distance),
        "axon_same_axis": (axon.axes[:, 0] @ dendrites.axes[:, 0]) ** 2,
        "axon_gap": np.linalg.norm(axon.mean - dendrites.mean)
        / (axon.rms_distance + dendrites.rms_distance),
    }


# A soma, an axon and an apical dendrite, so its descriptors include every column.
_COMPLETE_MORPHOLOGY = Morphology(
    np.array([SOMA, AXON, APICAL]), np.tri(3, k=-1), np.ones(3), np.array([-1, 0, 0])
)
