import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

import celltaxa
from celltaxa.neurons.io.morphology import SOMA
from celltaxa.neurons.io.reader import read_tracing
from celltaxa.neurons.loading import read_neurons

SOMA_ASC = """\
("CellBody" (Color RGB (255, 0, 0)) (CellBody)
  (7 1 3 0.2) (1 7 3 0.2) (-5 1 3 0.2) (1 -5 3 0.2)
)  ;  End of contour
"""
# The first child repeats its parent's last point, and the second does not.
NEURITES_ASC = """\
((Color Blue) (Apical)
  (2.1 8.3 3 2.4)  ; Root
  (3.7 21.9 4.1 2.2)
  (
    (3.7 21.9 4.1 1.6)
    (-8.2 33.3 6 1.6)
    ((-15.1 41 2 1) Normal | (-7 52.6 9 0.8) Incomplete | (-3 40 1 0.6) High)
  |
    (14.4 30.7 -2 1.4)
    (19 48.2 -5.5 1.2)
    Normal
  )
)
((Axon) (0.3 -6.1 3 1) (-1.9 -30.4 7.7 0.6) Normal)
((Dendrite) (8 1 3 1.8) ((20 5.5 1 1.1) | (22.2 -9 4 0.9)))
"""
ASC = SOMA_ASC + NEURITES_ASC
EQUIVALENT_SWC = """\
1 1 1 1 3 6 -1
2 1 1 -5 3 6 1
3 1 1 7 3 6 1
4 4 2.1 8.3 3 1.2 1
5 4 3.7 21.9 4.1 1.1 4
6 4 -8.2 33.3 6 0.8 5
7 4 -15.1 41 2 0.5 6
8 4 -7 52.6 9 0.4 6
9 4 -3 40 1 0.3 6
10 4 14.4 30.7 -2 0.7 5
11 4 19 48.2 -5.5 0.6 10
12 2 0.3 -6.1 3 0.5 1
13 2 -1.9 -30.4 7.7 0.3 12
14 3 8 1 3 0.9 1
15 3 20 5.5 1 0.55 14
16 3 22.2 -9 4 0.45 14
"""
HEADER = '; V3 text file, in µm\n(Sections)\n("Pia" (Closed) (0 90 0 1) (50 95 0 1) (99 90 0 1))\n'
SPINE_AND_MARKER = '<(4 9 3 0.5)> (Dot (Color Red) (Name "bouton") (5 9 3 1)) ; Root'
SMALL_CONTOUR = '("Soma 2" (CellBody) (3 1 {z} 1) (1 3 {z} 1) (-1 1 {z} 1) (1 -1 {z} 1))\n'
FILE_VARIANTS = {
    "plain.asc": ASC.encode(),
    "uppercase.ASC": ASC.encode(),
    "crlf_latin1.asc": (HEADER + ASC).replace("\n", "\r\n").encode("latin1"),
    "cr.asc": ASC.replace("\n", "\r").encode(),
    "utf16.asc": (HEADER + ASC).encode("utf-16"),
    "spines.asc": ASC.replace("; Root", SPINE_AND_MARKER).encode(),
    "soma_last.asc": (NEURITES_ASC + SOMA_ASC).encode(),
    "soma_stack.asc": (SMALL_CONTOUR.format(z=0) + ASC + SMALL_CONTOUR.format(z=6)).encode(),
    "soma_point.asc": ("((CellBody) (1 1 3 12))\n" + NEURITES_ASC).encode(),
    "soma_untagged.asc": ASC.replace("(CellBody)", "(Closed)").replace("CellBody", "Soma").encode(),
    "gzip.asc.gz": gzip.compress(ASC.encode()),
    "bzip2.asc.bz2": bz2.compress(ASC.encode()),
    "xz.ASC.XZ": lzma.compress(ASC.encode()),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_read_asc_equals_equivalent_swc(tmp_path, name):
    (tmp_path / name).write_bytes(FILE_VARIANTS[name])
    (tmp_path / "expected.swc").write_text(EQUIVALENT_SWC)
    actual, expected = (read_tracing(tmp_path / file, 2.0) for file in (name, "expected.swc"))
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


def test_asc_and_swc_give_equal_measurements_and_descriptors(tmp_path):
    (tmp_path / "a.asc").write_text(ASC)
    (tmp_path / "b.swc").write_text(EQUIVALENT_SWC)
    for table in (celltaxa.measure(tmp_path).iloc[:, 1:], read_neurons(tmp_path).features):
        pd.testing.assert_series_equal(table.iloc[0], table.iloc[1], check_names=False)


def test_read_asc_without_soma_keeps_roots(tmp_path, capfd):
    (tmp_path / "a.asc").write_text(NEURITES_ASC)
    morphology = read_tracing(tmp_path / "a.asc")
    assert morphology.types[morphology.parents < 0].tolist() == [4, 2, 3]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ASC[: ASC.index("-8.2")], "line 9: truncated or invalid Neurolucida"),
        (ASC.replace("33.3 6 1.6", "33.3"), "line 9: truncated or invalid Neurolucida"),
        (ASC.replace("-8.2", "nan"), "line 9: no number for x"),
        (ASC.replace("-8.2", "1e20"), "must be under 9e15"),
        (ASC.replace("(Axon)", "(Color Red)"), "a tree has no type"),
        (ASC + "((CellBody) (200 0 0 1) (205 5 0 1) (200 9 0 1))", "several cell bodies"),
        ("ncols 2\nnrows 1\n5 7\n", "no (Axon), (Dendrite) or (Apical) tree"),
        ("<!DOCTYPE html>\n<h1>404</h1>", "web page"),
        ("", "Neurolucida"),
    ],
)
def test_measure_reports_invalid_asc(tmp_path, content, message):
    (tmp_path / "invalid.asc").write_text(content)
    (tmp_path / "valid.asc").write_text(ASC)
    table = celltaxa.measure(tmp_path)
    assert table["file"].tolist() == [str(tmp_path / "valid.asc")]
    assert message in table.attrs["broken"][str(tmp_path / "invalid.asc")]


def test_read_real_asc_matches_published_values(shared_data):
    types, positions, _, parents = read_tracing(shared_data / "formats" / "bio_neuron-000.asc")
    is_neurite = types != SOMA
    is_stem = is_neurite & (types[parents] == SOMA)
    lengths = np.linalg.norm(positions - positions[parents], axis=1)
    assert is_stem.sum() == 7
    assert lengths[is_neurite & ~is_stem].sum() == pytest.approx(21_075.2, abs=0.05)


@pytest.mark.parametrize("label_key", ["b", "b.ASC.gz", "b.swc"])
def test_labels_match_asc_files(tmp_path, label_key):
    (tmp_path / "a.swc").write_text(EQUIVALENT_SWC)
    (tmp_path / "a.asc").write_text(ASC)
    (tmp_path / "b.ASC.gz").write_bytes(gzip.compress(ASC.encode()))
    neurons = read_neurons(tmp_path, {"a.asc": "basket", label_key: "pyramidal"})
    assert neurons.files == [str(tmp_path / "a.swc"), str(tmp_path / "b.ASC.gz")]
    assert neurons.labels.tolist() == ["basket", "pyramidal"]
