"""Parse Neurolucida's ASC format with MorphIO, and convert it to SWC's conventions."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from celltaxa.errors import InputError
from celltaxa.neurons.io.morphology import MAX_MAGNITUDE, MAX_NODES, NO_NODE, SOMA, Morphology

# MorphIO rejects a soma of several contours or of one point, and Neurolucida writes both. Replacing
# the tag by a contour name makes MorphIO return each contour among its markers instead.
_SOMA_TAG = re.compile(r'\([ \t]*CellBody[ \t]*\)|"Cell ?Body"', re.IGNORECASE)
_SOMA_LABEL = "tagged soma"
_UNTAGGED_SOMA_LABEL = re.compile(r"(soma|cell[ _]?body)[ _]?\d*", re.IGNORECASE)
# MorphIO takes a point whose x is a word for a property, and drops it.
_MISSING_X = re.compile(r"^[^;\n]*?\([ \t]*[-+]?(nan?|inf)[ \t]", re.IGNORECASE | re.MULTILINE)
_ERROR_LOCATION = re.compile(r"\$STRING\$:(\d+):error")
_ANSI_ESCAPE = re.compile(r"\x1b\[[\d;]*m")


def parse_neurolucida(content: bytearray) -> Morphology:
    """Return the neurites and the soma. Spines, markers and other contours are not nodes.

    The soma becomes NeuroMorpho.Org's three-point soma, and each neurite is attached to its centre.
    """
    parsed = _parse_with_morphio(content)
    # MorphIO returns the sections of an untyped tree as markers with no label.
    if any(not marker.label and len(marker.points) > 1 for marker in parsed.markers):
        raise InputError("a tree has no type; mark it as (Axon), (Dendrite) or (Apical)")
    if not len(parsed.points):
        raise InputError("no (Axon), (Dendrite) or (Apical) tree, as a Neurolucida ASC file has")
    if len(parsed.points) > MAX_NODES:
        raise InputError(f"over the limit of {MAX_NODES:,} nodes; resample the tracing")
    neurites = _convert_neurites(parsed)
    contours = [marker for marker in parsed.markers if marker.label == _SOMA_LABEL] or [
        marker for marker in parsed.markers if _UNTAGGED_SOMA_LABEL.fullmatch(marker.label)
    ]
    if not contours:
        return neurites
    soma = _convert_soma(contours)
    parents = np.where(neurites.parents == NO_NODE, 0, neurites.parents + len(soma.types))
    return Morphology(
        np.concatenate([soma.types, neurites.types]),
        np.concatenate([soma.positions, neurites.positions]),
        np.concatenate([soma.radii, neurites.radii]),
        np.concatenate([soma.parents, parents]),
    )


def _parse_with_morphio(content: bytearray) -> Any:
    import morphio  # SWC files do not need it.

    text = b"\n".join(content.splitlines()).decode() + "\n"
    if match := _MISSING_X.search(text):
        line_number = text.count("\n", 0, match.end()) + 1
        raise InputError(f"line {line_number}: no number for x")
    try:
        # The collector keeps MorphIO's warnings, such as for a missing soma, off stderr.
        return morphio.Morphology(
            _SOMA_TAG.sub(f'"{_SOMA_LABEL}"', text),
            "asc",
            warning_handler=morphio.WarningHandlerCollector(),
        )
    except (morphio.MorphioError, RuntimeError, ValueError, IndexError) as error:
        message = " ".join(_ANSI_ESCAPE.sub("", str(error)).split())
        location = _ERROR_LOCATION.search(message)
        prefix = f"line {location[1]}: " if location else ""
        cause = _ERROR_LOCATION.sub("", message).strip()
        raise InputError(f"{prefix}truncated or invalid Neurolucida ASC ({cause})") from error


def _convert_neurites(parsed: Any) -> Morphology:
    """Join MorphIO's sections into trees, without the point that each repeats from its parent."""
    positions, offsets = _to_float64(parsed.points), parsed.section_offsets.astype(np.int64)
    parents = np.arange(len(positions)) - 1
    for parent_section, child_sections in parsed.connectivity.items():
        is_root = parent_section < 0
        parents[offsets[child_sections]] = NO_NODE if is_root else offsets[parent_section + 1] - 1

    keep_mask = np.ones(len(positions), bool)
    for start in offsets[:-1].tolist():  # Sections are in depth-first order.
        parent = parents[start]
        if parent != NO_NODE and not keep_mask[parent]:
            parent = parents[start] = parents[parent]
        keep_mask[start] = parent == NO_NODE or (positions[start] != positions[parent]).any()
    parents = np.where((parents == NO_NODE) | keep_mask[parents], parents, parents[parents])
    parents = np.where(parents == NO_NODE, NO_NODE, np.cumsum(keep_mask)[parents] - 1)
    # MorphIO's section types are the SWC type numbers.
    types = np.repeat(parsed.section_types.astype(np.int64), np.diff(offsets))
    radii = _to_float64(parsed.diameters) / 2
    return Morphology(types[keep_mask], positions[keep_mask], radii[keep_mask], parents[keep_mask])


def _convert_soma(contours: list[Any]) -> Morphology:
    """Return the nodes c, c - (0, r, 0) and c + (0, r, 0), each of radius r.

    c is the mean of all contour points. r is the mean distance of the widest contour's points from
    their centroid, or half the diameter of a contour that is a single point.
    """
    outlines = [_to_float64(contour.points) for contour in contours]
    centroids = np.array([outline.mean(axis=0) for outline in outlines])
    radii = np.array(
        [
            np.linalg.norm(outline - centroid, axis=1).mean()
            or _to_float64(contour.diameters)[0] / 2
            for contour, outline, centroid in zip(contours, outlines, centroids, strict=True)
        ]
    )
    radius = radii.max()
    # The contours of one soma are optical sections, so they overlap in the xy plane.
    xy_distance = np.linalg.norm((centroids - centroids[radii.argmax()])[:, :2], axis=1).max()
    if xy_distance > 2 * abs(radius):
        raise InputError(
            f"several cell bodies, {xy_distance:.3g} units apart; save each neuron in its own file"
        )
    offsets = np.array([[0, 0, 0], [0, -radius, 0], [0, radius, 0]])
    positions = np.vstack(outlines).mean(axis=0) + offsets
    return Morphology(np.full(3, SOMA), positions, np.full(3, radius), np.array([NO_NODE, 0, 0]))


def _to_float64(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """Recover the file's decimals from MorphIO's float32, so that results equal those for SWC."""
    converted = np.asarray(values, np.float32).astype(str).astype(np.float64)
    if not (np.abs(converted) < MAX_MAGNITUDE).all():
        raise InputError("coordinates and diameters must be under 9e15")
    return converted
