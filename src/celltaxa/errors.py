"""The exception for invalid user input, and formatting for its messages."""

from collections.abc import Iterable
from itertools import islice

_MAX_EXAMPLE_LENGTH = 80


class InputError(ValueError):
    """A file, URL or setting is invalid. The message states the cause and the fix."""


def format_examples(values: Iterable[object], limit: int = 3) -> str:
    """Return the first `limit` values, quoted and comma-separated, with "..." if there are more."""
    quoted = [repr(str(value)[:_MAX_EXAMPLE_LENGTH]) for value in islice(values, limit + 1)]
    return ", ".join(quoted[:limit]) + (", ..." if len(quoted) > limit else "")
