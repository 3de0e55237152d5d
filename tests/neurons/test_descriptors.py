import numpy as np
import pytest
from neuron_samples import (
    SMALL_SWC,
    apply_random_isometry,
    format_swc,
    generate_random_rows,
    renumber_nodes,
)

from celltaxa.datasets.simulated_neurons import write_simulated_neurons
from celltaxa.neurons.features.glossary import get_title_and_unit
from celltaxa.neurons.loading import read_neurons


def describe_rows(directory, rows):
    (directory / "cell.swc").write_text(format_swc(rows))
    return read_neurons(directory / "cell.swc").features.iloc[0]


def test_descriptors_match_hand_computed_values(tmp_path):
    # A stem of 10 along x splits into branches of 30 and 40 along y; the longer splits again.
    rows = [
        [1, 1, 0, 0, 0, 4, -1],
        [2, 3, 10, 0, 0, 2, 1],
        [3, 3, 10, 30, 0, 1, 2],
        [4, 3, 10, -40, 0, 1, 2],
        [5, 3, 10, -45, 0, 0.5, 4],
        [6, 3, 20, -40, 0, 0.5, 4],
        [7, 2, -25, 0, 0, 0.5, 1],
    ]
    values = describe_rows(tmp_path, rows)
    expected = {
        "soma_radius": 4,
        "cell_length": 120,
        "cell_stems": 2,
        "axon_share": 25 / 120,
        "apical_share": 0,
        "dendrite_tips": 3,
        "dendrite_max_order": 2,
        "dendrite_diameter": (10 * 4 + 70 * 2 + 15 * 1) / 95,
        "dendrite_terminal_length": 15,
        "dendrite_tortuosity": 0,
        "dendrite_opening": (1 + 1 - np.sqrt(0.5)) / 2,
        "dendrite_asymmetry": 2 / 3,
        "dendrite_bar": (60 + 30 + 5) / 3,
        "dendrite_bar_2": 30 / 60,
    }
    assert values[list(expected)].to_dict() == pytest.approx(expected, abs=1e-5)
    assert values[["apical_length", "axon_opening"]].isna().all()


def test_extents_match_weighted_pca(tmp_path):
    rows = generate_random_rows(np.random.default_rng(0), 300)
    ends, starts = rows[1:, 2:5], rows[rows[1:, 6].astype(int) - 1, 2:5]
    midpoints, displacements = (ends + starts) / 2, ends - starts
    axes = np.linalg.eigh(np.cov(midpoints.T, aweights=np.linalg.norm(displacements, axis=1)))[1]
    projected_lengths = np.linalg.norm(displacements @ axes[:, 1:], axis=1)
    covariance = np.cov((midpoints @ axes).T, aweights=projected_lengths, ddof=0)
    variances = np.r_[covariance[0, 0], np.linalg.eigvalsh(covariance[1:, 1:])]
    stds = describe_rows(tmp_path, rows)[["cell_depth", "cell_width", "cell_height"]]
    np.testing.assert_allclose(stds, np.sqrt(variances + 1), rtol=1e-6)


def test_z_shrinkage_changes_only_depth_descriptors(tmp_path):
    rows = generate_random_rows(np.random.default_rng(0), 3000) * [1, 1, 3, 2, 0.1, 1, 1]
    before, after = (
        describe_rows(tmp_path, rows),
        describe_rows(tmp_path, rows * [1, 1, 1, 1, 0.5, 1, 1]),
    )
    changed = before.index[(after / before - 1).abs() > 0.02]
    assert "cell_depth" in changed
    assert all("depth" in name for name in changed)


def test_glossary_covers_all_descriptors(tmp_path):
    names = describe_rows(tmp_path, np.loadtxt(SMALL_SWC.splitlines())).index
    titles = {get_title_and_unit(name)[0] for name in names}
    assert len(titles) == len(names)
    assert not titles & set(names)
    assert get_title_and_unit("axon_max_path") == ("Axon: longest path", "µm")


@pytest.mark.parametrize("seed", range(12))
def test_descriptors_are_invariant_to_pose_and_node_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    if seed < 4:
        write_simulated_neurons(tmp_path, seed, {"pyramidal": 1})
        rows = np.loadtxt(tmp_path / "simulated_001.swc")
    else:  # multifurcations, mixed types, disconnected components, duplicate points, optional soma
        rows = generate_random_rows(rng, 300)
        rows[1:, 1] = rng.choice([2, 3, 4, 7], 299)
        rows[0, 1] = (1, 3)[seed % 2]
        rows[rng.integers(1, 300, 4), 6] = -1
        rows[100, 2:5] = rows[int(abs(rows[100, 6])) - 1, 2:5]
    transformed = describe_rows(tmp_path, renumber_nodes(apply_random_isometry(rows, rng), rng))
    np.testing.assert_allclose(transformed, describe_rows(tmp_path, rows), rtol=1e-6, atol=2e-6)


def test_descriptor_columns_are_fixed(tmp_path):
    complete, soma_only = (
        describe_rows(tmp_path, np.loadtxt(SMALL_SWC.splitlines())),
        describe_rows(tmp_path, [[1, 1, 0, 0, 0, 3, -1]]),
    )
    assert list(complete.index) == list(soma_only.index)
    assert list(soma_only.dropna().index) == ["soma_radius", "soma_reach"]
