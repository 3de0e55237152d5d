import tarfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from neuron_samples import SMALL_SWC, apply_random_isometry, format_swc, generate_random_rows

import celltaxa
from celltaxa.cli.main import main
from celltaxa.errors import InputError
from celltaxa.neurons.loading import read_neurons
from celltaxa.neurons.morphometry.functions import FUNCTIONS

# What L-Measure 5.0 prints for SMALL.
LMEASURE_VALUES = {
    "Soma_Surface": 314.0,
    "N_stems": 2.0,
    "N_bifs": 5.0,
    "N_branch": 12.0,
    "N_tips": 8.0,
    "Width": 114.625,
    "Height": 52.0,
    "Depth": 15.0,
    "Type": 2.33333,
    "Diameter": 2.89444,
    "Diameter_pow": 6.93688,
    "Length": 213.095,
    "Surface": 1203.31,
    "SectionArea": 11.2307,
    "Volume": 1195.75,
    "EucDistance": 75.9078,
    "PathDistance": 88.6009,
    "Branch_Order": 2.0,
    "Terminal_degree": 2.22222,
    "TerminalSegment": 8.0,
    "Taper_1": 0.0616004,
    "Taper_2": 0.318185,
    "Branch_pathlength": 17.7542,
    "Contraction": 0.986857,
    "Fragmentation": 18.0,
    "Daughter_Ratio": 1.23714,
    "Parent_Daughter_Ratio": 0.694315,
    "Partition_asymmetry": 0.6,
    "Rall_Power": 2.235,
    "Pk": 1.25547,
    "Pk_classic": 1.43462,
    "Pk_2": 1.30985,
    "Bif_ampl_local": 110.667,
    "Bif_ampl_remote": 92.5111,
    "Bif_tilt_local": 104.315,
    "Bif_tilt_remote": 107.745,
    "Bif_torque_local": 95.8104,
    "Bif_torque_remote": 96.0306,
    "Last_parent_diam": 1.15,
    "Diam_threshold": 3.1625,
    "HillmanThreshold": 3.325,
    "Helix": -0.0236364,
    "Fractal_Dim": 1.02771,
}
EXTENTS = ["Width", "Height", "Depth"]


def measure_swc(directory, text, **options):
    (directory / "cell.swc").write_text(text)
    return celltaxa.measure(directory / "cell.swc", **options).iloc[0, 1:].astype(float)


def test_measure_matches_lmeasure_on_small_neuron(tmp_path):
    values = measure_swc(tmp_path, SMALL_SWC)
    assert list(values.index) == list(LMEASURE_VALUES)
    assert values.to_dict() == pytest.approx(LMEASURE_VALUES, rel=1e-4)


@pytest.mark.slow
def test_measure_matches_lmeasure_on_real_neurons(shared_data, tmp_path):
    with tarfile.open(shared_data / "neurons" / "swc.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    expected = pd.read_csv(shared_data / "neurons" / "lmeasure_43features.csv.gz")
    actual = celltaxa.measure([tmp_path / file for file in expected["file"]])
    for name in FUNCTIONS:
        # L-Measure prints 0 where it has no value.
        is_close = np.isclose(actual[name].fillna(0), expected[name], rtol=1e-3, atol=1e-9)
        assert is_close.mean() >= (0.95 if name == "Depth" else 0.99), name

    other_producers = celltaxa.measure(tmp_path / "swc_other_producers")
    assert len(other_producers) == 38
    assert [cause[:23] for cause in other_producers.attrs["broken"].values()] == [
        "line 42: missing parent"
    ]
    assert not np.isinf(other_producers[list(FUNCTIONS)]).any(axis=None)


def test_statistics_match_numpy(tmp_path):
    rows = np.loadtxt(SMALL_SWC.splitlines()[:12])
    lengths = np.linalg.norm(rows[1:, 2:5] - rows[rows[1:, 6].astype(int) - 1, 2:5], axis=1)
    values = measure_swc(tmp_path, format_swc(rows), statistics="all")
    expected = {"count": np.size, "sum": np.sum, "min": np.min, "max": np.max, "sd": np.std}
    for name, statistic in expected.items():
        assert values[f"Length_{name}"] == pytest.approx(statistic(lengths))
    assert values["Diameter_mean"] == pytest.approx(2 * rows[:, 5].mean())


def test_types_option_partitions_nodes(tmp_path):
    parts = [measure_swc(tmp_path, SMALL_SWC, types=types) for types in ("soma", [2], "dendrite")]
    assert [part["N_tips"] for part in parts] == [2, 3, 3]
    assert sum(part["Volume"] for part in parts) == pytest.approx(
        LMEASURE_VALUES["Volume"], rel=1e-5
    )
    apical_values = measure_swc(tmp_path, SMALL_SWC, types="apical")
    assert apical_values["N_tips"] == 0
    assert apical_values[["Length", "Width", "Diameter"]].isna().all()


def test_scale_option_converts_units(tmp_path):
    rows = np.loadtxt(SMALL_SWC.splitlines())
    rows[:, 2:6] *= 8
    pd.testing.assert_series_equal(
        measure_swc(tmp_path, format_swc(rows), scale=1 / 8), measure_swc(tmp_path, SMALL_SWC)
    )


def test_undefined_values_are_nan_and_counts_are_zero(tmp_path):
    values = measure_swc(tmp_path, "1 3 0 0 0 0 -1\n2 3 3 4 0 0 1\n")
    assert values[["N_stems", "N_bifs", "N_tips", "Length"]].tolist() == [0, 0, 1, 5]
    assert values[["Soma_Surface", "Taper_2", "Pk", "Bif_ampl_local", "Helix"]].isna().all()


def test_measure_includes_disconnected_components(tmp_path, caplog):
    caplog.set_level("INFO", "celltaxa")
    values = measure_swc(tmp_path, SMALL_SWC + "30 2 0 0 400 1 -1\n31 2 0 0 500 1 30\n")
    assert values["Length"] == pytest.approx(LMEASURE_VALUES["Length"] + 100, rel=1e-5)
    assert values[["N_tips", "EucDistance"]].tolist() == [LMEASURE_VALUES["N_tips"] + 1, 500]
    assert "several roots" in caplog.text


@pytest.mark.parametrize("seed", range(5))
def test_binary_tree_preserves_tip_count(tmp_path, seed):
    rows = generate_random_rows(np.random.default_rng(seed), 400)
    tip_count = len(set(rows[:, 0]) - set(rows[:, 6])) + 2  # a one-point soma gains two
    values = measure_swc(tmp_path, format_swc(rows))
    assert values[["N_tips", "N_stems"]].tolist() == [tip_count, (rows[:, 6] == 1).sum()]


def test_extents_are_translation_invariant(tmp_path):
    rows = np.loadtxt(SMALL_SWC.splitlines())
    rows[:, 2:5] += 1000
    np.testing.assert_allclose(
        measure_swc(tmp_path, format_swc(rows))[EXTENTS],
        measure_swc(tmp_path, SMALL_SWC)[EXTENTS],
        1e-3,
    )


@pytest.mark.parametrize("seed", range(3))
def test_principal_extents_are_rotation_invariant(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = generate_random_rows(rng, 300) * [1, 1, 1, 10, 100, 1, 1]
    before = measure_swc(tmp_path, format_swc(rows), principal_axes=True)[EXTENTS]
    after = measure_swc(
        tmp_path, format_swc(apply_random_isometry(rows, rng)), principal_axes=True
    )[EXTENTS]
    np.testing.assert_allclose(after, before, rtol=1e-3)
    assert before["Height"] > 5 * before["Width"] > 25 * before["Depth"]


def test_measure_is_independent_of_thread_count(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(20):
        (tmp_path / f"{number}.swc").write_text(format_swc(generate_random_rows(rng, 300)))
    serial, parallel = (celltaxa.measure(tmp_path, threads=threads) for threads in (1, 4))
    pd.testing.assert_frame_equal(serial, parallel)


@pytest.mark.parametrize("option", [{"statistics": "median"}, {"types": "spine"}, {"scale": 0}])
def test_measure_rejects_invalid_option(tmp_path, option):
    with pytest.raises(InputError, match=str(*option.values())):
        measure_swc(tmp_path, SMALL_SWC, **option)


def test_measure_command_continues_after_invalid_file(tmp_path):
    (tmp_path / "bad.swc").write_text(SMALL_SWC + "18 3 1 1 1 1 99\n")
    (tmp_path / "good.swc").write_text(SMALL_SWC)
    output_path = tmp_path / "features.csv"
    result = CliRunner().invoke(
        main, ["measure", str(tmp_path), "absent.swc", "--out", str(output_path)]
    )
    assert result.exit_code == 1
    assert "bad.swc: line 18: missing parent" in result.output
    assert "absent.swc: No such file" in result.output
    table = pd.read_csv(output_path)
    assert list(table) == ["file", *LMEASURE_VALUES]
    assert table["file"].tolist() == [str(tmp_path / "good.swc")]


def test_measure_command_does_not_overwrite_input(tmp_path):
    tracing_path = tmp_path / "cell.swc"
    tracing_path.write_text(SMALL_SWC)
    assert (
        CliRunner().invoke(main, ["measure", str(tmp_path), "--out", str(tracing_path)]).exit_code
        == 1
    )
    assert tracing_path.read_text() == SMALL_SWC


@pytest.mark.parametrize("suffix", [".swc", ".eswc"])
def test_types_5_and_6_inherit_neurite_type(tmp_path, suffix):
    rows = np.loadtxt(
        [*SMALL_SWC.splitlines(), "18 3 0 9 1 1 1", "19 3 3 19 0 1 18", "20 3 -4 15 2 1 18"]
    )
    (tmp_path / "a.swc").write_text(format_swc(rows))
    child_counts = np.bincount(rows[1:, 6].astype(int), minlength=len(rows) + 1)[1:]
    rows[:, 1] = np.select(
        [rows[:, 1] == 1, child_counts > 1, child_counts == 0], [1, 5, 6], rows[:, 1]
    )
    rows[18, 1] = (
        3  # The only node that gives the type of the stem that branches at its first node.
    )
    line_ending = " 0 0 0 0 0\n" if suffix == ".eswc" else "\n"
    (tmp_path / f"b{suffix}").write_text(format_swc(rows).replace("\n", line_ending))
    for table in (
        *(
            celltaxa.measure(tmp_path, types=node_type).iloc[:, 1:]
            for node_type in ("dendrite", "axon")
        ),
        read_neurons(tmp_path).features,
    ):
        pd.testing.assert_series_equal(table.iloc[0], table.iloc[1], check_names=False)


def test_custom_neurite_type_5_is_preserved(tmp_path, caplog):
    rows = np.loadtxt(SMALL_SWC.splitlines())
    (tmp_path / "a.swc").write_text(format_swc(rows))
    rows[rows[:, 1] == 2, 1] = 5
    (tmp_path / "b.swc").write_text(format_swc(rows))
    lengths = celltaxa.measure(tmp_path, types="axon,5")["Length"]
    assert lengths[0] == lengths[1] > 0
    assert "excludes" not in caplog.text
    celltaxa.measure(tmp_path, types="axon,dendrite")
    assert "1 of 2 files ('b.swc') have nodes of type 5" in caplog.text
