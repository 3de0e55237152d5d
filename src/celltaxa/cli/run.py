"""`celltaxa run`: run the Snakemake workflow in the working directory."""

import os
import sys
from pathlib import Path

import click

from celltaxa.cli.bundled import WORKFLOW_DIRECTORY


class DoubleDashCommand(click.Command):
    """Click drops the first `--`, which Snakemake needs between a list of values and a target."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            args.insert(args.index("--"), "--")
        return super().parse_args(ctx, args)


@click.command(cls=DoubleDashCommand, context_settings={"ignore_unknown_options": True})
@click.option("--example", is_flag=True, help="Run the example, which needs no network.")
@click.option(
    "--profile",
    "profiles",
    metavar="NAME",
    multiple=True,
    default=["local"],
    envvar="SNAKEMAKE_PROFILE",
    help="local (the default), gpu, slurm, slurm-gpu, or a Snakemake profile of your own.",
)
@click.option(
    "--verbose",
    count=True,
    help="Print the full log in place of the progress bar. Twice adds Snakemake's debug output.",
)
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[SNAKEMAKE OPTIONS]")
def command(
    example: bool, profiles: tuple[str, ...], verbose: int, options: tuple[str, ...]
) -> None:
    """Run the workflow here, with config/config.yaml if there is one.

    Without a config, it reproduces both papers. Results go to results/.
    """
    arguments = list(options)
    snakemake_command = [sys.executable, "-m", "snakemake"]
    snakemake_command += ["--verbose"] * (verbose - 1) if verbose else ["--logger", "celltaxa"]
    if example:
        config_path = str(WORKFLOW_DIRECTORY / "config" / "example.yaml")
        # Snakemake keeps only the last --configfile, so the example's is prepended to its values.
        if flags := {"--configfile", "--configfiles"} & set(arguments):
            arguments.insert(arguments.index(flags.pop()) + 1, config_path)
        else:
            snakemake_command += ["--configfile", config_path]
    for profile in profiles:
        bundled_path = WORKFLOW_DIRECTORY / "profiles" / profile
        is_bundled = bundled_path.is_dir() and not Path(profile).exists()
        snakemake_command += ["--profile", str(bundled_path) if is_bundled else profile]
    snakemake_command += ["--snakefile", str(WORKFLOW_DIRECTORY / "Snakefile"), *arguments]
    os.execv(sys.executable, snakemake_command)
