"""Options that the commands for neurons share."""

import click


def _split_names(_context: click.Context, _option: click.Parameter, text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


ignore = click.option(
    "--ignore",
    metavar="COLUMNS",
    default="",
    callback=_split_names,
    help="Comma-separated columns of a table that are not features.",
)

keep = click.option(
    "--keep",
    metavar="COLUMNS",
    default="",
    callback=_split_names,
    help="Comma-separated numeric columns to use as features, though they would be excluded.",
)

scale = click.option(
    "--scale",
    type=float,
    default=1.0,
    help="Micrometres per unit of the tracings: 0.001 for nanometres.",
)
