"""The base class of fitted references, and their file format.

The file is a zip archive of `header.json` and NumPy arrays, so loading it executes no code.
"""

import json
import zipfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_atomically
from celltaxa.io.read_errors import add_path_to_errors

FORMAT = "celltaxa reference"
FORMAT_VERSION = 1
_HEADER_MEMBER = "header.json"
_MAX_UNCOMPRESSED_BYTES = 2**32
_ZIP_LOCAL_HEADER_BYTES = 30  # The fixed fields that precede a member's name.

Metadata = dict[str, Any]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class FittedReference(ABC):
    """A reference that was fitted on labelled cells or neurons, and can label other samples."""

    KIND: ClassVar[str]
    """The kind of item that it labels: "cells" or "neurons"."""

    source: str
    """The name of the training data."""
    recall: pd.DataFrame
    """One row per class: `label`, `labelled`, and the cross-validated `recall`, among others."""

    @property
    def classes(self) -> list[str]:
        return self.recall["label"].tolist()

    @abstractmethod
    def _serialize_state(self) -> tuple[Metadata, Arrays]:
        """Return the subclass's state as JSON-serializable metadata and numeric arrays."""

    @classmethod
    @abstractmethod
    def _restore_state(
        cls, source: str, recall: pd.DataFrame, metadata: Metadata, arrays: Arrays
    ) -> Self:
        """Rebuild a reference from its state. Raise `ValueError` if the state is inconsistent."""

    def save(self, path: str | Path) -> None:
        """Write one file, which `load` and `--reference` read."""
        metadata, arrays = self._serialize_state()
        header = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": f"celltaxa {version('celltaxa')}",
            "kind": self.KIND,
            "source": self.source,
            "classes": json.loads(self.recall.to_json(orient="records")),
            **metadata,
        }
        with (
            write_atomically(path) as temporary_path,
            zipfile.ZipFile(temporary_path, "w") as archive,
        ):
            header_json = json.dumps(header, indent=1, ensure_ascii=False)
            archive.writestr(_build_zip_info(_HEADER_MEMBER), header_json)
            for name, array in arrays.items():
                with archive.open(_build_zip_info(f"{name}.npy"), "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file that `save` or `--save-reference` wrote."""
        with add_path_to_errors(path), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                raise InputError(
                    "its uncompressed size is over 4 GiB, so it is not a saved reference."
                )
            try:
                header = json.loads(archive.read(_HEADER_MEMBER))
                cls._validate_header(header)
                arrays = {
                    name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False)
                    for name in archive.namelist()
                    if name.endswith(".npy")
                }
                recall = pd.DataFrame(header["classes"])
                return cls._restore_state(header["source"], recall, header, arrays)
            except InputError:
                raise
            except (KeyError, TypeError, ValueError, NotImplementedError) as error:
                raise InputError(f"damaged, or not a saved reference ({error}).") from error

    @classmethod
    def _validate_header(cls, header: Metadata) -> None:
        if header["format"] != FORMAT:
            raise InputError("not a saved reference.")
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"saved by a newer version, {header.get('written_by', 'of celltaxa')}, in format "
                f"{header['format_version']}. This one reads up to {FORMAT_VERSION}: upgrade it."
            )
        if header["kind"] != cls.KIND:
            raise InputError(f"a reference of {header['kind']}, which cannot label {cls.KIND}.")


def is_saved_reference(path: str | Path) -> bool:
    """Return whether `path` has the signature of a saved reference, even if it is truncated."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        signature = file.read(_ZIP_LOCAL_HEADER_BYTES + len(_HEADER_MEMBER))
    return signature.startswith(b"PK") and signature.endswith(_HEADER_MEMBER.encode())


def _build_zip_info(name: str) -> zipfile.ZipInfo:
    """Return a member's info with the default date, so that the file's bytes are reproducible."""
    info = zipfile.ZipInfo(name)
    info.compress_type = zipfile.ZIP_DEFLATED
    return info
