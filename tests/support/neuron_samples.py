"""Small tracings for the tests of reading, measuring and classifying neurons."""

import numpy as np

# A three-point soma, a dendrite with two bifurcations, and an axon with three children at one node.
SMALL_SWC = """\
1 1 0 0 0 5 -1
2 1 0 -5 0 5 1
3 1 0 5 0 5 1
4 3 10.5 1 0.5 1.5 1
5 3 20 -2 3 1.4 4
6 3 31 2.25 -1 1.3 5
7 3 40 0 4 1.25 6
8 3 50 12 6 0.9 7
9 3 62 15 2 0.8 8
10 3 70 27 9 0.45 9
11 3 75 11 -4 0.6 9
12 3 52 -14 -3 0.7 7
13 2 -9 -3 1 0.5 1
14 2 -22 -8 5 0.4 13
15 2 -30 4 7 0.25 14
16 2 -41 -10 2 0.35 14
17 2 -28 -25 11 0.3 14
"""


def format_swc(rows):
    return "".join(
        f"{node_id:.0f} {node_type:.0f} {x!r} {y!r} {z!r} {radius!r} {parent:.0f}\n"
        for node_id, node_type, x, y, z, radius, parent in np.asarray(rows, float).tolist()
    )


def generate_random_rows(rng, node_count, irregular=False):
    """Return SWC rows of a random tree. `irregular` adds types, roots and coincident points."""
    ids = np.arange(1, node_count + 1)
    parents = np.where(rng.random(node_count) < 0.7, ids - 1, rng.integers(1, np.maximum(ids, 2)))
    parents[0] = -1
    types = np.where(ids == 1, 1, 3)
    positions, radii = rng.normal(0, 30, (node_count, 3)), rng.uniform(0.2, 2, node_count)
    if irregular:
        parents[rng.random(node_count) < 0.05] = -1
        types = rng.choice([0, 1, 1, 2, 3, 7], node_count)
        positions = rng.integers(0, rng.integers(1, 4), (node_count, 3))
        radii = rng.choice([-1, 0, 0.5, 1, 1e9], node_count)
    return np.column_stack([ids, types, positions, radii, parents])


def renumber_nodes(rows, rng):
    """Return the same tracing with non-consecutive ids and shuffled rows."""
    new_ids = dict(zip(rows[:, 0], 3 * rng.permutation(len(rows)) + 7, strict=True)) | {-1: -1}
    rows = rows.copy()
    for column in (0, 6):
        rows[:, column] = [new_ids[old_id] for old_id in rows[:, column]]
    return rng.permutation(rows)


def apply_random_isometry(rows, rng):
    rotation, _ = np.linalg.qr(rng.normal(size=(3, 3)))
    rows = rows.copy()
    rows[:, 2:5] = rows[:, 2:5] @ rotation + rng.normal(0, 500, 3)
    return rows
