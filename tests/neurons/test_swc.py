import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from neuron_samples import SMALL_SWC, format_swc, generate_random_rows, renumber_nodes

from celltaxa.errors import InputError
from celltaxa.neurons.io import reader, swc
from celltaxa.neurons.io.reader import read_tracing

TITLE_LINES = "My neuron, traced 2024\n\nid,type,x,y,z,radius,parent\n"
FILE_VARIANTS = {
    "plain": SMALL_SWC.encode(),
    "tabs": SMALL_SWC.replace(" ", "\t").encode(),
    "padded": SMALL_SWC.replace(" ", "   ").replace("\n", "  \n\n ").encode(),
    "windows": SMALL_SWC.replace("\n", "\r\n").encode("utf-8-sig") + b"\x1a",
    "old mac": SMALL_SWC.replace("\n", "\r").encode(),
    "utf-16": ("# µm\n" + SMALL_SWC).encode("utf-16"),
    "no last line end": SMALL_SWC.strip().encode(),
    "odd bytes": b"# \xb5m \x00\xff\x85 1 2 3\n"
    + SMALL_SWC.replace("\n", " # \xe9\n").encode("latin1"),
    "shift-jis comment": ("# 錐体細胞、海馬\n" + SMALL_SWC).encode("shift_jis"),
    "markup in a comment": b"# <html>\n" + SMALL_SWC.encode(),
    "commas and titles": (TITLE_LINES + SMALL_SWC.replace(" ", ",") + ",,,,,,\n").encode(),
    "quotes": ('"' + SMALL_SWC.replace(" ", '","').replace("\n", '"\n"')[:-1]).encode(),
    "semicolons": SMALL_SWC.replace(" ", ";").replace(".", ",").encode(),
    "decimal commas": SMALL_SWC.replace(".", ",").encode(),
    "extra columns": SMALL_SWC.replace("\n", " 0 x 1.5\n").encode(),
    "exponents": "\n".join(
        " ".join(f"{float(value):+.18E}" for value in line.split())
        for line in SMALL_SWC.splitlines()
    ).encode(),
    "root's parent 0": SMALL_SWC.replace("5 -1\n", "5 0\n").encode(),
    "gzip": gzip.compress(SMALL_SWC.encode()),
}


def read_content(tmp_path, content):
    path = tmp_path / "cell.swc"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tracing(path)


def get_edges(morphology):
    """Return each node's values with its parent's position, sorted independently of ids."""
    rows = np.column_stack(
        [
            morphology.positions,
            morphology.types,
            morphology.radii,
            morphology.positions[morphology.parents],
        ]
    )
    return np.unique(rows[morphology.parents >= 0], axis=0)


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_swc_variants_equal_plain_file(tmp_path, variant):
    morphology, rows = (
        read_content(tmp_path, FILE_VARIANTS[variant]),
        np.loadtxt(SMALL_SWC.splitlines()),
    )
    np.testing.assert_array_equal(morphology.types, rows[:, 1])
    np.testing.assert_allclose(morphology.positions, rows[:, 2:5], rtol=1e-15)
    np.testing.assert_allclose(morphology.radii, rows[:, 5], rtol=1e-15)
    np.testing.assert_array_equal(morphology.parents, np.maximum(rows[:, 6] - 1, -1))


def test_number_parsing_matches_python(tmp_path):
    rng = np.random.default_rng(0)
    rows = generate_random_rows(rng, 500)
    rows[:, 2] *= 10.0 ** rng.integers(-30, 12, 500)
    rows[:, 3] = rows[:, 3].round(4)
    positions = read_content(tmp_path, format_swc(rows)).positions
    np.testing.assert_allclose(positions, rows[:, 2:5], rtol=1e-14)
    np.testing.assert_array_equal(positions[:, 1], rows[:, 3])


@pytest.mark.parametrize("seed", range(5))
def test_read_swc_accepts_unsorted_ids(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = generate_random_rows(rng, 200)
    shuffled = read_content(tmp_path, format_swc(renumber_nodes(rows, rng)))
    assert (shuffled.parents < np.arange(200)).all()
    np.testing.assert_array_equal(
        get_edges(shuffled), get_edges(read_content(tmp_path, format_swc(rows)))
    )


def test_read_swc_reroots_at_soma(tmp_path):
    morphology = read_content(
        tmp_path, "0 3 9 0 0 1 -1\n1 3 5 0 0 1 0\n2 1 0 0 0 4 1\n3 2 -7 0 0 1 2\n"
    )
    assert morphology.positions[:, 0].tolist() == [0, 5, -7, 9]
    assert morphology.parents.tolist() == [-1, 0, 0, 1]


def test_read_swc_maps_invalid_radii_to_nan(tmp_path):
    morphology = read_content(
        tmp_path, "1 1 0 0 0 2 -1\n2 3 1 0 0 -1 1\n3 3 2 0 0 NA 2\n4 3 3 0 0 nan 3\n"
    )
    np.testing.assert_array_equal(morphology.radii, [2, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("18 3 1 1 1 1 99", "line 19: missing parent: node 18 has parent 99"),
        ("18 3 1 1 1 1 18", "line 19: cycle: node 18"),
        ("20 3 0 0 0 1 18\n18 3 1 1 1 1 19\n19 3 2 2 2 1 18", "line 2[01]: cycle: node 1[89]"),
        ("17 3 1 1 1 1 16", "line 19: id 17 is already used on line 18"),
        ("18 3 1 1", "line 19: no number for z in '18 3 1 1'"),
        ("18 3 1 nan 1 1 17", "line 19: no number for y"),
        ("18 3 1e999 1 1 1 17", "line 19: no number for x"),
        ("18 3 1,234.5 1 1 1 17", "line 19: no number for x"),
        ("18,3,,1,1,1,17,0", "line 19: no number for x"),
        ("18 3 1 1 1 1 16.5", "line 19: parent must be an integer, not 16.5"),
        ("18 3 1e20 1 1 1 17", "line 19: x must be under"),
        ("-4 3 1 1 1 1 17", "line 19: id must not be negative"),
        ("stray words", "line 19: no number for id in 'stray words'"),
    ],
)
def test_read_swc_reports_line_and_cause(tmp_path, line, message):
    with pytest.raises(InputError, match=f"cell.swc: {message}"):
        read_content(tmp_path, f"# header\n{SMALL_SWC}{line}".replace("\n", "\r\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no nodes"),
        (b"# only a comment\n", "no nodes"),
        (b"<!DOCTYPE html>\n<h1>\n404 Not Found\n", "web page"),
        (gzip.compress(SMALL_SWC.encode())[:-20], "truncated"),
    ],
)
def test_read_swc_rejects_non_swc_content(tmp_path, content, message):
    with pytest.raises(InputError, match=f"cell.swc: .*{message}"):
        read_content(tmp_path, content)


@pytest.mark.parametrize(("limit", "variant"), [("MAX_NODES", "plain"), ("MAX_BYTES", "gzip")])
def test_read_swc_enforces_size_limits(tmp_path, monkeypatch, limit, variant):
    module = swc if limit == "MAX_NODES" else reader
    monkeypatch.setattr(module, limit, 16 if limit == "MAX_NODES" else len(SMALL_SWC) - 1)
    with pytest.raises(InputError, match="over the limit"):
        read_content(tmp_path, FILE_VARIANTS[variant])


@pytest.mark.slow
def test_kernels_handle_corrupt_files(tmp_path):
    """Run in a subprocess with bounds checks, so that a crash, a hang or a bad index fails."""
    environment = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    result = subprocess.run(
        [sys.executable, Path(__file__).parents[1] / "support/fuzz_swc.py", tmp_path, "4000"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    measured_count, rejected_count = map(int, result.stdout.split())
    assert min(measured_count, rejected_count) > 1000
