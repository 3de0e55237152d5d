"""`celltaxa markers`: print the bundled lists of marker genes."""

import csv

import click

from celltaxa.cells.markers.bundled import BUNDLED_NAMES, find_bundled_path
from celltaxa.errors import InputError

_LINE_WIDTH = 100
_NAME_WIDTH = 10


@click.command()
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the bundled marker genes, or print the list NAME to edit.

    A model wrote the lists from textbook markers, for human and mouse.

    \b
      celltaxa annotate cells.h5ad --markers blood --out labels.csv
      celltaxa markers blood > mine.tsv
    """
    if name is not None:
        click.echo(_read_bundled_text(name), nl=False)
        return
    for bundled_name in BUNDLED_NAMES:
        rows = csv.DictReader(_read_bundled_text(bundled_name).splitlines(), delimiter="\t")
        labels = ", ".join(dict.fromkeys(row["label"] for row in rows))
        indent = bundled_name.ljust(_NAME_WIDTH)
        click.echo(click.wrap_text(labels, _LINE_WIDTH, indent, " " * _NAME_WIDTH))
    click.echo("\nThese are model-written. To edit one: celltaxa markers NAME > mine.tsv")


def _read_bundled_text(name: str) -> str:
    if (path := find_bundled_path(name)) is None:
        raise InputError(
            f"There is no bundled list {name!r}. Choose from {', '.join(BUNDLED_NAMES)}."
        )
    return path.read_text(encoding="utf-8")
