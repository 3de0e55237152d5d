"""Select one sample's cells from a merged object, by the `obs` column of sample names."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from celltaxa.array_types import Mask
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.columns import find_column, normalize_header
from celltaxa.labels.normalization import compute_label_key

log = logging.getLogger(__name__)

# The patterns match headers in lower case and without punctuation.
_SAMPLE_HEADER = re.compile("samples?(id|name|label)?|origident")
_GROUP_HEADER = re.compile(
    "sample|library|batch|donor|patient|subject|individual|specimen|animal|mouse|hto|hash"
)
# A cluster 1 or a cell type B must not be taken for the sample 1 or B.
_ANNOTATION_HEADER = re.compile(
    r"clust|leiden|louvain|res\d|type|label|annot|phase|^(active)?ident"
)
_ADVICE = (
    "Set `sample_column` in the dataset's config to the column of sample names, "
    "or to false if the whole file is this sample."
)


@dataclass(frozen=True)
class SampleSelector:
    """Identifies the cells of one row of a sample sheet."""

    name: str
    sibling_names: Collection[str] = ()
    """The other samples whose rows name the same file."""
    column: str | Literal[False] | None = None
    """The config key `sample_column`. None detects the column; False selects every cell."""

    def select_cells(self, obs: pd.DataFrame) -> Mask:
        """Return the mask of the sample's cells, which is all True unless the file is merged."""
        column = None if self.column is False else self._find_sample_column(obs)
        if column is None:
            return np.ones(len(obs), bool)
        mask = _match_name(obs[column], self.name)
        log.info("Selected %d of %d cells by %s=%r.", mask.sum(), len(mask), column, self.name)
        return mask

    def _find_sample_column(self, obs: pd.DataFrame) -> str | None:
        """Return the column that holds `name`, or None if the file is a single sample."""
        if self.column:
            column = find_column(obs.columns, self.column)
            candidates = [] if column is None else [column]
        else:
            candidates = [
                column
                for column in obs
                if _can_hold_sample_names(obs[column]) or self._has_all_names(obs[column])
            ]
        masks = {column: _match_name(obs[column], self.name) for column in candidates}
        if not (matches := [column for column in candidates if masks[column].any()]):
            self._check_single_sample(obs, candidates)
            return None
        if self.column:
            return matches[0]

        scores = {column: self._score_column(obs[column]) for column in matches}
        best_score = max(scores.values())
        best, *ties = (column for column in matches if scores[column] == best_score)
        if any(not np.array_equal(masks[best], masks[column]) for column in ties):
            raise InputError(
                f"the columns {format_examples([best, *ties], 6)} assign different cells to "
                f"the sample {self.name!r}. {_ADVICE}"
            )
        if not any(best_score) and not masks[best].all():
            raise InputError(
                f"{masks[best].sum():,} of {len(obs):,} cells have {best}={self.name!r}, "
                f"so the file may hold several samples. {_ADVICE}"
            )
        return best

    def _has_all_names(self, values: pd.Series) -> bool:
        """Return whether `values` are exactly the sheet's names for the file, and not numbers."""
        if not self.sibling_names or self.name.isdigit():
            return False
        return set(values.dropna().unique()) == {self.name, *self.sibling_names}

    def _score_column(self, values: pd.Series) -> tuple[bool, int, bool]:
        """Return the evidence that `values` are sample names, strongest first."""
        header = normalize_header(str(values.name))
        keys = set(map(compute_label_key, map(str, values.dropna().unique())))
        return (
            bool(_SAMPLE_HEADER.fullmatch(header)),
            len(keys.intersection(map(compute_label_key, self.sibling_names))),
            # A number matches a batch or donor of a single sample by coincidence.
            bool(_GROUP_HEADER.search(header)) and not self.name.isdigit(),
        )

    def _check_single_sample(self, obs: pd.DataFrame, candidates: list[str]) -> None:
        """Raise if a file that lacks `name` must be merged, and warn if it may be."""
        sample_columns = [
            column
            for column in candidates
            if self.column or _SAMPLE_HEADER.fullmatch(normalize_header(column))
        ]
        merged_columns = [column for column in sample_columns if obs[column].nunique() > 1]
        if merged_columns:
            names = format_examples(obs[merged_columns[0]].dropna().unique(), 6)
            cause = f"the sample {self.name!r} is not in the column {merged_columns[0]!r}: {names}."
        else:
            subject = (
                f"sample_column={self.column!r} does not hold" if self.column else "none holds"
            )
            cause = (
                f"of its columns ({format_examples(obs, 12) or 'none'}), {subject} {self.name!r}."
            )
        if self.sibling_names:
            siblings = format_examples(self.sibling_names)
            raise InputError(
                f"the sheet also names this file for {siblings}, but {cause} {_ADVICE}"
            )
        if merged_columns and self.column:
            raise InputError(f"{cause} {_ADVICE}")
        if merged_columns:
            log.warning("Taking the whole file as one sample, since %s", cause)


def _can_hold_sample_names(values: pd.Series) -> bool:
    header = normalize_header(str(values.name))
    if _SAMPLE_HEADER.fullmatch(header):
        return True
    is_numeric = pd.api.types.is_numeric_dtype(values)
    if _ANNOTATION_HEADER.search(header):
        return False
    return not is_numeric or bool(_GROUP_HEADER.search(header))


def _match_name(values: pd.Series, name: str) -> Mask:
    """Return `values == name`. Case and number format are ignored only if no value is equal."""
    codes, unique_values = pd.factorize(values)
    texts = [str(value) for value in unique_values]
    if name in texts:
        return codes == texts.index(name)
    key = compute_label_key(name)
    return np.isin(
        codes, [code for code, text in enumerate(texts) if compute_label_key(text) == key]
    )
