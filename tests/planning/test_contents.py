import os

import pytest
from planning import contents
from planning.contents import compute_digests, compute_mirror_digests, flag_if_touched
from planning.own_methods import find_named_files
from snakemake.io import is_flagged


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(contents, "_TIMESTAMP_RESOLUTION_SECONDS", 0)
    return tmp_path


def write_file(path, text, mtime=1000):
    """Write in place, and reset the mtime, as `cp -p` does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    old_ctime = path.stat().st_ctime_ns if path.exists() else None
    path.write_text(text)
    os.utime(path, (mtime, mtime))
    while path.stat().st_ctime_ns == old_ctime:  # Wait for the next timestamp.
        os.utime(path, (mtime, mtime))


def test_digest_detects_change_with_same_size_and_mtime(directory):
    write_file(directory / "a.csv", "one")
    initial_digests = compute_digests(["a.csv"])
    write_file(directory / "a.csv", "two")
    assert compute_digests(["a.csv"]) != initial_digests
    write_file(directory / "a.csv", "one", mtime=5)
    assert compute_digests(["a.csv"]) == initial_digests


def test_digest_is_cached_unless_file_is_recent(directory, monkeypatch):
    hashed_names = []
    monkeypatch.setattr(contents, "hash_file", lambda path: hashed_names.append(path.name) or "")
    write_file(directory / "old", "x")
    compute_digests(["old", "old"])
    monkeypatch.setattr(contents, "_TIMESTAMP_RESOLUTION_SECONDS", 100)
    write_file(directory / "fresh", "x")
    compute_digests(["fresh", "fresh"])
    assert hashed_names == ["old", "fresh", "fresh"]


def test_only_touched_file_without_producer_is_ancient(directory):
    def is_ancient(has_producer=False):
        return is_flagged(flag_if_touched("a", lambda path: has_producer), "ancient")

    write_file(directory / "a", "one")
    assert not is_ancient()
    write_file(directory / "a", "one", mtime=2000)
    assert is_ancient()
    assert not is_ancient(has_producer=True)
    write_file(directory / "a", "two", mtime=3000)
    assert not is_ancient()
    assert flag_if_touched("absent", lambda path: False) == "absent"


def test_directory_digest_covers_file_names_and_contents(directory):
    write_file(directory / "swc/a.swc", "one")
    digests = compute_digests(["swc"])
    write_file(directory / "swc/.DS_Store", "browsed")
    assert compute_digests(["swc"]) == digests
    write_file(directory / "swc/deep/b.swc", "two")
    digests += compute_digests(["swc"])
    write_file(directory / "swc/deep/b.swc", "owt")
    digests += compute_digests(["swc"])
    (directory / "swc/a.swc").rename("swc/c.swc")
    digests += compute_digests(["swc"])
    assert len(set(digests)) == 4


@pytest.mark.parametrize(
    "names",
    [
        ("{}_matrix.mtx.gz", "{}_barcodes.tsv.gz", "{}_features.tsv.gz"),
        ("matrix_{}.mtx", "barcodes_{}.tsv", "genes_{}.tsv"),
        ("{}.mtx", "{}.barcodes.txt", "{}.genes.txt"),
    ],
)
def test_matrix_market_digest_covers_only_its_own_index_files(directory, names):
    for name in names:
        write_file(directory / name.format("GSM1"), "x")
    matrix = [names[0].format("GSM1")]
    initial_digests = compute_digests(matrix)
    for name in names:
        write_file(directory / name.format("GSM12"), "y")
    assert compute_digests(matrix) == initial_digests
    write_file(directory / names[1].format("GSM1"), "y")
    assert compute_digests(matrix) != initial_digests


@pytest.mark.parametrize(
    "names",
    [
        ("cell_feature_matrix.h5", "cells.csv.gz", "transcripts.parquet", "cells.zarr.zip"),
        ("outs/cell_feature_matrix/matrix.mtx.gz", "outs/cells.parquet", "outs/transcripts.csv.gz"),
        ("a_exprMat_file.csv", "a_metadata_file.csv", "a_tx_file.csv", "CellComposite/F001.jpg"),
        ("cell_by_gene.csv", "cell_metadata.csv", "detected_transcripts.csv", "images/mosaic.tif"),
    ],
)
def test_spatial_directory_digest_covers_only_matrix_and_metadata(directory, monkeypatch, names):
    for name in names:
        write_file(directory / "run" / name, "x")
    hashed_paths = set()
    monkeypatch.setattr(contents, "hash_file", lambda path: hashed_paths.add(str(path)) or "")
    compute_digests(["run"])
    assert hashed_paths == {f"run/{name}" for name in names[:2]}


@pytest.mark.parametrize(("name", "pattern"), [("a.csv", "a.csv"), ("n.CNG.swc", "*.CNG.swc")])
def test_mirror_digest_changes_only_with_content(directory, name, pattern):
    assert compute_mirror_digests(None, [pattern]) == []
    write_file(directory / "mirror" / name, "one")
    initial_digests = compute_mirror_digests("mirror", [pattern])
    write_file(directory / "mirror/other.csv", "two")
    (directory / "mirror").rename("moved")
    for mirror in ("moved", None):
        assert compute_mirror_digests(mirror, [pattern]) == initial_digests
    write_file(directory / "moved" / name, "two")
    assert compute_mirror_digests("moved", [pattern]) != initial_digests


def test_named_files_excludes_redirect_targets(directory):
    for name in ("my script.R", "model.bin", "calls.log", "tool/main.py"):
        write_file(directory / name, "x")
    command = (
        f"Rscript 'my script.R' --model=model.bin {'x' * 300} >>calls.log; python -m tool.main"
    )
    assert find_named_files(command) == ["my script.R", "model.bin", "tool/main.py"]
