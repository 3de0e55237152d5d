"""Write files atomically, and validate output paths before any work starts."""

import errno
import json
import logging
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

log = logging.getLogger(__name__)

_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DEVICE_DIRECTORIES = ("/dev", "/dev/fd", "/proc/self/fd")

Paths = Iterable[str | Path | None]


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, whose content replaces `path` if the block succeeds.

    A symbolic link is kept and its target is replaced. A pipe or a device is appended to.
    """
    path = Path(path)
    target, is_stream = _resolve_path(path), _is_stream(path)
    directory = Path(tempfile.gettempdir()) if is_stream else target.parent
    directory.mkdir(parents=True, exist_ok=True)
    # The suffix is kept because writers select the format by it.
    temporary_path = directory / f".partial-{uuid.uuid4().hex}{path.suffix}"
    try:
        yield temporary_path
        if is_stream:
            with temporary_path.open("rb") as source, path.open("ab") as stream:
                shutil.copyfileobj(source, stream)
        else:
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
    except OSError as error:
        if error.errno in _NO_SPACE_ERRNOS:
            raise OSError(f"Could not write {path}: {os.strerror(error.errno)}.") from error
        raise
    except KeyboardInterrupt:
        log.error("Interrupted, so %s was not written.", path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_table(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write `frame` without its index: tab-separated for .tsv and .txt, otherwise as CSV."""
    from xopen import xopen

    from celltaxa.io.csv_writer import format_table

    separator = "\t" if {".tsv", ".txt"} & set(Path(str(path).lower()).suffixes) else ","
    with write_atomically(path) as temporary_path, xopen(temporary_path, "wb", threads=0) as file:
        file.writelines(format_table(frame, separator))


def write_array(array: "NDArray", path: str | Path) -> None:
    import numpy as np

    with write_atomically(path) as temporary_path:
        np.save(temporary_path, array, allow_pickle=False)


def write_text(text: str, path: str | Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(content: object, path: str | Path) -> None:
    write_text(json.dumps(content, indent=2) + "\n", path)


def check_outputs(outputs: Paths, inputs: Paths) -> None:
    """Raise `InputError` if an output is an input, collides with another or is not writable.

    An input directory protects everything below it. Nothing is created or modified.
    """
    input_ids = {_get_file_id(Path(path)) for path in inputs if path and _is_reachable(path)}
    outputs_by_target: dict[Path, Path] = {}
    for output in map(Path, filter(None, outputs)):
        if _is_stream(output) and not output.is_file():
            continue
        target = _resolve_path(output)
        existing_paths = [path for path in (target, *target.parents) if os.path.lexists(path)]
        if input_ids.intersection(map(_get_file_id, filter(_is_reachable, existing_paths))):
            raise InputError(f"{output} is an input, and is never overwritten. Use another path.")
        for other_target, other_output in outputs_by_target.items():
            if target.is_relative_to(other_target) or other_target.is_relative_to(target):
                raise InputError(
                    f"The outputs {other_output} and {output} must be different files."
                )
        outputs_by_target[target] = output
        if not _is_stream(output) and (reason := _find_write_error(target, existing_paths[0])):
            raise InputError(f"Cannot write {output}: {reason}.")


def _is_reachable(path: str | Path) -> bool:
    """Like `Path.exists`, but False instead of an error for ENAMETOOLONG and EACCES."""
    return os.access(path, os.F_OK)


def _resolve_path(path: str | Path) -> Path:
    """Like `Path.resolve`, but without an error for a symbolic link loop."""
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    # /dev/stdout can resolve to a regular file that the shell has opened for appending.
    is_device = str(path.parent) in _DEVICE_DIRECTORIES
    return _is_reachable(path) and not path.is_dir() and (is_device or not path.is_file())


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _find_write_error(target: Path, nearest_existing: Path) -> str | None:
    """Return why `target` cannot be written, given itself or its nearest existing ancestor."""
    target_exists = nearest_existing == target
    if target_exists and target.is_dir():
        return "it is a directory"
    if target_exists and not os.access(target, os.W_OK):
        return "it is read-only, or a broken symbolic link"
    directory = target.parent if target_exists else nearest_existing
    if not directory.is_dir():
        return f"{directory} is not a directory"
    try:
        with tempfile.TemporaryFile(dir=directory, buffering=0) as probe_file:
            probe_file.write(b"0")
    except OSError as error:
        return f"{error.strerror} in {directory}"
    max_name_bytes = max(len(os.fsencode(part)) for part in target.parts)
    is_too_long = max_name_bytes > os.pathconf(directory, "PC_NAME_MAX")
    return "its name is too long" if is_too_long else None
