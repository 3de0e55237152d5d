"""Placeholder substitution in an external method's command, with a mock `snakemake` object."""

import runpy
import shlex
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/evaluation/run_own_method.py"
PYTHON = shlex.quote(sys.executable)
CELLS, LABELS, PEERS = "cells\n", "labels\n", "peers\n"
DIRECTORY_NAMES = ["plain", "my scratch", "it's", 'a "b"', "$HOME `id` \\", "β*;&(x) {out}"]
COMMANDS = {
    "bare": "cat {cells} {labels} {peers} > {out}",
    "double_quotes": 'cat "{cells}" "{labels}" "{peers}" > "{out}"',
    "single_quotes": "cat '{cells}' '{labels}' '{peers}' > '{out}'",
    "inside_word": 'cat {cells} {labels} {peers} > {out}.tmp; dd "if={out}.tmp" of={out}',
    "command_substitution": 'echo "$(cat {cells} "{labels}" \'{peers}\')" > {out}',
    "nested_shell": "bash -c 'cat {cells} \"{labels}\" {peers} > {out}'",
    "nested_python": PYTHON + """ -Sc "print(end=open('{cells}').read())" > {out}; """
    "cat {labels} {peers} >> {out}",
    "here_document": "bash <<END\n# the method's input\ncat {cells} {labels} {peers} > {out}\nEND",
    "after_cd": "cd / && cat {cells} {labels} {peers} > {out}",
}


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    """A function that runs a command, with TMPDIR and `{peers}` in a directory of a given name."""

    def run_command(command, directory_name="plain"):
        directory = tmp_path / directory_name
        (directory / "labels").mkdir(parents=True)
        (directory / "cells.h5ad").write_text(CELLS)
        (directory / "labels/trial.csv").write_text(LABELS)
        (directory / "peer.py").write_text(PEERS)
        monkeypatch.setattr(tempfile, "tempdir", str(directory))
        snakemake = SimpleNamespace(
            input={"external_input": directory},
            output={"external_output": tmp_path / "output"},
            log=[tmp_path / "command.log"],
            wildcards={"data_type": "cells"},
            threads=3,
            params={
                "command": command,
                "has_conda": False,
                "peers": directory / "peer.py",
                "trial_patterns": ["*.csv"],
            },
        )
        runpy.run_path(str(SCRIPT), {"snakemake": snakemake})
        return {path.name: path.read_text() for path in (tmp_path / "output").iterdir()}

    return run_command


@pytest.mark.parametrize("directory_name", DIRECTORY_NAMES)
@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_placeholders_expand_in_every_quoting_context(run_script, command, directory_name):
    outputs = run_script(command, directory_name)
    assert outputs.get("trial.csv") == CELLS + LABELS + PEERS, outputs


def test_copies_are_stored_in_tmpdir_and_removed(run_script, tmp_path):
    outputs = run_script("(echo {cells}; realpath {cells}) > {out}", "my scratch")
    link_path, real_path = map(Path, outputs["trial.csv"].splitlines())
    assert real_path.is_relative_to((tmp_path / "my scratch").resolve())
    assert not real_path.parent.exists()
    assert not link_path.parents[1].exists()


def test_other_braces_are_not_substituted(run_script):
    outputs = run_script("cells=x; echo ${cells} {a,b} {other} {threads} > {out}")
    assert outputs["trial.csv"] == "x a b {other} 3\n"


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("echo no such package; exit 3", "the command exited with status 3. no such package"),
        ("echo done", "the command wrote no file to {out}. done"),
    ],
)
def test_failed_command_records_error_message(run_script, command, expected_message):
    assert run_script(command) == {"problem.txt": expected_message}
