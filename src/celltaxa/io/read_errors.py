"""Convert low-level read errors to `InputError`, with the file's path."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isal import isal_zlib

from celltaxa.errors import InputError

_IO_ERRORS: tuple[Any, ...] = (EOFError, OSError, zlib.error, isal_zlib.error, zipfile.BadZipFile)
_WEB_PAGE = re.compile(rb"\W*<(?:!doctype|html|head|\?xml)", re.IGNORECASE)


def reject_web_page(head: bytes) -> None:
    """Raise `InputError` if `head`, a file's first bytes, is the start of HTML or XML."""
    if _WEB_PAGE.match(head):
        raise InputError("this is a web page, not data. Download the file itself.")


@contextmanager
def add_path_to_errors(path: str | Path) -> Iterator[None]:
    """Re-raise the block's read errors as `InputError`, prefixed with `path`."""
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: invalid text encoding ({error}). Save it as UTF-8.") from error
    except _IO_ERRORS as error:
        reason = getattr(error, "strerror", None) or f"truncated or damaged ({error})"
        raise InputError(f"{path}: {reason}.") from error
