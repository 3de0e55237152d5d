"""The two training recipes, their adjacency matrices and the initial weights, for any backend."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

HIDDEN_UNITS = 256


@dataclass(frozen=True)
class Recipe:
    directed: bool
    """True: A = tril(S), unnormalised. False: D^-1/2 S D^-1/2 (Kipf and Welling 2017)."""
    learning_rate: float

    def build_adjacency(self, incidence: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return cells x cells edges, with self-loops. Entry (i, j) is the edge from j to i."""
        adjacency = np.tril(incidence) if self.directed else incidence.copy()
        np.fill_diagonal(adjacency, True)
        return adjacency


RECIPES = {
    "directed": Recipe(directed=True, learning_rate=0.001),  # As in the released code.
    "symmetric": Recipe(directed=False, learning_rate=0.01),  # As in the paper's text.
}


class Weights(NamedTuple):
    """Both layers' parameters. The first dimension of each is the seed."""

    hidden: Tensor  # cells x hidden units
    hidden_bias: Tensor  # 1 x hidden units
    output: Tensor  # classes x hidden units
    output_bias: Tensor  # classes x 1


def initialize_weights(cell_count: int, class_count: int, seeds: list[int]) -> Weights:
    """Sample U(-1, 1) / sqrt(fan_in), like `torch.nn.Linear`, identically on every device."""
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def sample_uniform(fan_in: int, *shape: int) -> Tensor:
        samples = torch.stack([torch.rand(shape, generator=generator) for generator in generators])
        return (2 * samples - 1) / fan_in**0.5

    return Weights(
        sample_uniform(cell_count, cell_count, HIDDEN_UNITS),
        sample_uniform(cell_count, 1, HIDDEN_UNITS),
        sample_uniform(HIDDEN_UNITS, class_count, HIDDEN_UNITS),
        sample_uniform(HIDDEN_UNITS, class_count, 1),
    )
