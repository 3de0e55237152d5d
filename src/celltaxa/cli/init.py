"""`celltaxa init`: create a project from the template."""

import shlex
from pathlib import Path

import click

from celltaxa.cli.bundled import WORKFLOW_DIRECTORY
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_table, write_text

_SAMPLE_COUNT = 4


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(directory: Path) -> None:
    """Start a project in DIR: a commented config and a sample sheet.

    They run as they are, on a small simulated study that is written beside them.
    """
    from celltaxa.cells.simulation import write_study

    config_path = directory / "config" / "config.yaml"
    sheet_path = directory / "config" / "samples.tsv"
    data_directory = directory / "simulated"
    for path in (config_path, sheet_path, data_directory):
        if path.exists():
            raise InputError(f"{path} exists, and is left as it is. Choose another directory.")
    sheet = write_study(data_directory, _SAMPLE_COUNT)
    write_table(sheet.assign(path=[path.relative_to(directory) for path in sheet.path]), sheet_path)
    write_text(
        (WORKFLOW_DIRECTORY / "config" / "template.yaml").read_text(encoding="utf-8"), config_path
    )
    click.echo(f"Try it on the simulated samples: cd {shlex.quote(str(directory))} && celltaxa run")
    click.echo(f"Then name your own files in {sheet_path} and {config_path}.")
