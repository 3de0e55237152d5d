"""Serialised R objects, parsed by rdata and converted on access."""

import io
import struct
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR
from scipy import sparse

from celltaxa.cells.io.data_frames import make_categorical
from celltaxa.errors import InputError

_INT32, _INT32_PAIR = struct.Struct(">i"), struct.Struct(">ii")
_BUFFER_SIZE = 2**20
_CHUNK_LENGTH = 2**18
_MIN_FLOAT32_LENGTH = 2**23  # A longer vector is expression data, not a metadata column.
_TYPE_MASK = 0xFF
_LATIN1_FLAG = int(CharFlags.LATIN1) << 12
_NULL_SLOT = "\x01NULL\x01"  # The symbol that R stores in an S4 slot for NULL.


class _StreamParser(ParserXDR):
    """Parses from a stream, stores long vectors as float32, and reads string vectors in one loop.

    rdata's public `parse_data` holds two copies of the decompressed file, keeps all values as
    float64 and builds two objects per string. This class overrides private methods instead, so the
    package has an upper bound on rdata's version.
    """

    def __init__(self, file: Any) -> None:
        super().__init__(
            memoryview(b""), expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP
        )
        self.file: Any = io.BufferedReader(file, _BUFFER_SIZE)
        self._lookahead: list[int] = []

    def parse_int(self) -> int:
        if self._lookahead:
            return self._lookahead.pop()
        return _INT32.unpack(self.file.read(_INT32.size))[0]

    def _parse_array_values(self, dtype: Any, length: int) -> np.ndarray:
        if length < _MIN_FLOAT32_LENGTH:
            return super()._parse_array_values(dtype, length)
        values = np.empty(length, np.float32 if dtype == np.float64 else dtype)
        for chunk in np.array_split(values, 1 + length // _CHUNK_LENGTH):
            chunk[:] = super()._parse_array_values(dtype, len(chunk))
        return values

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        if info_int is None:
            flags = self.parse_int()
            if flags & _TYPE_MASK in (RObjectType.STR.value, RObjectType.RAW.value):
                info, length = parse_r_object_info(flags), self.parse_int()
                is_raw = info.type is RObjectType.RAW
                value = self.file.read(length) if is_raw else self._parse_strings(length)
                attributes = (
                    self.parse_R_object(reference_list, bytecode_rep_list)
                    if info.attributes
                    else None
                )
                return RObject(info, value, attributes, None, None)
            self._lookahead.append(flags)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)

    def _parse_strings(self, length: int) -> np.ndarray:
        read_bytes, strings = self.file.read, np.empty(length, object)
        for index in range(length):
            flags, size = _INT32_PAIR.unpack(read_bytes(_INT32_PAIR.size))
            if size >= 0:  # NA has the size -1.
                encoding = "cp1252" if flags & _LATIN1_FLAG else "utf-8"
                strings[index] = read_bytes(size).decode(encoding, "replace")
        return strings


def parse_r_objects(file: BinaryIO) -> dict[str, "RValue"]:
    """Return the objects of a decompressed .rda file by name, or that of an .rds file under ""."""
    format_code = file.read(2)
    is_rda = format_code == b"RD"
    if is_rda:
        format_code = file.read(5)[-2:]
    try:
        if format_code == b"X\n":
            root = _StreamParser(file).parse_all().object
        else:
            root = parse_data(format_code + file.read(), extension=".rds").object
    except (NotImplementedError, KeyError, RecursionError) as error:
        raise InputError(
            f"holds an object that cannot be read without R ({error}). "
            "Save only the counts and metadata, as with DietSeurat."
        ) from error
    except (struct.error, AssertionError, IndexError) as error:
        raise InputError("truncated or damaged.") from error
    return _convert_pairlist(root) if is_rda else {"": RValue(root)}


class RValue:
    def __init__(self, parsed: RObject) -> None:
        self._parsed = parsed.referenced_object or parsed
        self._type = self._parsed.info.type

    @cached_property
    def slots(self) -> dict[str, "RValue"]:
        """The attributes, which for an S4 object are its slots."""
        return _convert_pairlist(self._parsed.attributes)

    @cached_property
    def items(self) -> dict[str, "RValue"]:
        """The elements of a list, a Bioconductor List or an environment, by name or position."""
        if self._type is RObjectType.ENV:
            pairlists = [self._parsed.value.frame, *(self._parsed.value.hash_table.value or [])]
            return {
                name: value
                for pairlist in pairlists
                for name, value in _convert_pairlist(pairlist).items()
            }
        if container := self.slots.get("listData") or self.slots.get(".xData"):
            return container.items
        if self._type is not RObjectType.VEC:
            return {}
        values = self._parsed.value
        names = self.slots["names"].to_vector() if "names" in self.slots else [""] * len(values)
        return {names[index] or str(index + 1): RValue(value) for index, value in enumerate(values)}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.get_strings("Dim") or self.get_strings("dim")))

    def get_slot(self, *path: str) -> "RValue | None":
        """Return the nested slot at `path`, or None if it is absent."""
        slot = self.slots.get(path[0])
        return slot.get_slot(*path[1:]) if slot and path[1:] else slot

    def get_strings(self, *path: str) -> list[str]:
        """Return the vector in the slot at `path`, or this vector, as strings."""
        slot = self.get_slot(*path) if path else self
        values = slot.to_vector() if slot else None
        return [] if values is None else list(map(str, values))

    def get_dimnames(self) -> tuple[list[str], list[str]]:
        dimnames = self.get_slot("Dimnames") or self.get_slot("dimnames")
        if dimnames is None:
            return [], []
        row_names, column_names = (RValue(axis).get_strings() for axis in dimnames._parsed.value)
        return row_names, column_names

    def is_matrix(self) -> bool:
        if "Dim" in self.slots:
            return "x" in self.slots
        return self._type in (RObjectType.REAL, RObjectType.INT) and len(self.shape) == 2

    def to_vector(self) -> Any:
        """Return an array or Categorical with pandas' missing values; None for other types."""
        values = self._parsed.value
        if self._type is RObjectType.STR and not isinstance(values, np.ndarray):
            return np.array(list(map(_decode_string, values)), object)
        if not isinstance(values, np.ndarray):
            return None
        if "levels" in self.slots and self._type is not RObjectType.STR:
            return make_categorical(np.ma.filled(values, 0) - 1, self.slots["levels"].to_vector())
        if np.ma.is_masked(values):
            return np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values)

    def to_frame(self) -> pd.DataFrame:
        """Convert a data.frame or DataFrame, without its list and matrix columns."""
        columns = {
            name: item.to_vector() for name, item in self.items.items() if "dim" not in item.slots
        }
        frame = pd.DataFrame(
            {name: values for name, values in columns.items() if values is not None}
        )
        row_names = self.get_slot("rownames") or self.get_slot("row.names")
        # R stores automatic row names as two integers: NA and the row count.
        if row_names and (row_names.to_vector().dtype == object or len(row_names.to_vector()) > 2):
            index = pd.Index(row_names.get_strings(), dtype=object)
            return frame.reindex(range(len(index))).set_axis(index)
        return frame

    def to_matrix(self) -> Any:
        """Return rows x columns: dense, or sparse in the stored format."""
        if "x" not in self.slots:
            return self.to_vector().reshape(self.shape, order="F")
        data, row_indices, column_indices, indptr = (
            self.slots[key].to_vector() if key in self.slots else None for key in "xijp"
        )
        if indptr is not None and column_indices is None:
            return sparse.csc_array((data, row_indices, indptr), shape=self.shape)
        if indptr is not None:
            return sparse.csr_array((data, column_indices, indptr), shape=self.shape)
        if row_indices is not None:
            return sparse.coo_array((data, (row_indices, column_indices)), self.shape)
        return np.asarray(data).reshape(self.shape, order="F")


def _decode_string(character: RObject) -> str | None:
    return None if character.value is None else character.value.decode(errors="replace")


def _convert_pairlist(node: RObject | None) -> dict[str, RValue]:
    """Return the tagged values of a pairlist, without NULL slots."""
    values = {}
    while node is not None and node.info.type is RObjectType.LIST:
        value, next_node = node.value
        target = value.referenced_object or value
        is_null = target.info.type is RObjectType.SYM and _decode_string(target.value) == _NULL_SLOT
        if node.tag is not None and not is_null:
            tag = node.tag.referenced_object or node.tag
            values[str(_decode_string(tag.value))] = RValue(value)
        node = next_node
    return values
