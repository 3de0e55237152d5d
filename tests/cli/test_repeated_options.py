"""A second value of a path or name option is rejected by every subcommand."""

import click
import pytest
from click.testing import CliRunner

from celltaxa.cli.main import SUBCOMMANDS, main


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_repeated_text_option_is_rejected(subcommand):
    for option in main.get_command(None, subcommand).params:
        if not isinstance(option, click.Option) or option.multiple or option.is_flag:
            continue
        if option.type.name.startswith(("integer", "float")):
            continue
        arguments = [subcommand, option.opts[0], "a", f"{option.opts[-1]}=b"]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 2
        assert f"{option.opts[-1]} is given 2 times" in result.stderr


@pytest.mark.parametrize(
    "options",
    [
        "--marker-ignore-column a --marker-ignore-column b",
        "--threads 1 --threads 2",
        "--labels --labels",
    ],
)
def test_valid_repetition_reaches_subcommand(options):
    result = CliRunner().invoke(main, ["annotate", *options.split()])
    assert "Missing argument 'MATRIX...'" in result.stderr


def test_unknown_option_is_reported_by_subcommand():
    assert "No such option" in CliRunner().invoke(main, ["annotate", "--absent"]).stderr
