"""Random training sets of cells."""

import numpy as np
from numpy.typing import NDArray


def sample_train_indices(cell_count: int, label_fraction: float, seed: int) -> NDArray[np.int64]:
    """Sample sorted training indices: unstratified, without replacement.

    The sample size is round(label_fraction * cell_count), clipped to [1, cell_count - 1].
    """
    train_count = max(1, min(cell_count - 1, round(label_fraction * cell_count)))
    return np.sort(np.random.default_rng(seed).choice(cell_count, train_count, replace=False))
