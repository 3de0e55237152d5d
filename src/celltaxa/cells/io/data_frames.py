"""Data frames in HDF5 and zarr groups, in the encodings of anndata, SeuratDisk and loom."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd


def is_group(element: Any) -> bool:
    return hasattr(element, "keys")


def read_frame(group: Any, index_keys: tuple[str, ...] = ("_index",)) -> pd.DataFrame:
    """Read a group of columns. The index is in its `_index` attribute, or else in `index_keys`."""
    column_order = group.attrs.get("column-order", group.attrs.get("colnames"))
    if column_order is None:
        column_order = [key for key in group if key != "__categories"]
    declared_keys = decode_strings(group.attrs.get("_index", []))
    index_key = next((key for key in (*declared_keys, *index_keys) if key in group), None)
    keys = [key for key in decode_strings(column_order) if key in group and key != "_index"]
    frame = pd.DataFrame(dict(item for key in keys for item in _read_columns(group, key)))
    if index_key is None:
        return frame.set_axis(frame.index.astype(str))
    index_name = None if index_key == "_index" else index_key
    index = pd.Index(_read_column(group, index_key), name=index_name)
    index = index if index.dtype == object else index.astype(str).astype(object)
    return frame.set_axis(index) if frame.shape[1] else pd.DataFrame(index=index)


def decode_strings(values: Any) -> list[str]:
    items = np.ravel(values).tolist()
    if items and isinstance(items[0], bytes):
        return b"\0".join(items).decode(errors="replace").split("\0")
    return list(map(str, items))


def make_categorical(codes: np.ndarray, levels: Any, ordered: bool = False) -> pd.Categorical:
    """`codes` index `levels`; one out of range is missing. R allows repeated and NA levels."""
    level_codes, categories = pd.factorize(levels)
    codes = np.where((codes >= 0) & (codes < len(level_codes)), codes, -1)
    return pd.Categorical.from_codes(np.append(level_codes, -1)[codes], categories, ordered)


def _read_columns(group: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Yield (name, column). A compound dataset, as pySCENIC writes, has a column for each field."""
    column = _read_column(group, key)
    if isinstance(column, np.ndarray) and column.dtype.names:
        for field in column.dtype.names:
            if column[field].ndim == 1 and not column[field].dtype.names:
                yield f"{key}.{field}", _read_array(column[field])
    elif column is not None:
        yield key, column


def _read_column(group: Any, key: str) -> Any:
    """Return a one-dimensional array, or None for any other element."""
    element = group[key]
    if not is_group(element):
        if len(element.shape) != 1:
            return None
        # The encoding of anndata 0.7. SeuratDisk omits its reference to the categories.
        if f"__categories/{key}" in group:
            return make_categorical(element[:], _read_array(group[f"__categories/{key}"]))
        return _read_array(element)
    if "codes" in element:
        ordered = bool(element.attrs.get("ordered", False))
        return make_categorical(element["codes"][:], _read_column(element, "categories"), ordered)
    if "levels" in element:
        return make_categorical(element["values"][:] - 1, _read_array(element["levels"]))
    if "mask" in element:
        column = pd.array(_read_array(element["values"]))
        column[element["mask"][:].astype(bool)] = pd.NA
        return column
    return None


def _read_array(element: Any) -> np.ndarray:
    values = element[:]
    return np.array(decode_strings(values), object) if values.dtype.kind in "OSUT" else values
