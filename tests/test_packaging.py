"""The lock file, the conda environment and the citation agree with pyproject.toml."""

import subprocess
import sys
import tomllib

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from workflow_runs import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def parse_requirements(lines):
    return {canonicalize_name(entry.name): entry.specifier for entry in map(Requirement, lines)}


def test_lock_file_satisfies_requirements():
    lines = (CHECKOUT / "requirements.lock").read_text().splitlines()
    locked = parse_requirements(line for line in lines if not line.startswith("#"))
    extras = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    for name, specifier in parse_requirements(PROJECT["dependencies"] + extras).items():
        (pin,) = locked[name]
        assert pin.version in specifier, name


def test_conda_environment_matches_dependencies():
    text = (CHECKOUT / "envs/celltaxa.yaml").read_text()
    *conda, pip = yaml.safe_load(text)["dependencies"]
    pypi_names = {"matplotlib-base": "matplotlib", "python-isal": "isal", "pytorch": "torch"}
    actual = parse_requirements(
        [line for line in conda if not line.startswith(("python ", "pip"))] + pip["pip"]
    )
    expected = parse_requirements(
        line for line in PROJECT["dependencies"] if not line.startswith("snakemake")
    )
    assert {pypi_names.get(name, name): specifier for name, specifier in actual.items()} == expected
    assert f"celltaxa {PROJECT['version']}." in text
    assert yaml.safe_load((CHECKOUT / "CITATION.cff").read_text())["version"] == PROJECT["version"]


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "celltaxa", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "annotate" in process.stdout
    assert "numpy" not in process.stderr
