"""The in-memory form of a tracing, shared by all file formats."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The standard SWC node types.
SOMA, AXON, BASAL, APICAL = 1, 2, 3, 4
NO_NODE = -1
MAX_NODES = 10_000_000
# Below 2^53, so that distinct integer ids are distinct as float64.
MAX_MAGNITUDE = 9e15


class Morphology(NamedTuple):
    """A tree rooted at the soma. Parents precede their children, and siblings are in file order."""

    types: NDArray[np.int64]
    positions: NDArray[np.float64]  # (node_count, 3)
    radii: NDArray[np.float64]  # NaN where the file has NA or a negative value
    parents: NDArray[np.int64]  # node indices; NO_NODE for a root
