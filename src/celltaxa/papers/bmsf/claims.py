"""BMSF's main claims, and their assessment on one dataset."""

from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

import pandas as pd

from celltaxa.evaluation.formatting import format_mean_std
from celltaxa.papers.bmsf.published import Published, select_published
from celltaxa.papers.verdicts import TOLERANCE, Assessment, ClaimResult, ClaimTest

Metadata = Mapping[str, Any]
ScoresByMethod = Mapping[Any, pd.DataFrame]
"""Scores indexed by replicate, for each pair of a selector and a classifier."""

CLAIMS = ACCURACY, BEST_WITH_SVC, FEW_FEATURES, BEST_WITH_OTHERS, BINARY_MCC, PRIVATE_FEATURES = (
    "An SVC on the features that BMSF selects types neurons accurately",
    "With an SVC, BMSF is ahead of SVM-RFE, the rough set, and all features",
    "BMSF needs few features",
    "Its features also serve naive Bayes and the BPNN best",
    "It tells each type from the rest",
    "Each type has features private to it",
)
_PUBLISHED_FEATURE_COUNT = 43


def assess_claims(
    metadata: Metadata,
    accuracy: pd.DataFrame,
    table6: pd.DataFrame,
    feature_frequency: pd.DataFrame,
    published: Published,
    titles: Mapping[str, str],
) -> Assessment | None:
    """Return None if no published value is comparable, or if BMSF with an SVC was not run."""
    published = select_published(published, metadata["simulated"])
    table4 = published["table4"]
    groups = accuracy.groupby(["selector", "classifier"])
    scores = {method: rows.set_index("replicate") for method, rows in groups}
    if not table4 or ("bmsf", "svc") not in scores:
        return None
    is_paper_data, svc_scores = metadata["paper_data"], scores["bmsf", "svc"]
    control_scores = {"the largest class": 100 * svc_scores.majority_rate}
    svc_test = ClaimTest(is_paper_data, 100 * svc_scores.accuracy, control_scores)
    feature_counts = svc_scores.n_features
    uncontrolled_test = ClaimTest(is_paper_data, feature_counts)
    published_accuracy = table4["bmsf"]["svc"][0]
    published_count = mean(published["table3"]["bmsf"])
    results = {
        ACCURACY: svc_test.assess_score(published_accuracy, f"{published_accuracy:.1f}%"),
        FEW_FEATURES: uncontrolled_test.create_result(
            f"{published_count:.1f} of {_PUBLISHED_FEATURE_COUNT}",
            f"{format_mean_std(feature_counts)} of {metadata['features']}",
            feature_counts.mean() <= published_count + TOLERANCE,
        ),
    }
    for claim, test, classifiers in (
        (BEST_WITH_SVC, svc_test, ["svc"]),
        (BEST_WITH_OTHERS, uncontrolled_test, ["naive_bayes", "bpnn"]),
    ):
        if all((selector, name) in scores for selector in table4 for name in classifiers):
            results[claim] = _assess_selector_gains(test, scores, classifiers, table4, titles)
    if len(table6):
        results[BINARY_MCC] = _assess_binary_mcc(uncontrolled_test, table6, published["table6"])
    if len(table6) > 1:
        results[PRIVATE_FEATURES] = _assess_private_features(uncontrolled_test, feature_frequency)

    headline = (
        f"BMSF keeps {feature_counts.mean():.0f} of {metadata['features']} features, and an SVC on "
        f"them scores {svc_test.scores.mean():.1f}% (published: {published_accuracy:.1f}%)."
    )
    if ("all", "svc") in scores:
        headline += f" On all features it scores {scores['all', 'svc'].accuracy.mean():.1%}."
    return Assessment(metadata["dataset"], _describe_data(metadata, published), headline, results)


def _assess_selector_gains(
    test: ClaimTest,
    scores: ScoresByMethod,
    classifiers: Sequence[str],
    table4: Published,
    titles: Mapping[str, str],
) -> ClaimResult:
    """Assess whether BMSF significantly outperforms every other selector, with each classifier."""
    baselines = [selector for selector in table4 if selector != "bmsf"]
    published_texts, observed_texts, is_supported = [], [], True
    for classifier in classifiers:
        best_baseline = max(table4[baseline][classifier][0] for baseline in baselines)
        published_gain = table4["bmsf"][classifier][0] - best_baseline
        bmsf_test = ClaimTest(test.is_paper_data, 100 * scores["bmsf", classifier].accuracy)
        observed_gain, is_significant = bmsf_test.compute_gain(
            {titles[name]: 100 * scores[name, classifier].accuracy for name in baselines}
        )
        prefix = f"{titles[classifier]}: " if len(classifiers) > 1 else ""
        published_texts.append(f"{prefix}{published_gain:+.1f}")
        observed_texts.append(prefix + observed_gain)
        is_supported = is_supported and is_significant
    return test.create_result("; ".join(published_texts), "; ".join(observed_texts), is_supported)


def _assess_binary_mcc(test: ClaimTest, table6: pd.DataFrame, published: Published) -> ClaimResult:
    """Assess the minimum Matthews correlation, which is 0 for any constant prediction."""
    published_mccs = [scores["mcc"][0] for scores in published.values()]
    worst_model = table6.loc[table6.mcc.idxmin()]
    return test.create_result(
        f"Matthews correlation {min(published_mccs):.1f} to {max(published_mccs):.1f}",
        f"{worst_model.mcc:.1f} ({worst_model.positive}) to {table6.mcc.max():.1f}",
        worst_model.mcc >= min(published_mccs) - TOLERANCE,
    )


def _assess_private_features(test: ClaimTest, feature_frequency: pd.DataFrame) -> ClaimResult:
    """A private feature is selected in over half of the splits by exactly one binary model."""
    counts = feature_frequency.dropna(subset="positive")
    frequent = counts[2 * counts.chosen > counts.splits]
    private = frequent[~frequent.feature.duplicated(keep=False)]
    class_names = counts.positive.unique()
    missing_classes = [str(name) for name in class_names if name not in set(private.positive)]
    observed = f"{len(class_names) - len(missing_classes)} of {len(class_names)} models have one"
    if missing_classes:
        observed += f"; none for {', '.join(missing_classes)}"
    return test.create_result("a subset for each", observed, not missing_classes)


def _describe_data(metadata: Metadata, published: Published) -> str:
    published_count = sum(map(sum, published["table1"].values()))
    size = (
        f"{metadata['neurons']:,} neurons of {len(metadata['classes'])} types, "
        f"where the paper has {published_count:,} of {len(published['table1'])}"
    )
    if metadata["paper_data"]:
        return f"The paper's query of NeuroMorpho.Org, whose labels have since changed: {size}."
    return f"Not the paper's data: {size}."
