"""Multiply a 0/1 adjacency matrix by a dense matrix, sharing partial sums between rows.

Similar cells have similar neighbours, so within a block of columns many rows have the same bit
pattern. Each distinct pattern is summed once, and a row then needs one addition for each block (the
Four Russians method, Arlazarov et al. 1970). No subtraction is used, so a sum that should be 0 is
exactly 0; Adam would amplify a cancellation error.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

_WORD_BITS = 32
_BLOCK_WIDTHS = (_WORD_BITS, 16, 8, 4)
# The cost, in additions, of storing one pattern's sum and loading it after a cache miss.
_PATTERN_COST = 30


class _SumStage(NamedTuple):
    """output[output_indices[i]] += input[input_indices[i]], with sorted `output_indices`."""

    output_indices: NDArray[np.intp]
    input_indices: NDArray[np.intp]
    output_count: int


class NeighborSum:
    """Computes `adjacency @ values` on the CPU, by the plan with the fewest additions.

    With `scale`, it computes `diag(scale) @ adjacency @ diag(scale) @ values`.
    """

    def __init__(self, adjacency: NDArray[np.bool_], scale: Tensor | None = None) -> None:
        stages = _plan_stages(adjacency)
        self._stages = []
        for stage in stages:
            weights = None
            if scale is not None:
                # Scaling during the summation saves two passes over the values.
                weights = scale.new_ones(len(stage.input_indices))
                weights *= scale[stage.input_indices] if stage is stages[0] else 1
                weights *= scale[stage.output_indices] if stage is stages[-1] else 1
            offsets = np.searchsorted(stage.output_indices, np.arange(stage.output_count))
            self._stages.append(
                (torch.tensor(stage.input_indices).int(), torch.tensor(offsets).int(), weights)
            )

    def __call__(self, values: Tensor) -> Tensor:
        """`values` has the shape (1, cells, columns): a batch of one seed."""
        values = values.squeeze(0)
        for indices, offsets, weights in self._stages:
            values = embedding_bag(indices, values, offsets, mode="sum", per_sample_weights=weights)
        return values.unsqueeze(0)


def _plan_stages(adjacency: NDArray[np.bool_]) -> list[_SumStage]:
    """Return the two stages of the best block width, or one direct stage if that costs less."""
    # Bit packing needs contiguous rows, zero-padded to a whole number of words.
    padded = np.ascontiguousarray(np.pad(adjacency, ((0, 0), (0, -len(adjacency) % _WORD_BITS))))
    words = np.packbits(padded, axis=1, bitorder="little").view("<u4").astype(np.int64)
    best_cost, best_stages = int(adjacency.sum()), None
    for width in _BLOCK_WIDTHS:
        shifts = np.arange(0, _WORD_BITS, width)
        patterns = ((words[:, :, None] >> shifts) & ((1 << width) - 1)).reshape(len(adjacency), -1)
        if np.count_nonzero(patterns) >= best_cost:
            break  # This lower bound on the cost only grows for narrower blocks.
        stages = _plan_shared_sums(patterns, width)
        cost = sum(len(stage.input_indices) for stage in stages)
        cost += _PATTERN_COST * stages[0].output_count
        if cost < best_cost:
            best_cost, best_stages = cost, stages
    if best_stages:
        return best_stages
    rows, columns = np.nonzero(adjacency)
    return [_SumStage(rows, columns, len(adjacency))]


def _plan_shared_sums(patterns: NDArray[np.int64], width: int) -> list[_SumStage]:
    """Return a stage that sums each block's distinct patterns, and one that sums those by row."""
    rows, blocks = np.nonzero(patterns)
    keys, key_indices = np.unique((blocks << width) | patterns[rows, blocks], return_inverse=True)
    output_indices, bits = np.nonzero((keys[:, None] >> np.arange(width)) & 1)
    columns = (keys[output_indices] >> width) * width + bits
    return [
        _SumStage(output_indices, columns, len(keys)),
        _SumStage(rows, key_indices, len(patterns)),
    ]
