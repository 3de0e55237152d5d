"""Identify a tracing's format from its file name, in any letter case."""

import os
import re
from pathlib import PurePath
from typing import NamedTuple, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

EXTENSIONS = ("swc", "eswc", "asc")
"""The readable formats, in order of precedence. Vaa3D's .eswc is SWC with extra columns."""

_COMPRESSION = r"(\.gz|\.bz2|\.xz)?"
# NeuroMorpho.Org inserts .CNG, and some browsers append .txt to a download.
_TRACING_NAME = re.compile(
    rf"(?P<stem>.*?)(\.cng)?\.(?P<extension>{'|'.join(EXTENSIONS)})(\.txt)?{_COMPRESSION}",
    re.IGNORECASE | re.DOTALL,
)
# Neurolucida, HDF5, KNOSSOS, SNT, NEURON, GENESIS, NeuroML, Amira, Eutectic, Imaris, NeuronJ and
# the TREES toolbox.
_UNSUPPORTED_TRACING_NAME = re.compile(
    rf".*\.(dat|xml|nrx|h5|hdf5|nml|nmx|traces|hoc|p|neuroml|am|nts|ims|ndf|mtr|neu){_COMPRESSION}",
    re.IGNORECASE | re.DOTALL,
)
_ARCHIVE_NAME = re.compile(
    rf".*\.(zip|tar|tgz|7z|rar|zst){_COMPRESSION}", re.IGNORECASE | re.DOTALL
)


class TracingName(NamedTuple):
    stem: str
    extension: str
    """One of `EXTENSIONS`."""


def parse_tracing_name(path: PathLike) -> TracingName | None:
    """Return the stem and format of a readable tracing's file name, or None for any other."""
    match = _TRACING_NAME.fullmatch(PurePath(path).name)
    return TracingName(match["stem"], match["extension"].lower()) if match else None


def get_unsupported_reason(path: PathLike) -> str | None:
    """Return an error message if the name indicates tracings in a format that has no reader."""
    name = PurePath(path).name
    if _UNSUPPORTED_TRACING_NAME.fullmatch(name):
        return "unsupported format; if it is a tracing, export it as SWC or Neurolucida ASC"
    if _ARCHIVE_NAME.fullmatch(name):
        return "an archive; if it holds tracings, extract them"
    return None
