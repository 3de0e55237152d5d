"""The GCN in DGL, the paper's library: the reference implementation for the PyTorch backend."""

import os
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from celltaxa.errors import InputError
from celltaxa.papers.scafg.gcn.recipe import Recipe, Weights

os.environ.setdefault("DGLBACKEND", "pytorch")  # Otherwise DGL writes ~/.dgl/config.json.
try:
    import dgl
except ImportError as error:
    raise InputError(
        f"`backend: dgl` needs DGL ({error}). On Python 3.11, `pip install dgl==1.1.3` adds it."
    ) from error


class DglNetwork:
    """Has the interface of `TorchNetwork`."""

    def __init__(
        self,
        adjacency: NDArray[np.bool_],
        recipe: Recipe,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._recipe, self._device, self._dtype = recipe, device, dtype
        targets, sources = np.nonzero(adjacency)
        self.graph = dgl.graph((sources, targets), num_nodes=len(adjacency), idtype=torch.int32)
        self.graph = self.graph.to(device)
        self._scale = self.graph.in_degrees().to(dtype).rsqrt().unsqueeze(1)

    def train(
        self,
        weights: Weights,
        train_indices: Tensor,
        train_codes: Tensor,
        epoch_counts: Sequence[int],
    ) -> Tensor:
        seed_arguments = zip(
            train_indices.to(self._device), train_codes.to(self._device), *weights, strict=True
        )
        return torch.stack(
            [self._train_seed(epoch_counts, *arguments) for arguments in seed_arguments]
        )

    def aggregate_neighbors(self, values: Tensor) -> Tensor:
        """Return A @ values, with the recipe's normalisation of A."""
        if self._recipe.directed:
            return dgl.ops.copy_u_sum(self.graph, values)
        return dgl.ops.copy_u_sum(self.graph, values * self._scale) * self._scale

    def _train_seed(
        self,
        epoch_counts: Sequence[int],
        train_indices: Tensor,
        train_codes: Tensor,
        *initial_weights: Tensor,
    ) -> Tensor:
        weights = Weights(
            *(
                tensor.to(self._device, self._dtype, copy=True).requires_grad_()
                for tensor in initial_weights
            )
        )
        optimizer = torch.optim.Adam(weights, self._recipe.learning_rate, fused=True)
        logits_by_epoch = {}
        for epoch in range(max(epoch_counts) + 1):
            hidden = torch.relu(self.aggregate_neighbors(weights.hidden) + weights.hidden_bias)
            logits = self.aggregate_neighbors(hidden @ weights.output.T) + weights.output_bias.T
            if epoch in epoch_counts:
                logits_by_epoch[epoch] = logits.detach().cpu()
            if epoch < max(epoch_counts):
                optimizer.zero_grad()
                cross_entropy(logits[train_indices], train_codes).backward()
                optimizer.step()
        return torch.stack([logits_by_epoch[epoch] for epoch in epoch_counts])
