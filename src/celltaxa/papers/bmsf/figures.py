"""The figures of the BMSF comparison on one dataset of neurons."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from celltaxa.evaluation.neurons.splits import BY_ARCHIVE, STRATIFIED
from celltaxa.papers.bmsf.published import Published, select_published
from celltaxa.papers.bmsf.results import BmsfResults
from celltaxa.plotting.colors import PALETTE
from celltaxa.plotting.style import create_figure

Titles = Mapping[str, str]

_SCHEME_TITLES = {STRATIFIED: "Stratified splits", BY_ARCHIVE: "Whole archives held out"}
_METRIC_TITLES = {"accuracy": "Accuracy (%)", "balanced_accuracy": "Balanced accuracy (%)"}
_SELECTOR_COLORS = tuple(PALETTE[index] for index in (6, 0, 2, 1, 3, 4, 5))
_MAX_FEATURE_COUNT = 60
_MAX_CLASS_COUNT = 20
_MAX_LABEL_LENGTH = 28
_WHITE_TEXT_THRESHOLD = 0.55
_PUBLISHED_STYLE: dict[str, Any] = {
    "marker": "D",
    "markersize": 4,
    "color": "black",
    "markerfacecolor": "none",
    "markeredgewidth": 0.7,
    "linestyle": "none",
    "zorder": 4,
}
_MAJORITY_STYLE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.7}


def plot_figures(results: BmsfResults, titles: Titles, published: Published) -> dict[str, Figure]:
    """Return each figure by its file stem. Without predictions, each shows the skip reason."""
    names = ("accuracy", "confusion", "feature_frequency")
    if not results.predictions:
        reason = results.plan["left_out"].get(STRATIFIED, "every method failed")
        message = f"{_get_dataset_title(results)}: no comparison, since {reason}."
        return dict.fromkeys(names, _plot_message(message))
    figures = (
        _plot_scores(results, titles, select_published(published, results.is_simulated)["table4"]),
        _plot_confusion(results, titles),
        _plot_feature_frequency(results, titles),
    )
    return dict(zip(names, figures, strict=True))


def _get_dataset_title(results: BmsfResults) -> str:
    return results.dataset + (" (SIMULATED neurons)" if results.is_simulated else "")


def _plot_scores(results: BmsfResults, titles: Titles, published: Published) -> Figure:
    """Draw box plots over replicates, by classifier and selector."""
    scores = results.score_runs()
    selectors, classifiers = list(scores.selector.unique()), list(scores.classifier.unique())
    colors = dict(zip(selectors, _SELECTOR_COLORS * len(selectors), strict=False))
    schemes = scores.scheme.unique()
    size = (7.2, 0.8 + 2.3 * len(schemes))
    figure, axes = create_figure(len(schemes), 2, size, squeeze=False, sharey="row")
    for scheme, row_axes in zip(schemes, axes, strict=True):
        runs = scores[scores.scheme == scheme]
        title = (
            f"{_SCHEME_TITLES[scheme]}: {runs.replicate.max()} tests of {runs.n_test.mean():,.0f}"
        )
        for (metric, label), axis in zip(_METRIC_TITLES.items(), row_axes, strict=True):
            position, tick_positions = 0.0, []
            for classifier in classifiers:
                by_selector = runs[runs.classifier == classifier].groupby("selector", sort=False)
                tick_positions.append(position + (by_selector.ngroups - 1) / 2)
                for selector, selector_runs in by_selector:
                    _draw_box(axis, position, 100 * selector_runs[metric], colors[selector])
                    published_mean_std = published.get(selector, {}).get(classifier)
                    if published_mean_std and (scheme, metric) == (STRATIFIED, "accuracy"):
                        axis.plot(position, published_mean_std[0], **_PUBLISHED_STYLE)
                    position += 1
                position += 1.5
            majority_scores = (
                runs.majority_rate
                if metric == "accuracy"
                else _compute_chance_levels(results, scheme)
            )
            axis.axhline(100 * np.mean(majority_scores), **_MAJORITY_STYLE)
            axis.set_xticks(tick_positions, [titles[name] for name in classifiers])
            axis.set(title=title, ylabel=label, xlim=(-1, position - 1.3))
            axis.tick_params(labelleft=True, bottom=False)
            axis.grid(axis="y", color="#E8E8E8", linewidth=0.5)
            axis.set_axisbelow(True)
        row_axes[0].set_ylim(max(row_axes[0].get_ylim()[0], -2), 102)
    handles: list[Any] = [
        Patch(color=colors[name], alpha=0.6, label=titles[name]) for name in selectors
    ]
    handles.append(Line2D([], [], label="Largest class", **_MAJORITY_STYLE))
    if published:
        handles.append(Line2D([], [], label="Published (the paper's data)", **_PUBLISHED_STYLE))
    figure.legend(handles=handles, loc="outside lower center", ncols=6, columnspacing=1.2)
    figure.suptitle(f"{_get_dataset_title(results)}: scores on test neurons")
    return figure


def _compute_chance_levels(results: BmsfResults, scheme: str) -> list[float]:
    """Return 1 / test class count, a constant prediction's balanced accuracy, for each split."""
    return [
        1 / len(set(results.get_labels("test", scheme, split["replicate"])))
        for split in results.plan["splits"]
        if split["scheme"] == scheme
    ]


def _draw_box(axis: Axes, position: float, values: pd.Series, color: str) -> None:
    line_style = {"color": color, "linewidth": 0.9}
    axis.boxplot(
        values,
        positions=[position],
        widths=0.75,
        whis=(0, 100),
        showcaps=False,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": (color, 0.35), "edgecolor": color, "linewidth": 0.7},
        medianprops=line_style,
        whiskerprops=line_style,
    )
    jitter = np.linspace(-0.2, 0.2, len(values))
    axis.plot(position + jitter, values, "o", color=color, markersize=1.6)


def _plot_confusion(results: BmsfResults, titles: Titles) -> Figure:
    """Draw each classifier's confusion matrix with its last selector, pooled over replicates."""
    counts = results.compute_confusion()
    selectors = counts.groupby("classifier", sort=False).selector.last()
    schemes, class_names = counts.scheme.unique(), results.class_order[:_MAX_CLASS_COUNT]
    has_untested_class = counts.groupby("scheme").label.nunique().min() < len(results.class_order)
    panel_size = max(1.5, 0.23 * len(class_names))
    size = (1.9 + panel_size * len(selectors), 1.4 + (panel_size + 0.35) * len(schemes))
    figure, axes = create_figure(
        len(schemes), len(selectors), size, squeeze=False, sharex=True, sharey=True
    )
    for scheme, row_axes in zip(schemes, axes, strict=True):
        for (classifier, selector), axis in zip(selectors.items(), row_axes, strict=True):
            runs = counts[
                (counts.scheme == scheme)
                & (counts.classifier == classifier)
                & (counts.selector == selector)
            ]
            matrix = runs.pivot_table("neurons", "label", "predicted", "sum", fill_value=0)
            matrix = 100 * matrix.div(matrix.sum(axis=1), axis=0)
            matrix = matrix.reindex(columns=class_names, fill_value=0).reindex(class_names)
            image = _draw_heatmap(axis, matrix, 100, "equal")
            method_names = [classifier] if selector == "all" else [selector, classifier]
            axis.set_title(", ".join(titles[str(name)] for name in method_names), size=8)
        row_axes[0].set_ylabel(f"{_SCHEME_TITLES[scheme]}\nTrue type")
    label_suffix = " (a grey row was never tested)" if has_untested_class else ""
    figure.supxlabel(f"Predicted type{label_suffix}", size=8)
    figure.colorbar(image, ax=axes, label="Share of the true type (%)", shrink=0.7, aspect=25)
    title_suffix = f", first {len(class_names)} types" if class_names != results.class_order else ""
    figure.suptitle(f"{_get_dataset_title(results)}: test neurons of all splits{title_suffix}")
    return figure


def _plot_feature_frequency(results: BmsfResults, titles: Titles) -> Figure:
    """Draw how often each selector, and BMSF in each binary model, selected each feature."""
    counts, dataset_title = results.count_feature_selections(), _get_dataset_title(results)
    if counts.empty:
        return _plot_message(f"{dataset_title}: no selector was run.")
    counts["model"] = [
        f"{row.positive} (BMSF)" if row.positive else titles[str(row.selector)]
        for row in counts.itertuples()
    ]
    table = counts.pivot_table("chosen", "feature", "model", "sum", sort=False)
    table = table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    table = table.iloc[:_MAX_FEATURE_COUNT, :_MAX_CLASS_COUNT].T
    size = (max(5.5, 2.2 + 0.16 * table.shape[1]), 2.0 + 0.2 * len(table))
    figure, axis = create_figure(size=size)
    _draw_heatmap(axis, table, counts.splits.max(), "auto")
    if selector_count := counts[counts.positive == ""].model.nunique():
        axis.axhline(selector_count - 0.5, color="black", linewidth=0.7)
    axis.set_xlabel(
        "Feature, the most chosen first. A row named for a type tells it from those after it."
    )
    figure.suptitle(f"{dataset_title}: splits, of {counts.splits.max()}, that chose each feature")
    return figure


def _draw_heatmap(axis: Axes, table: pd.DataFrame, max_value: float, aspect: Any) -> AxesImage:
    """Draw `table`, and annotate each value that rounds to 1 or more."""
    values = table.to_numpy(float)
    axis.set_facecolor("#DDDDDD")
    image = axis.imshow(
        values, cmap="Blues", vmin=0, vmax=max_value, aspect=aspect, interpolation="none"
    )
    for row, column in np.argwhere(values > 0.5):
        color = "white" if values[row, column] > _WHITE_TEXT_THRESHOLD * max_value else "black"
        text = f"{values[row, column]:.0f}"
        axis.text(column, row, text, ha="center", va="center", size=6, color=color, in_layout=False)
    axis.set_xticks(range(table.shape[1]), map(_truncate_label, table.columns), rotation=90, size=7)
    axis.set_yticks(range(len(table)), map(_truncate_label, table.index), size=7)
    axis.tick_params(length=0)
    axis.spines[:].set_visible(False)
    return image


def _truncate_label(label: str) -> str:
    end_length = _MAX_LABEL_LENGTH // 2
    if len(label) <= _MAX_LABEL_LENGTH:
        return label
    return f"{label[: end_length - 1]}…{label[-end_length:]}"


def _plot_message(message: str) -> Figure:
    figure, axis = create_figure(size=(5, 1))
    axis.set_axis_off()
    axis.text(0.5, 0.5, textwrap.fill(message, 80), ha="center", va="center")
    return figure
