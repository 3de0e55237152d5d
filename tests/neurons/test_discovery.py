from pathlib import Path

import pytest
from click.testing import CliRunner
from neuron_samples import SMALL_SWC

import celltaxa
from celltaxa.cli.main import main
from celltaxa.errors import InputError
from celltaxa.neurons.io.discovery import find_tracings


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(SMALL_SWC)


def get_names(files):
    return [Path(file).name for file in files]


def test_find_tracings_searches_recursively(tmp_path):
    names = ["b.swc", "d.ASC", "e.asc.BZ2", "f.swc.txt", "é f/A.SWC", "é f/b.eswc.xz"]
    create_files(tmp_path, *names, "._b.swc", "labels.csv")
    listing = find_tracings([tmp_path, "explicit.txt"])
    assert get_names(listing.files) == [*get_names(names), "explicit.txt"]
    assert (listing.skipped, get_names(listing.other_files)) == ({}, ["labels.csv"])


def test_find_tracings_selects_one_file_per_stem(tmp_path):
    create_files(tmp_path, "a.asc", "a.swc.gz", "a.swc", "b.ASC", "b.CNG.swc", "other/a.asc")
    listing = find_tracings(tmp_path)
    assert get_names(listing.files) == ["a.swc", "b.CNG.swc", "a.asc"]
    assert get_names(listing.skipped) == ["a.asc", "a.swc.gz", "b.ASC"]


def test_find_tracings_keeps_explicit_duplicates(tmp_path):
    create_files(tmp_path, "a.asc", "a.swc")
    listing = find_tracings([tmp_path, tmp_path / "a.asc"])
    assert (get_names(listing.files), listing.skipped) == (["a.swc", "a.asc"], {})


def test_find_tracings_rejects_directory_without_readable_tracings(tmp_path):
    create_files(tmp_path, "a.DAT")
    with pytest.raises(InputError, match=r"no \.swc.*a\.DAT.*export it as SWC"):
        find_tracings(tmp_path)


@pytest.mark.parametrize(
    "name", ["a.asc", "b.DAT", "b.xml.gz", "b.h5", "b.nml", "b.traces", "b.hoc", "b.zip", "b.other"]
)
def test_measure_command_names_unread_file_once(tmp_path, name):
    create_files(tmp_path, "cells/a.swc", f"cells/{name}")
    arguments = ["measure", str(tmp_path / "cells"), "--out", str(tmp_path / "out.csv")]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, result.output.count(name)) == (0, 1)


def test_measure_command_does_not_overwrite_skipped_duplicate(tmp_path):
    create_files(tmp_path, "a.swc", "a.asc")
    result = CliRunner().invoke(main, ["measure", str(tmp_path), "--out", str(tmp_path / "a.asc")])
    assert (result.exit_code, (tmp_path / "a.asc").read_text()) == (1, SMALL_SWC)


def test_measure_rejects_explicit_unsupported_format(tmp_path):
    (tmp_path / "a.xml").write_text('<?xml version="1.0"?>\n<mbf></mbf>\n')
    with pytest.raises(InputError, match=r"a\.xml: unsupported format"):
        celltaxa.measure(tmp_path / "a.xml")
