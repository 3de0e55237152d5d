"""Anonymise a dataset for an external method, and map its predictions back."""

import csv
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices, Labels
from celltaxa.errors import InputError, format_examples
from celltaxa.io.job_failures import raise_recorded_error
from celltaxa.io.table import Table
from celltaxa.labels.unlabelled import UNKNOWN

log = logging.getLogger(__name__)

_PERMUTATION_SEED = 1729


class Anonymizer:
    """A fixed permutation of the rows, with generated identifiers.

    Original identifiers can contain the label, and files are often sorted by class.
    """

    def __init__(self, id_column: str, row_count: int) -> None:
        """`id_column` is `cell` or `neuron`, and is also the prefix of the identifiers."""
        self._id_column = id_column
        self.permutation = np.random.default_rng(_PERMUTATION_SEED).permutation(row_count)
        """The original index of each anonymised row."""
        self.ids = pd.Index([f"{id_column}{index}" for index in range(row_count)], dtype=object)
        self._inverse_permutation = np.argsort(self.permutation)

    def write_train_labels(
        self, train_indices: Indices, labels: Labels, directory: str | Path, trial_name: str
    ) -> None:
        """Write `labels[train_indices]` verbatim: a program reads them, so none is escaped."""
        indices = np.sort(self._inverse_permutation[train_indices])
        path = Path(directory, "labels", f"{trial_name}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([self._id_column, "label"])
            writer.writerows(zip(self.ids[indices], labels[self.permutation[indices]], strict=True))

    def read_predictions(
        self,
        test_indices: Indices,
        class_names: Sequence[str],
        directory: str | Path,
        trial_name: str,
    ) -> Labels:
        """Return the labels predicted for `test_indices`: `unknown` if missing or not a class."""
        raise_recorded_error(directory)
        table = (
            Table(Path(directory, f"{trial_name}.csv"))
            .read_text_frame()
            .rename(columns=str.casefold)
        )
        if table.shape[1] < 2:
            raise InputError(f"its output needs the columns {self._id_column!r} and 'label'.")
        output_ids = table.get(self._id_column, table.iloc[:, 0])
        label_by_id = dict(zip(output_ids, table.get("label", table.iloc[:, -1]), strict=True))
        test_ids = self.ids[self._inverse_permutation[test_indices]]
        y_pred = pd.Series([label_by_id.get(test_id) for test_id in test_ids], dtype=object)
        is_class = y_pred.isin(class_names)
        if y_pred.isna().all():
            raise InputError(
                f"its output has none of the test {self._id_column}s, such as "
                f"{format_examples(test_ids)}. Its identifiers are {format_examples(output_ids)}."
            )
        if not (is_class | (y_pred.str.casefold() == UNKNOWN)).any():
            raise InputError(
                f"none of its labels, such as {format_examples(y_pred.dropna().unique())}, is one "
                f"of the classes {format_examples(class_names)}."
            )
        if missing_count := y_pred.isna().sum():
            message = "%s: %d %ss have no prediction, and count as errors."
            log.warning(message, directory, missing_count, self._id_column)
        return np.where(is_class, y_pred, UNKNOWN)
