"""Tables 1 and 3 to 6 of the BMSF paper, with the published values.

Every table's first column is `dataset`, and its last is `data`, a `DataOrigin`. Means and standard
deviations are over replicates, in percent.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from celltaxa.evaluation.neurons.splits import BY_ARCHIVE, STRATIFIED
from celltaxa.io.intermediate_files import concatenate_tables
from celltaxa.papers.bmsf.hierarchy import score_hierarchy
from celltaxa.papers.bmsf.published import Published, select_published
from celltaxa.papers.bmsf.results import BmsfResults

_METHOD_COLUMNS = ["selector", "classifier"]
_MISSING_MEAN_STD = (None, None)


def build_tables(
    all_results: Sequence[BmsfResults], published: Published
) -> dict[str, pd.DataFrame]:
    """Return each table by its file stem, concatenated over the datasets."""
    tables_by_name: dict[str, list[pd.DataFrame]] = {}
    for results in all_results:
        comparable = select_published(published, results.is_simulated)
        for name, table in _build_dataset_tables(results, comparable).items():
            annotated = table.assign(dataset=results.dataset, data=results.plan["data"])
            tables_by_name.setdefault(name, []).append(annotated[["dataset", *table, "data"]])
    return {name: concatenate_tables(tables) for name, tables in tables_by_name.items()}


def _build_dataset_tables(results: BmsfResults, published: Published) -> dict[str, pd.DataFrame]:
    scores, confusion = results.score_runs(), results.compute_confusion()
    stratified_scores, archive_scores = (
        scores[scores.scheme == scheme].drop(columns="scheme")
        for scheme in (STRATIFIED, BY_ARCHIVE)
    )
    archive_table4 = _build_table4(archive_scores, {}).drop(columns=["published", "published_sd"])
    stratified_confusion = confusion[confusion.scheme == STRATIFIED]
    return {
        "accuracy": stratified_scores,
        "accuracy_by_archive": archive_scores,
        "table1": _build_table1(results, published["table1"]),
        "table3": _build_table3(results, published["table3"]),
        "table4": _build_table4(stratified_scores, published["table4"]),
        "table4_by_archive": archive_table4,
        "table5": _build_table5(stratified_confusion, results.class_order, published),
        "table6": _build_table6(score_hierarchy(results.hierarchy), published["table6"]),
        "confusion": confusion,
        "feature_frequency": results.count_feature_selections(),
        "left_out": pd.DataFrame(results.plan["left_out"].items(), columns=["scheme", "reason"]),
    }


def _build_table1(results: BmsfResults, published: Published) -> pd.DataFrame:
    """Count each class's training and test neurons. A missing class of the paper counts 0."""
    train_counts, test_counts = (Counter(results.get_labels(name)) for name in ("train", "test"))
    class_keys = {name.casefold() for name in results.class_order}
    has_paper_class = bool(class_keys & published.keys())
    missing_classes = [name for name in published if name not in class_keys and has_paper_class]
    rows = []
    for name in results.class_order + missing_classes:
        counts = [train_counts[name], test_counts[name]]
        paper_counts = published.get(name.casefold())
        paper_counts = [*paper_counts, sum(paper_counts)] if paper_counts else [None] * 3
        rows.append([name, *counts, sum(counts), *paper_counts])
    columns = ["train", "test", "total"]
    columns += [f"published_{column}" for column in columns]
    return pd.DataFrame(rows, columns=["type", *columns]).astype(dict.fromkeys(columns, "Int64"))


def _build_table3(results: BmsfResults, published: Published) -> pd.DataFrame:
    """List the features selected in each replicate."""
    rows = [
        (
            run["selector"],
            run["replicate"],
            len(run["features"]),
            dict(enumerate(published.get(run["selector"], []), start=1)).get(run["replicate"]),
            ", ".join(run["features"]),
        )
        for run in results.selections
        if run["scheme"] == STRATIFIED
    ]
    columns = ["selector", "replicate", "n_features", "published_n_features", "features"]
    return pd.DataFrame(rows, columns=columns).astype({"published_n_features": "Int64"})


def _build_table4(scores: pd.DataFrame, published: Published) -> pd.DataFrame:
    """Summarise the accuracy of each selector with each classifier."""
    rows = [
        (
            *(selector, classifier, round(runs.n_features.mean(), 1)),
            *_compute_mean_std(runs.accuracy),
            *published.get(selector, {}).get(classifier, _MISSING_MEAN_STD),
            *_compute_mean_std(runs.balanced_accuracy),
            _compute_mean_std(runs.majority_rate)[0],
            round(runs.n_test.mean(), 1),
        )
        for (selector, classifier), runs in scores.groupby(_METHOD_COLUMNS, sort=False)
    ]
    numeric_columns = ["n_features", "mean", "sd", "published", "published_sd"]
    numeric_columns += ["balanced_mean", "balanced_sd", "majority_rate", "n_test"]
    return _create_frame(rows, _METHOD_COLUMNS, numeric_columns)


def _build_table5(
    confusion: pd.DataFrame, class_order: Sequence[str], published: Published
) -> pd.DataFrame:
    """Summarise the recall of each class."""
    rows = []
    for (selector, classifier), runs in confusion.groupby(_METHOD_COLUMNS, sort=False):
        published_row = published["table5"].get(classifier, {}).get(selector, [])
        published_recall = dict(zip(published["table1"], published_row, strict=False))
        keys = [runs.label, runs.replicate]
        correct_counts = runs.neurons.where(runs.label == runs.predicted, 0)
        recall = correct_counts.groupby(keys).sum() / runs.neurons.groupby(keys).sum()
        rows += [
            (
                classifier,
                selector,
                name,
                *_compute_mean_std(recall[name]),
                *(published_recall.get(name.casefold()) or _MISSING_MEAN_STD),
            )
            for name in class_order
            if name in recall
        ]
    numeric_columns = ["mean", "sd", "published", "published_sd"]
    return _create_frame(rows, ["classifier", "selector", "type"], numeric_columns)


def _build_table6(scores: pd.DataFrame, published: Published) -> pd.DataFrame:
    """Summarise each binary model of the hierarchy, with each replicate's features."""
    metrics = ("accuracy", "mcc", "recall")
    rows = []
    for positive_class, runs in scores.groupby("positive", sort=False):
        row: list[Any] = [positive_class, ", ".join(runs.negative.iloc[0])]
        row.append(" | ".join(map(", ".join, runs.features)))
        published_scores = published.get(str(positive_class).casefold(), {})
        for metric in metrics:
            row += _compute_mean_std(runs[metric])
            row += published_scores.get(metric, _MISSING_MEAN_STD)
        row += _compute_mean_std(runs.balanced_accuracy)
        rows.append([*row, _compute_mean_std(runs.majority_rate)[0]])
    templates = ("{}", "{}_sd", "published_{}", "published_{}_sd")
    numeric_columns = [template.format(metric) for metric in metrics for template in templates]
    numeric_columns += ["balanced_accuracy", "balanced_accuracy_sd", "majority_rate"]
    table = _create_frame(rows, ["positive", "negative", "features"], numeric_columns)
    return table[["positive", "negative", *numeric_columns, "features"]]


def _compute_mean_std(fractions: pd.Series) -> tuple[float, float]:
    """Return the mean and the sample standard deviation, in percent."""
    return round(100 * fractions.mean(), 2), round(100 * fractions.std(), 2)


def _create_frame(
    rows: Sequence[Sequence[Any]], text_columns: list[str], numeric_columns: list[str]
) -> pd.DataFrame:
    """Create a table whose `numeric_columns` are floats, even if they are empty."""
    table = pd.DataFrame(rows, columns=text_columns + numeric_columns)
    return table.astype(dict.fromkeys(numeric_columns, float))
