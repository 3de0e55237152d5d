"""The `celltaxa` command."""

import atexit
import gc
import logging
from collections import Counter
from importlib import import_module
from typing import Any

import click

from celltaxa.errors import InputError

SUBCOMMANDS = ("annotate", "markers", "classify", "measure", "select", "run", "init")
_GC_ALLOCATION_THRESHOLD = 200_000


class LazyGroup(click.Group):
    """Imports a subcommand on demand, and reports input errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            return None
        return import_module(f"celltaxa.cli.{cmd_name}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            # A resilient parser leaves other usage errors to the subcommand's own parser.
            context = click.Context(command, ctx, name, resilient_parsing=True)
            _reject_repeated_options(context, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(f"Not enough memory for this input. {error}") from error


def _reject_repeated_options(context: click.Context, arguments: list[str]) -> None:
    """Reject a second value of a path or name option, since Click would discard the first.

    A numeric option names no input, so a later value overrides an earlier one as usual.
    """
    _, _, occurrences = context.command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(occurrences).items():
        if count == 1 or not isinstance(option, click.Option):
            continue
        is_numeric = isinstance(option.type, click.types.IntParamType | click.types.FloatParamType)
        if not (option.multiple or option.is_flag or is_numeric):
            raise click.UsageError(
                f"{' / '.join(option.opts)} is given {count} times, but takes one value. "
                "Give it once.",
                context,
            )


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="celltaxa")
def main() -> None:
    """Annotate cell types from single-cell RNA-seq data or from neuron morphology."""
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("celltaxa").setLevel(logging.INFO)
    # Importing pandas and Numba allocates many long-lived objects. Garbage collection over them,
    # during import and at exit, takes 0.2 s and frees nothing.
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
