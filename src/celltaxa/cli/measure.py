"""`celltaxa measure`: L-Measure's 43 functions for SWC and Neurolucida ASC files."""

from pathlib import Path

import click

from celltaxa.cli import neuron_options, options
from celltaxa.errors import InputError


@click.command("measure")
@click.argument("paths", metavar="FILE_OR_DIRECTORY...", nargs=-1, required=True)
@options.out
@click.option(
    "--statistics",
    metavar="NAMES",
    help="Add columns for any of count,sum,min,max,mean,sd, or for all.",
)
@click.option(
    "--types",
    metavar="NAMES",
    help="Measure only these nodes: any of soma,axon,basal,apical,dendrite, or SWC type numbers.",
)
@neuron_options.scale
@click.option(
    "--principal-axes",
    is_flag=True,
    help="Measure Height, Width and Depth along each neuron's principal axes, not y, x and z.",
)
@options.threads
def command(
    paths: tuple[str, ...],
    out: Path,
    statistics: str | None,
    types: str | None,
    scale: float,
    principal_axes: bool,
    threads: int | None,
) -> None:
    """Compute L-Measure's 43 functions for tracings in SWC or Neurolucida ASC format.

    Directories are searched recursively. A broken file is reported with its line and cause, the
    rest are still measured and written, and the exit status is 1.
    """
    from celltaxa.io.atomic_write import check_outputs, write_table
    from celltaxa.neurons.io.discovery import find_tracings
    from celltaxa.neurons.morphometry.batch import measure

    listing = find_tracings(paths)
    check_outputs([out], listing.protected_files)
    table = measure(
        paths,
        statistics=statistics or (),
        types=types,
        scale=scale,
        principal_axes=principal_axes,
        threads=threads,
    )
    write_table(table, out)
    click.echo(f"Measured {len(table)} of {len(listing.files)} files into {out}.", err=True)
    if errors := table.attrs["broken"]:
        raise InputError(f"Broken files, named above, have no row: {len(errors)}.")
