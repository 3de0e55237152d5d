"""Reshape the result tables for display."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from celltaxa.evaluation.formatting import format_mean_std
from celltaxa.papers.scafg.claims import find_paper_dataset
from celltaxa.papers.scafg.tables import get_published_accuracy
from celltaxa.report.run.datasets import DatasetSummary
from celltaxa.report.run.ranking import Ranking, format_method_title
from celltaxa.report.run.result_files import ResultFiles


class TableBuilder:
    def __init__(self, files: ResultFiles, run_config: Mapping[str, Any]) -> None:
        self._files, self._run_config = files, run_config

    def build_scafg_table2(self, dataset: DatasetSummary) -> pd.DataFrame:
        """Return a row for each method, with the observed and published accuracy by epoch count."""
        published = self._run_config["scafg"]
        label_fraction = self._run_config["settings"]["label_fraction"]
        paper_dataset = find_paper_dataset(dataset.metadata, published)
        scores = self._files.load_dataset_rows("cells/accuracy.tsv", dataset.name)
        scores = scores[scores.label_fraction == label_fraction]
        rows: dict[str, dict[tuple[int, str], object]] = {}
        for (name, cell_order), runs in scores.groupby(["method", "cell_order"], sort=False):
            method = self._run_config["cell_methods"][name]
            published_accuracy = get_published_accuracy(
                published, paper_dataset, method, cell_order, label_fraction
            )
            row = rows[format_method_title(method, cell_order)] = {}
            for epoch_count, seed_rows in runs.groupby("epochs"):
                row[epoch_count, "Here"] = format_mean_std(100 * seed_rows.accuracy_all)
                row[epoch_count, "Published"] = published_accuracy.get(epoch_count, float("nan"))
        return pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")

    def build_bmsf_table(self, dataset: DatasetSummary, table_name: str) -> pd.DataFrame:
        """Return the dataset's rows of a neurons/ table, with titles in place of method names."""
        table = self._files.load_dataset_rows(f"neurons/{table_name}.tsv", dataset.name)
        titles = self._run_config["neuron_titles"]
        return table.replace({"selector": titles, "classifier": titles})

    def format_costs(self, dataset: DatasetSummary, ranking: Ranking) -> dict[str, str]:
        """Return each method's run time and peak memory on the split of `ranking`."""
        if not self._files.get_path(name := f"{dataset.directory}/costs.tsv"):
            return {}
        costs = self._files.load_table(name).dropna(subset="seconds")
        return {
            row.method: f"{row.seconds:,.1f} s, {row.peak_mb:,.0f} MB"
            for row in costs[costs.split == ranking.split].itertuples()
        }

    def build_recall_table(self, dataset: DatasetSummary, ranking: Ranking) -> pd.DataFrame:
        """Return a row for each class and a column for each method, in the order of `ranking`."""
        rows = self._load_split_rows("recall", dataset, ranking)
        table = (100 * rows.pivot_table("recall", "label", "method")).round(1)
        methods = self._run_config["cell_methods"]
        titles = {row.method: methods[row.method]["title"] for row in ranking.rows}
        return table.filter(list(titles)).rename(columns=titles).reset_index()

    def build_confusion_table(self, dataset: DatasetSummary, ranking: Ranking) -> pd.DataFrame:
        """Return the best method's confusion matrix, with the true classes in rows."""
        rows = self._load_split_rows("confusion", dataset, ranking)
        rows = rows[rows.method == ranking.rows[0].method]
        table = rows.pivot_table("cells", "label", "predicted", "sum", fill_value=0)
        return table.reset_index(names="true class", allow_duplicates=True)

    def _load_split_rows(
        self, table_name: str, dataset: DatasetSummary, ranking: Ranking
    ) -> pd.DataFrame:
        rows = self._files.load_dataset_rows(f"cells/{table_name}.tsv", dataset.name)
        return rows[rows.split == ranking.split]
