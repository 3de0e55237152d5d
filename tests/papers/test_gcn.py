"""The GCN against plain PyTorch layers and against DGL. Needs no AnnData or Snakemake."""

import numpy as np
import pytest
import torch

from celltaxa.papers.scafg.gcn.grid import train_grid
from celltaxa.papers.scafg.gcn.neighbor_sum import NeighborSum
from celltaxa.papers.scafg.gcn.recipe import RECIPES, initialize_weights
from celltaxa.papers.scafg.gcn.torch_backend import TorchNetwork

CPU = torch.device("cpu")
CELL_COUNT, CLASS_COUNT, EPOCH_COUNTS = 90, 3, [1, 10, 25]
SORTED_CODES = np.repeat(range(CLASS_COUNT), CELL_COUNT // CLASS_COUNT)
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(autouse=True)
def single_thread():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


def create_graph(density, cell_count=CELL_COUNT):
    """Connect nearby points on a line, so that their neighbourhoods overlap."""
    coordinates = np.random.default_rng(0).normal(np.arange(cell_count) // 30, 0.6)
    distances = np.abs(np.subtract.outer(coordinates, coordinates))
    return distances <= np.quantile(distances, density)


def create_training_inputs():
    train_indices = np.stack(
        [np.random.default_rng(seed).choice(CELL_COUNT, 12, False) for seed in (0, 1)]
    )
    weights = initialize_weights(CELL_COUNT, CLASS_COUNT, [0, 1])
    return weights, torch.tensor(train_indices), torch.tensor(SORTED_CODES[train_indices])


def train_reference_network(adjacency, recipe, weights, train_indices, train_codes, epochs):
    """Train with identity features, two `Linear` layers and autograd, as the paper describes."""
    A = torch.tensor(adjacency, dtype=torch.float64)
    if not recipe.directed:
        A = torch.diag(A.sum(1) ** -0.5) @ A @ torch.diag(A.sum(1) ** -0.5)
    layers = torch.nn.ModuleList(
        [torch.nn.Linear(CELL_COUNT, 256), torch.nn.Linear(256, CLASS_COUNT)]
    ).double()
    for parameter, initial in zip(layers.parameters(), [weights[0].T, *weights[1:]], strict=True):
        parameter.data = initial.double().squeeze().contiguous()
    optimizer = torch.optim.Adam(layers.parameters(), recipe.learning_rate)
    for _ in range(epochs + 1):
        logits = layers[1](A @ layers[0](A @ torch.eye(CELL_COUNT).double()).relu())
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits[train_indices], train_codes).backward()
        optimizer.step()
    return logits.detach()


@pytest.mark.parametrize("cell_count", [1, 31, 333])
@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_neighbor_sum_equals_matrix_product(cell_count, density):
    rng = np.random.default_rng(0)
    values = torch.tensor(rng.integers(-9, 9, (1, cell_count, 5)), dtype=torch.float32)
    incidence = create_graph(density, cell_count)
    for adjacency in (
        incidence,
        np.tril(incidence).T,
        rng.random((cell_count, cell_count)) < density,
    ):
        assert torch.equal(NeighborSum(adjacency)(values), torch.tensor(adjacency).float() @ values)


@pytest.mark.parametrize("batch_seeds", [False, True])
@pytest.mark.parametrize("density", [0, 0.3, 1])
@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_torch_network_matches_reference_network(recipe, density, batch_seeds):
    adjacency, (weights, train_indices, train_codes) = (
        recipe.build_adjacency(create_graph(density)),
        create_training_inputs(),
    )
    network = TorchNetwork(adjacency, recipe, CPU, torch.float64, batch_seeds)
    logits = network.train(weights, train_indices, train_codes, EPOCH_COUNTS)
    for index, epochs in enumerate(EPOCH_COUNTS):
        seed_weights = [tensor[1] for tensor in weights]
        expected = train_reference_network(
            adjacency, recipe, seed_weights, train_indices[1], train_codes[1], epochs
        )
        torch.testing.assert_close(logits[1, index], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("density", [0.05, 0.5, 1])
@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_torch_network_matches_dgl(recipe, density):
    pytest.importorskip("dgl")
    from celltaxa.papers.scafg.gcn.dgl_backend import DglNetwork

    adjacency = recipe.build_adjacency(create_graph(density))
    for dtype, epochs, tolerance in ((torch.float64, [25, 75], 1e-5), (torch.float32, [3], 1e-2)):
        actual, expected = (
            network(adjacency, recipe, CPU, dtype).train(*create_training_inputs(), epochs)
            for network in (TorchNetwork, DglNetwork)
        )
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)


def test_directed_adjacency_is_lower_triangular():
    adjacency = RECIPES["directed"].build_adjacency(np.ones((3, 3), dtype=bool))
    assert adjacency.tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]


def compute_grid_accuracy(levels, level, **options):
    predictions = train_grid(levels, SORTED_CODES, {level: [0.2]}, [0, 1, 2], [75], **options)
    return np.mean([y_pred == SORTED_CODES for y_pred in predictions.predicted.values()])


def test_directed_recipe_learns_cell_order_unless_shuffled():
    levels = np.zeros((CELL_COUNT, CELL_COUNT), dtype=np.uint8)
    assert compute_grid_accuracy(levels, 0, recipe="directed") > 0.85
    assert compute_grid_accuracy(levels, 0, recipe="directed", shuffled=True) < 0.55


def test_combined_grid_matches_separate_runs():
    levels = 3 * create_graph(0.1).astype(np.uint8) + create_graph(0.6)

    def run_grid(fractions_by_level):
        return train_grid(
            levels, SORTED_CODES, fractions_by_level, [0], [25], "symmetric"
        ).predicted

    combined = run_grid({level: [0.1, 0.3] for level in (1, 2, 3)})
    assert len(combined) == 6
    assert len({y_pred.tobytes() for y_pred in combined.values()}) == 4
    for run, y_pred in combined.items():
        assert y_pred.tolist() == run_grid({run.level: [run.label_fraction]})[run].tolist()


def test_learning_rates_and_initialization_match_paper():
    assert {name: recipe.learning_rate for name, recipe in RECIPES.items()} == {
        "directed": 0.001,
        "symmetric": 0.01,
    }
    weights = initialize_weights(CELL_COUNT, CLASS_COUNT, [0])
    for actual, fan_in in ((weights.hidden, CELL_COUNT), (weights.output, 256)):
        expected = torch.nn.Linear(fan_in, 256).weight.detach()
        assert actual.max().item() == pytest.approx(expected.max().item(), rel=0.02)


def test_shuffling_preserves_labels_and_edges():
    levels = np.equal.outer(SORTED_CODES, SORTED_CODES).astype(np.uint8)
    assert compute_grid_accuracy(levels, 1, recipe="symmetric", shuffled=True) == 1


@requires_cuda
@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_cuda_logits_match_cpu(recipe):
    adjacency = recipe.build_adjacency(create_graph(0.3))
    on_cpu, on_cuda = (
        TorchNetwork(adjacency, recipe, device, torch.float64).train(
            *create_training_inputs(), EPOCH_COUNTS
        )
        for device in (CPU, torch.device("cuda"))
    )
    torch.testing.assert_close(on_cuda, on_cpu, rtol=1e-4, atol=1e-5)


@requires_cuda
def test_cuda_grid_accuracy_matches_cpu():
    levels = create_graph(0.3).astype(np.uint8)
    on_cpu, on_cuda = (
        compute_grid_accuracy(levels, 1, recipe="symmetric", device=device)
        for device in ("cpu", "cuda")
    )
    assert on_cuda == pytest.approx(on_cpu, abs=0.02)
