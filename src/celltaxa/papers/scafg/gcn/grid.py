"""Train the GCN for each graph, label fraction and seed."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from celltaxa.evaluation.cells.predictions import Predictions, Run
from celltaxa.evaluation.cells.splits import sample_train_indices
from celltaxa.papers.scafg.fusion import Fusion, get_graph_levels
from celltaxa.papers.scafg.gcn.device import acquire_device
from celltaxa.papers.scafg.gcn.recipe import RECIPES, initialize_weights
from celltaxa.papers.scafg.gcn.torch_backend import TorchNetwork

log = logging.getLogger(__name__)

_SHUFFLE_SEED = 2022


def group_fractions_by_level(
    fractions_by_graph: Mapping[str, Sequence[float]], fusion: Fusion
) -> dict[int, list[float]]:
    """Map the label fractions of each graph (`fused`, `each`, `complete`) to its levels."""
    fractions: dict[int, set[float]] = {}
    for graph, graph_fractions in fractions_by_graph.items():
        for level in get_graph_levels(graph, fusion):
            fractions.setdefault(level, set()).update(graph_fractions)
    return {level: sorted(fractions[level]) for level in sorted(fractions)}


def train_grid(
    levels: NDArray[np.uint8],
    class_codes: NDArray[np.int64],
    fractions_by_level: Mapping[int, Sequence[float]],
    seeds: list[int],
    epoch_counts: list[int],
    recipe: str,
    shuffled: bool = False,
    backend: str = "torch",
    device: str = "auto",
) -> Predictions:
    """Train on the graph `levels >= level`, for each level and each of its label fractions.

    Level 0 is the complete graph. With `shuffled`, the cells are permuted for training; the
    training sets are unchanged, and predictions are returned in the original order.
    """
    network_class = _get_network_class(backend)
    cell_count = len(class_codes)
    permutation = (
        np.random.default_rng(_SHUFFLE_SEED).permutation(cell_count)
        if shuffled
        else np.arange(cell_count)
    )
    inverse_permutation = np.argsort(permutation)
    levels = levels[np.ix_(permutation, permutation)]
    weights = initialize_weights(cell_count, int(class_codes.max()) + 1, seeds)

    def predict_seeds(network: Any, fraction: float) -> NDArray[np.int64]:
        """Return class codes of shape (seeds, epoch counts, cells)."""
        train_indices = np.stack(
            [sample_train_indices(cell_count, fraction, seed) for seed in seeds]
        )
        logits = network.train(
            weights,
            torch.from_numpy(inverse_permutation[train_indices]),
            torch.from_numpy(class_codes[train_indices]),
            epoch_counts,
        )
        return logits.argmax(dim=-1).numpy()[..., inverse_permutation]

    # DGL's builds on PyPI have no CUDA support, so its `auto` is the CPU.
    device_name = "cpu" if (backend, device) == ("dgl", "auto") else device
    with acquire_device(device_name) as torch_device:
        predictions = Predictions(device=torch_device.type)
        # The graphs are nested, so the edge count identifies a graph.
        cache: dict[tuple[int, float], NDArray[np.int64]] = {}
        for level, fractions in fractions_by_level.items():
            adjacency = RECIPES[recipe].build_adjacency(levels >= level)
            edge_count = int(adjacency.sum())
            if uncached := [value for value in fractions if (edge_count, value) not in cache]:
                log.info("Training on %d edges (level %d) on %s.", edge_count, level, torch_device)
                network = network_class(adjacency, RECIPES[recipe], torch_device)
                for fraction in uncached:
                    cache[edge_count, fraction] = predict_seeds(network, fraction)
            for fraction in fractions:
                for seed, by_epochs in zip(seeds, cache[edge_count, fraction], strict=True):
                    for epoch_count, y_pred in zip(epoch_counts, by_epochs, strict=True):
                        predictions.add_run(Run(fraction, epoch_count, seed, level), y_pred)
    return predictions


def _get_network_class(backend: str) -> type[Any]:
    if backend == "dgl":
        # Deferred, because DGL is an optional dependency.
        from celltaxa.papers.scafg.gcn.dgl_backend import DglNetwork

        return DglNetwork
    return TorchNetwork
