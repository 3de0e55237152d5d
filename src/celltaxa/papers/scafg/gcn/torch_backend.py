"""The two-layer network in PyTorch (SCAFG, Section 2.7).

With identity features, Z = A relu(A W1 + b1) W2 + b2, so the input needs no product.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot
from torch.optim.adam import adam

from celltaxa.papers.scafg.gcn.neighbor_sum import NeighborSum
from celltaxa.papers.scafg.gcn.recipe import Recipe, Weights

MatrixProduct = Callable[[Tensor], Tensor]


class TorchNetwork:
    """The GCN on one graph. `train` takes the initial weights and the training set."""

    def __init__(
        self,
        adjacency: NDArray[np.bool_],
        recipe: Recipe,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        batch_seeds: bool | None = None,
    ) -> None:
        """`batch_seeds` trains all seeds in one batch with dense products: the default on CUDA.

        On a CPU, one seed at a time fits the cache, and `NeighborSum` needs fewer additions.
        """
        self._recipe, self._device, self._dtype = recipe, device, dtype
        self._batch_seeds = device.type == "cuda" if batch_seeds is None else batch_seeds
        self._adjacency = torch.from_numpy(adjacency).to(device, dtype)
        scale = None
        if not recipe.directed:
            scale = self._adjacency.sum(dim=1).rsqrt()
            self._adjacency *= torch.outer(scale, scale)
        self._multiply: MatrixProduct = self._adjacency.matmul
        self._multiply_transposed: MatrixProduct = self._adjacency.T.matmul
        if not self._batch_seeds:
            self._multiply = NeighborSum(adjacency, scale)
            self._multiply_transposed = (
                NeighborSum(adjacency.T) if recipe.directed else self._multiply
            )

    def train(
        self,
        weights: Weights,
        train_indices: Tensor,
        train_codes: Tensor,
        epoch_counts: Sequence[int],
    ) -> Tensor:
        """Return logits of shape (seeds, epoch counts, cells, classes), from one run a seed.

        `train_indices` and `train_codes` have the shape (seeds, training cells).
        """
        batch_size = len(train_indices) if self._batch_seeds else 1
        # Saturated softmax gives denormal numbers, which slow a CPU many times over.
        torch.set_flush_denormal(True)
        try:
            batches = zip(
                *(tensor.split(batch_size) for tensor in (train_indices, train_codes, *weights)),
                strict=True,
            )
            return torch.cat([self._train_batch(epoch_counts, *batch) for batch in batches])
        finally:
            torch.set_flush_denormal(False)

    def _train_batch(
        self,
        epoch_counts: Sequence[int],
        train_indices: Tensor,
        train_codes: Tensor,
        *initial_weights: Tensor,
    ) -> Tensor:
        parameters = [tensor.to(self._device, self._dtype, copy=True) for tensor in initial_weights]
        weights, optimizer = Weights(*parameters), _Adam(parameters, self._recipe.learning_rate)
        # The loss needs the second layer only for the training cells.
        train_adjacency = self._adjacency[train_indices.to(self._device)]
        targets = one_hot(train_codes, weights.output.shape[1]).mT.to(self._device, self._dtype)
        logits = {}
        for epoch in range(max(epoch_counts) + 1):
            hidden = self._multiply(weights.hidden).add_(weights.hidden_bias).relu_()
            messages = weights.output @ hidden.mT
            if epoch in epoch_counts:
                logits[epoch] = self._multiply(messages.mT.contiguous()) + weights.output_bias.mT
            if epoch == max(epoch_counts):
                break
            # The explicit gradient of the mean cross-entropy keeps the classes in rows. These
            # narrow products are then up to four times as fast as in autograd's layout.
            outputs = torch.baddbmm(weights.output_bias, messages, train_adjacency.mT)
            d_outputs = outputs.softmax(dim=1).sub_(targets).div_(train_indices.shape[1])
            d_messages = d_outputs @ train_adjacency
            d_hidden = d_messages.mT @ weights.output
            torch.ops.aten.threshold_backward(d_hidden, hidden, 0, grad_input=d_hidden)  # ReLU
            optimizer.step(
                Weights(
                    hidden=self._multiply_transposed(d_hidden),
                    hidden_bias=d_hidden.sum(dim=1, keepdim=True),
                    output=d_messages @ hidden,
                    output_bias=d_outputs.sum(dim=2, keepdim=True),
                )
            )
        return torch.stack([logits[epoch] for epoch in epoch_counts], dim=1).cpu()


class _Adam:
    """PyTorch's functional fused Adam. `torch.optim.Adam` takes seconds to import the compiler."""

    def __init__(self, parameters: list[Tensor], learning_rate: float) -> None:
        self._parameters, self._learning_rate = parameters, learning_rate
        self._first_moments = [torch.zeros_like(tensor) for tensor in parameters]
        self._second_moments = [torch.zeros_like(tensor) for tensor in parameters]
        self._step_counts = [torch.zeros((), device=tensor.device) for tensor in parameters]

    def step(self, gradients: Sequence[Tensor]) -> None:
        adam(
            self._parameters,
            [gradient.contiguous() for gradient in gradients],
            self._first_moments,
            self._second_moments,
            [],
            self._step_counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
