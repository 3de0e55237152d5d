"""Parse and validate the SWC format (Cannon et al. 1998)."""

import numpy as np
from numpy.typing import NDArray

from celltaxa.errors import InputError, format_examples
from celltaxa.neurons.io.kernel import kernel
from celltaxa.neurons.io.morphology import MAX_MAGNITUDE, MAX_NODES, NO_NODE, SOMA, Morphology
from celltaxa.neurons.io.swc_scanner import COLUMNS, scan_rows

_ID, _TYPE, _X, _Y, _Z, _RADIUS, _PARENT, _LINE_NUMBER = range(len(COLUMNS) + 1)
# Some programs write these topological types in place of the neurite's (Cannon et al. 1998).
_FORK_POINT, _END_POINT = 5, 6
_MIN_LINE_LENGTH = len("1 1 0 0 0 1 0\n")

Rows = NDArray[np.float64]  # (node_count, 8): the seven SWC columns, then the line number


def parse_swc(content: bytearray) -> Morphology:
    """Parse UTF-8 `content`, which must end in a line feed, into a tree rooted at the soma."""
    rows, parents = _sort_topologically(_parse_rows(content))
    _restore_neurite_types(rows[:, _TYPE], parents)
    if _reroot_at_soma(rows, parents):
        rows, parents = _sort_topologically(rows)
    types = rows[:, _TYPE].astype(np.int64)
    return Morphology(types, rows[:, _X : _Z + 1], rows[:, _RADIUS], parents)


def _build_row_error(row: Rows, message: str) -> InputError:
    return InputError(f"line {row[_LINE_NUMBER]:.0f}: {message}")


def _parse_rows(content: bytearray) -> Rows:
    rows = np.empty((min(len(content) // _MIN_LINE_LENGTH, MAX_NODES) + 1, len(COLUMNS) + 1))
    node_count, error_line, column = scan_rows(np.frombuffer(content, np.uint8), rows)
    if error_line:
        line_text = format_examples([content.splitlines()[error_line - 1].decode().strip()])
        raise InputError(
            f"line {error_line}: no number for {COLUMNS[column]} in {line_text}; "
            f"a node needs {', '.join(COLUMNS)}"
        )
    if node_count > MAX_NODES:
        raise InputError(f"over the limit of {MAX_NODES:,} nodes; resample the tracing")
    if node_count == 0:
        raise InputError(f"no nodes; each needs a line with {', '.join(COLUMNS)}")
    row, column = _find_invalid_value(rows[:node_count])
    if row != NO_NODE:
        value = rows[row, column]
        expected = "an integer" if abs(value) < MAX_MAGNITUDE else "under 9e15"
        raise _build_row_error(rows[row], f"{COLUMNS[column]} must be {expected}, not {value:g}")
    return rows[:node_count]


@kernel
def _find_invalid_value(rows: Rows) -> tuple[int, int]:
    """Return the row and column of the first oversized value or fractional integer, or NO_NODE."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = rows[row, column]
            if abs(value) >= MAX_MAGNITUDE or (not _X <= column <= _RADIUS and value != int(value)):
                return row, column
    return NO_NODE, 0


def _resolve_parent_indices(rows: Rows) -> NDArray[np.int64]:
    """Map parent ids to row indices. A root's parent id is negative, or 0 if no node has id 0."""
    ids, parent_ids = rows[:, _ID].astype(np.int64), rows[:, _PARENT].astype(np.int64)
    if len(negative_rows := rows[ids < 0]):
        row = negative_rows[0]
        raise _build_row_error(row, f"id must not be negative, got {row[_ID]:.0f}")
    if np.array_equal(ids, np.arange(1, len(ids) + 1)) and parent_ids.max() <= len(ids):
        return np.maximum(parent_ids - 1, NO_NODE)
    id_order = np.argsort(ids, kind="stable")
    sorted_ids = ids[id_order]
    if len(duplicate_indices := np.flatnonzero(sorted_ids[1:] == sorted_ids[:-1])):
        first, second = rows[id_order[duplicate_indices[0] : duplicate_indices[0] + 2]]
        raise _build_row_error(
            second, f"id {second[_ID]:.0f} is already used on line {first[_LINE_NUMBER]:.0f}"
        )
    parents = id_order[np.searchsorted(sorted_ids, parent_ids).clip(max=len(ids) - 1)]
    has_parent = ids[parents] == parent_ids
    if len(orphan_rows := rows[~has_parent & (parent_ids > 0)]):
        node_id, parent_id = orphan_rows[0, [_ID, _PARENT]]
        raise _build_row_error(
            orphan_rows[0],
            f"missing parent: node {node_id:.0f} has parent {parent_id:.0f}, which is not in the "
            "file; restore it, or write -1 to make a root",
        )
    return np.where(has_parent, parents, NO_NODE)


def _sort_topologically(rows: Rows) -> tuple[Rows, NDArray[np.int64]]:
    """Return the rows and parent indices, sorted by depth if any child precedes its parent."""
    parents = _resolve_parent_indices(rows)
    if (parents < np.arange(len(rows))).all():
        return rows, parents
    # Pointer doubling computes the depths. A node in a cycle never reaches a root.
    is_root = parents == NO_NODE
    depths = (~is_root).astype(np.int64)
    ancestors = np.where(is_root, np.arange(len(rows)), parents)
    for _ in range(len(rows).bit_length()):
        depths += depths[ancestors]
        ancestors = ancestors[ancestors]
    if len(cycle_nodes := ancestors[~is_root[ancestors]]):
        row = rows[cycle_nodes.min()]
        raise _build_row_error(
            row, f"cycle: node {row[_ID]:.0f} is its own ancestor; a root's parent is -1"
        )
    rows = rows[np.argsort(depths, kind="stable")]
    return rows, _resolve_parent_indices(rows)


def _restore_neurite_types(types: NDArray[np.float64], parents: NDArray[np.int64]) -> None:
    """Replace types 5 (fork point) and 6 (end point) by the neurite's type, in place.

    Other programs use 5 and 6 for whole neurites, so `types` is unchanged unless most such nodes
    are branch points or tips, respectively.
    """
    is_fork_type, is_end_type = types == _FORK_POINT, types == _END_POINT
    is_untyped = is_fork_type | is_end_type
    if not is_untyped.any():
        return
    child_counts = np.bincount(parents[parents != NO_NODE], minlength=len(types))
    is_consistent = (is_fork_type & (child_counts > 1)) | (is_end_type & (child_counts == 0))
    if (is_fork_type & (child_counts == 0)).any() or 2 * is_consistent.sum() <= is_untyped.sum():
        return
    # A node inherits its parent's type or, next to the soma, a child's.
    children = np.flatnonzero(parents != NO_NODE)
    downward_edges = np.column_stack([parents[children], children])[is_untyped[children]]
    upward_edges = np.column_stack([children, parents[children]])[is_untyped[parents[children]]]
    for source, target in np.vstack([downward_edges, upward_edges[::-1], downward_edges]).tolist():
        if is_untyped[target] and not is_untyped[source] and types[source] != SOMA:
            types[target], is_untyped[target] = types[source], False


def _reroot_at_soma(rows: Rows, parents: NDArray[np.int64]) -> bool:
    """If no root is a soma node, reroot in place at the widest soma node with a neurite parent.

    Returns whether `rows` changed.
    """
    is_soma = rows[:, _TYPE] == SOMA
    if not is_soma.any() or is_soma[parents == NO_NODE].any():
        return False
    candidates = np.flatnonzero(is_soma & ~is_soma[parents])
    node, new_parent_id = candidates[np.argmax(rows[candidates, _RADIUS])], -1
    while node != NO_NODE:
        rows[node, _PARENT] = new_parent_id
        node, new_parent_id = parents[node], rows[node, _ID]
    return True
