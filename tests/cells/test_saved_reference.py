import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated_cells import compute_accuracy
from simulated_studies import simulate_study

from celltaxa import InputError, Reference, annotate

VERSION_1 = Path(__file__).with_name("simulated_v1.celltaxa")


@pytest.fixture(scope="module")
def atlas():
    cells = simulate_study([20, 20, 20, 1])
    cells.obs["label"] = cells.obs["y_true"].replace({"beta": "\u03b2 / 2", "delta": "01"})
    cells.obs_names = "patient7_" + cells.obs_names
    cells.var["gene_ids"] = ["", *(f"id{number}" for number in range(599))]
    return cells


@pytest.fixture
def saved(atlas, tmp_path):
    Reference.fit(atlas, "label").save(tmp_path / "saved")
    return tmp_path / "saved"


def rewrite_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {member: archive.read(member) for member in archive.namelist()}
    if name.endswith(".json"):
        entries[name] = json.dumps(change(json.loads(entries[name])))
    else:
        np.save(file := io.BytesIO(), change(np.load(io.BytesIO(entries[name]))))
        entries[name] = file.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in entries.items():
            archive.writestr(member, content)


def test_version_1_file_loads_and_labels_cells():
    reference = Reference.load(VERSION_1)
    assert reference.classes == ["alpha", "beta", "delta"]
    assert reference.recall["labelled"].tolist() == [12, 12, 12]
    assert (reference.source, reference.species, len(reference.genes)) == ("cells", None, 600)
    assert reference.values.sum() == 27175
    assert (
        compute_accuracy(annotate(simulate_study([30] * 3, seed=1), reference=VERSION_1, copy=True))
        > 0.95
    )


def test_saved_reference_matches_source_matrix(atlas, saved):
    cells = simulate_study([30] * 5, seed=1, depth=0.1)
    first, second = (annotate(cells, reference=source, copy=True).obs for source in (atlas, saved))
    assert {"\u03b2 / 2", "01"} < set(first["celltaxa_best_guess"])
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_save_is_deterministic_and_omits_cell_names(saved, tmp_path):
    Reference.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()
    with zipfile.ZipFile(saved) as archive:
        assert not any(b"patient7" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("header.json", lambda header: header | {"format_version": 2}, "newer version"),
        ("header.json", lambda header: header | {"kind": "neurons"}, "cannot label cells"),
        ("header.json", lambda header: header | {"genes": ["g0"]}, "damaged"),
        ("header.json", lambda header: [header], "damaged"),
        ("codes.npy", lambda codes: codes + 1, "damaged"),
        ("columns.npy", lambda columns: columns + 600, "damaged"),
        ("values.npy", lambda values: values * np.nan, "damaged"),
        ("values.npy", lambda values: values.astype(object), "damaged"),  # It would need pickle.
    ],
)
def test_invalid_file_is_rejected(saved, name, change, message):
    rewrite_member(saved, name, change)
    with pytest.raises(InputError, match=f"saved: .*{message}"):
        Reference.load(saved)


@pytest.mark.parametrize("seed", range(30))
def test_corruption_is_detected_or_harmless(saved, seed):
    intact, content = Reference.load(saved), bytearray(saved.read_bytes())
    rng = np.random.default_rng(seed)
    # The archive's index is its last few hundred bytes.
    offset = rng.integers(len(content) - 300 * (seed % 2) if seed % 2 else 0, len(content))
    content[offset] ^= 0xFF
    saved.write_bytes(content[: offset if seed % 5 == 0 else None])
    try:
        assert not (Reference.load(saved).values != intact.values).nnz
    except InputError as error:
        assert str(saved) in str(error)


@pytest.mark.slow
def test_real_reference_file_is_small(shared_data, tmp_path):
    from celltaxa.cells.reference_loading import load_reference

    load_reference(shared_data / "studies/pancreas/baron.h5ad").save(tmp_path / "baron")
    assert (tmp_path / "baron").stat().st_size < 15e6
    assert Reference.load(tmp_path / "baron").species == "human"
