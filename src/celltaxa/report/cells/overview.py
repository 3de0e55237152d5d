"""Aggregate annotations: counts by label and sample, and the groups of unknown cells."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd

from celltaxa.array_types import Labels
from celltaxa.cells.diagnostics import UnknownGroup, find_unknown_groups
from celltaxa.cells.result import Annotation
from celltaxa.io.intermediate_files import concatenate_tables
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.report.cells.display import assign_label_colors, sort_label_counts

_MAX_GROUP_COUNT = 24  # More than a user would name in one pass.


@dataclass(frozen=True)
class NamedGroup:
    name: str
    result: Annotation
    group: UnknownGroup


@dataclass(frozen=True)
class Overview:
    results: list[Annotation]

    @cached_property
    def _sums(self) -> pd.DataFrame:
        """Sums for each sample and label."""
        tables = []
        for result in self.results:
            is_predicted = ~result.is_given
            cells = {
                "sample": get_sample_names(result),
                "label": result.labels,
                "cells": 1,
                "predicted": is_predicted,
                "confidence": result.confidence * is_predicted,
                "doublets": result.is_doublet,
                "low_depth": result.is_low_depth,
                "mislabelled": result.is_mislabelled,
            }
            tables.append(pd.DataFrame(cells).groupby(["sample", "label"], sort=False).sum())
        return pd.concat(tables)

    @cached_property
    def totals(self) -> dict[str, int]:
        """The number of `cells`, and how many are `predicted`, `unknown`, `doublets` and so on."""
        counts = self._sums.drop(columns="confidence").sum().to_dict()
        return counts | {UNKNOWN: int(self.labels["cells"].get(UNKNOWN, 0))}

    @cached_property
    def labels(self) -> pd.DataFrame:
        """One row for each label, largest first. `confidence` averages its predicted cells."""
        table = self._sums.groupby("label").sum()
        table = table.loc[sort_label_counts(table["cells"]).index]
        table["confidence"] /= table["predicted"]
        table["fraction"] = table["cells"] / table["cells"].sum()
        table["color"] = pd.Series(assign_label_colors(table["cells"]))
        table["number"] = np.where(
            table.index == UNKNOWN, "", np.arange(1, len(table) + 1).astype(str)
        )
        return table

    @property
    def types(self) -> pd.DataFrame:
        return self.labels.drop(UNKNOWN, errors="ignore")

    @cached_property
    def sample_counts(self) -> pd.DataFrame:
        """Cell counts, of shape (sample_count, label_count)."""
        cells = self._sums["cells"].groupby(["sample", "label"], sort=False).sum()
        return cells.unstack(fill_value=0).loc[cells.index.unique("sample"), self.labels.index]

    @cached_property
    def groups(self) -> list[NamedGroup]:
        """The largest groups of `unknown` cells, under names that no class has."""
        pairs = [
            (result, group) for result in self.results for group in find_unknown_groups(result)
        ]
        pairs.sort(key=lambda pair: -len(pair[1].cells))
        class_names = {name for result in self.results for name in result.classes}
        names = (name for n in count(1) if (name := f"unknown group {n}") not in class_names)
        return [NamedGroup(next(names), *pair) for pair in pairs[:_MAX_GROUP_COUNT]]

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """The cluster tables. Samples that were annotated separately have separate clusters."""
        if len(self.results) == 1:
            return self.results[0].cluster_table
        return concatenate_tables(
            [r.cluster_table.assign(sample=r.sample.name) for r in self.results]
        )


def get_sample_names(result: Annotation) -> Labels:
    """Return the name of each cell's sample."""
    if result.sample.source_names is not None:
        return result.sample.source_names
    return np.full(len(result.names), result.sample.name, dtype=object)
