"""Open a user's text file, compressed or not, in UTF-8, UTF-16 or Windows-1252."""

import io
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from celltaxa.errors import InputError
from celltaxa.io.read_errors import reject_web_page

_ENCODING_SAMPLE_BYTES = 1 << 24
_WEB_PAGE_SAMPLE_BYTES = 100
_NON_ASCII_BYTES = bytes(range(0x80, 0x100))
_BYTE_ORDER_MARK = "\ufeff"


def decode_bytes(content: bytes) -> tuple[str, str]:
    """Return the text and its encoding: the byte-order mark's, else UTF-8, else Windows-1252."""
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


class TextFile:
    """A file and its encoding, which is determined once, from the first 16 MiB.

    Decoding is strict: a later byte that is invalid in that encoding raises `UnicodeError`.
    """

    def __init__(self, source: Path | bytes) -> None:
        self._source = source
        with self.open_binary() as stream:
            sample = stream.read(_ENCODING_SAMPLE_BYTES)
            if stream.read(1):  # The sample must not end inside a character.
                sample = sample.rstrip(_NON_ASCII_BYTES)
        reject_web_page(sample[:_WEB_PAGE_SAMPLE_BYTES])
        text, self.encoding = decode_bytes(sample)
        if not text or text.isspace():
            raise InputError("the file is empty.")
        if "\0" in text or not self.encoding.startswith(("utf", "windows-1252")):
            raise InputError("not a text table. Save it as CSV or TSV in UTF-8, or as xlsx.")

    def open_binary(self) -> BinaryIO:
        """Return the decompressed bytes as a stream."""
        if isinstance(self._source, bytes):
            return io.BytesIO(self._source)
        return xopen(self._source, "rb", threads=0)

    def read_text(self) -> str:
        """Return the whole content, with its line ends unchanged."""
        with self.open_binary() as stream:
            return stream.read().decode(self.encoding).removeprefix(_BYTE_ORDER_MARK)

    def read_head(self, min_line_count: int, max_line_count: int, max_length: int) -> list[str]:
        """Return the first lines with their ends, up to about `max_length` characters in total."""
        lines: list[str] = []
        length = 0
        with io.TextIOWrapper(self.open_binary(), self.encoding, newline="") as stream:
            for line in stream:
                lines.append(line if lines else line.removeprefix(_BYTE_ORDER_MARK))
                length += len(line)
                if len(lines) >= (min_line_count if length > max_length else max_line_count):
                    break
        return lines
