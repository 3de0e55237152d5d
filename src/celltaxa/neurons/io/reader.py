"""Read one tracing file, in any supported format and compression."""

import os
from pathlib import Path

import numpy as np
from xopen import xopen

from celltaxa.errors import InputError
from celltaxa.io.read_errors import add_path_to_errors, reject_web_page
from celltaxa.io.text_files import decode_bytes
from celltaxa.neurons.io.formats import PathLike, get_unsupported_reason, parse_tracing_name
from celltaxa.neurons.io.morphology import Morphology
from celltaxa.neurons.io.neurolucida import parse_neurolucida
from celltaxa.neurons.io.swc import parse_swc

MAX_BYTES = 2**30
_CHUNK_BYTES = 2**20
_HEADER_BYTES = 200


def read_tracing(path: PathLike, scale: float = 1.0) -> Morphology:
    """Read a tracing, and multiply its positions and radii by `scale`.

    A file is parsed as SWC unless its extension is .asc. An invalid file raises `InputError` with
    its path, line number and cause.
    """
    name = parse_tracing_name(path)
    parse_content = parse_neurolucida if name and name.extension == "asc" else parse_swc
    with add_path_to_errors(os.fspath(path)):
        try:
            morphology = parse_content(_read_content(path))
        except InputError as error:
            if reason := get_unsupported_reason(path):
                raise InputError(reason) from error
            raise
    radii = morphology.radii * scale
    radii[radii < 0] = np.nan
    return morphology._replace(positions=morphology.positions * scale, radii=radii)


def _read_content(path: PathLike) -> bytearray:
    """Return the decompressed content as UTF-8, with a final line feed."""
    content = bytearray()
    byte_count = Path(path).stat().st_size
    with xopen(path, "rb", threads=0) as file:
        # The decompressed size is not known in advance.
        while byte_count <= MAX_BYTES and (chunk := file.read(_CHUNK_BYTES)):
            content += chunk
            byte_count = len(content)
    if byte_count > MAX_BYTES:
        raise InputError("over the limit of 1 GB; resample the tracing")
    if not content.isascii():  # Comments can be in any encoding; the data is ASCII.
        text, _ = decode_bytes(bytes(content))
        content = bytearray(text, "utf-8")
    content += b"\n"
    reject_web_page(bytes(content[:_HEADER_BYTES]).partition(b"#")[0])
    return content
