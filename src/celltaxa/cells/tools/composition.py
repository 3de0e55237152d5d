"""The cell type composition of a study's samples, and the detection of outlier samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from celltaxa.io.csv_writer import unescape_formula
from celltaxa.labels.unlabelled import UNKNOWN

# An outlier exceeds both this modified z-score (Iglewicz and Hoaglin) and an absolute threshold.
_MAX_MODIFIED_Z_SCORE = 3.5
_MAD_TO_STD = 1.4826  # 1 / Phi^-1(3 / 4), for a normal distribution.
_MIN_COMPARISON_SAMPLES = 2
_MAX_PROPORTION_DIFFERENCE = 0.25
_MAX_UNKNOWN_DIFFERENCE = 0.1
_MAX_CONFIDENCE_DIFFERENCE = 0.1
_MAX_CELL_COUNT_RATIO = 5
_MAX_UNKNOWN_FRACTION = 0.25  # The threshold of the warning of `celltaxa annotate`.


def summarize_samples(
    metadata: pd.DataFrame,
    label_paths: Sequence[str],
    error_messages: Sequence[str],
    condition_column: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables composition.tsv and samples.tsv.

    The arguments have one item per sample. A sample with an error message has a row only in
    the second table.
    """
    label_counts, median_confidences = {}, {}
    for index, (path, error_message) in enumerate(zip(label_paths, error_messages, strict=True)):
        if not error_message:
            table = pd.read_csv(
                path,
                usecols=["label", "confidence"],
                converters={"label": unescape_formula},
                na_filter=False,
            )
            label_counts[index] = table.label.value_counts()
            median_confidences[index] = table.confidence.median()
    counts = pd.DataFrame(label_counts).T
    labels = [*sorted(set(counts.columns) - {UNKNOWN}), UNKNOWN]
    counts = counts.reindex(columns=labels).fillna(0).astype(int)
    proportions = counts.div(counts.sum(axis=1), axis=0)

    metadata = metadata.reset_index(drop=True)
    composition = metadata.loc[counts.index.repeat(len(labels))].assign(
        label=labels * len(counts),
        cells=counts.to_numpy().ravel(),
        share=proportions.to_numpy().ravel(),
    )
    samples = metadata.assign(
        cells=counts.sum(axis=1).astype("Int64"),
        unknown=proportions[UNKNOWN],
        confidence=pd.Series(median_confidences, dtype=float),
    )
    annotated = samples.loc[counts.index]
    conditions = annotated[condition_column] if condition_column else pd.Series("", counts.index)
    descriptions = {
        index: _describe_outlier(index, annotated, proportions, conditions)
        for index in counts.index
    }
    samples["odd"] = [descriptions.get(index, "") for index in samples.index]
    return composition.reset_index(drop=True), samples.assign(problem=error_messages).round(4)


def _describe_outlier(
    index: int, samples: pd.DataFrame, proportions: pd.DataFrame, conditions: pd.Series
) -> str:
    """Return a sentence on why the sample `index` is an outlier, or "" if it is not one."""
    sample, others, reasons = samples.loc[index], samples.drop(index), []
    log_size_ratio = _compute_excess(-np.log(sample.cells), -np.log(others.cells.astype(float)))
    if log_size_ratio > np.log(_MAX_CELL_COUNT_RATIO):
        reasons.append(
            f"only {sample.cells:,} cells, where the others have {others.cells.median():,.0f}"
        )
    unknown_excess = _compute_excess(sample.unknown, others.unknown)
    if sample.unknown > _MAX_UNKNOWN_FRACTION or unknown_excess > _MAX_UNKNOWN_DIFFERENCE:
        reasons.append(f"{sample.unknown:.0%} of its cells are unknown")
    elif _compute_excess(-sample.confidence, -others.confidence) > _MAX_CONFIDENCE_DIFFERENCE:
        median = others.confidence.median()
        reasons.append(f"a median confidence of {sample.confidence:.2f}, against {median:.2f}")

    # A difference between conditions is a result, so proportions are compared within one.
    replicates = proportions[conditions == conditions[index]].drop(index=index, columns=UNKNOWN)
    differences = {
        label: max(
            _compute_excess(sign * proportions.at[index, label], sign * replicates[label])
            for sign in (1, -1)
        )
        for label in replicates
    }
    if max(differences.values(), default=0) > _MAX_PROPORTION_DIFFERENCE:
        label = max(differences, key=differences.__getitem__)
        group = "its condition" if conditions.nunique() > 1 else "the others"
        median = replicates[label].median()
        reasons.append(
            f"{proportions.at[index, label]:.0%} {label}, against {median:.0%} in {group}"
        )
    text = "; ".join(reasons)
    return text and f"{text[0].upper()}{text[1:]}."


def _compute_excess(value: float, others: pd.Series) -> float:
    """Return d = value - median(others) if d > 3.5 * 1.4826 * MAD(others), else 0."""
    if len(others) < _MIN_COMPARISON_SAMPLES:
        return 0.0
    median = np.median(others)
    robust_std = _MAD_TO_STD * np.median(np.abs(others.to_numpy() - median))
    excess = float(value - median)
    return excess if excess > _MAX_MODIFIED_Z_SCORE * robust_std else 0.0
