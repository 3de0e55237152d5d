"""Options that assign roles to the columns and worksheets of a marker file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from celltaxa.errors import InputError


@dataclass(frozen=True)
class MarkerOptions:
    """The `--marker-*` options, which are the mapping `marker_options` in Python and the config."""

    label_column: str | None = None
    gene_column: str | None = None
    score_column: str | None = None
    """A column that ranks each label's genes, highest first."""
    sign_column: str | None = None
    """A column whose words or numbers separate positive from negative markers."""
    sheet: str | None = None
    """The only worksheet of a workbook to read."""
    ignore_columns: tuple[str, ...] = ()

    @property
    def columns_by_role(self) -> dict[str, str]:
        """The column names that are set, keyed by `label`, `gene`, `score` and `sign`."""
        names = {
            "label": self.label_column,
            "gene": self.gene_column,
            "score": self.score_column,
            "sign": self.sign_column,
        }
        return {role: name for role, name in names.items() if name}

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, Any] | None) -> Self:
        """Build the options from a user's mapping. A value of None selects the default."""
        valid_keys = [field.name for field in fields(cls)]
        if mapping is None:
            return cls()
        if not isinstance(mapping, Mapping):
            raise InputError(f"marker_options={mapping!r} is not a mapping with keys {valid_keys}.")
        values: dict[str, Any] = {}
        for key, value in mapping.items():
            if key not in valid_keys:
                raise InputError(f"marker_options has the unknown key {key!r}. Use {valid_keys}.")
            if value is None:
                continue
            is_multiple = key == "ignore_columns"
            names = value if is_multiple and isinstance(value, list | tuple) else [value]
            # YAML parses a name such as 2024 as an integer.
            if not all(isinstance(name, str | int) for name in names):
                expected = "a list of names" if is_multiple else "one name"
                raise InputError(f"marker_options[{key!r}]={value!r} is not {expected}.")
            values[key] = tuple(map(str, names)) if is_multiple else str(value)
        return cls(**values)
