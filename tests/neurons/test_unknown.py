import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from celltaxa.neurons.api import classify
from celltaxa.neurons.classifiers import unlabelled_clusters
from celltaxa.neurons.classifiers.discriminant import LinearDiscriminant
from celltaxa.neurons.result import Flag


def generate_classes(sizes, seed=0, shift=0.0):
    """Return slightly overlapping classes, in 20 features of equal scale."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = rng.normal(size=(len(codes), 20)) + 2 * np.repeat(np.eye(5), 4, axis=1)[codes]
    table = pd.DataFrame(np.exp((values + shift) / 8)).add_prefix("f")
    return table, np.array(list("abcde"), dtype=object)[codes]


def generate_half_labelled(seed):
    table, y_true = generate_classes([200, 100, 100, 60], seed)
    return table.assign(
        label=np.where((table.index % 2 == 0) & (y_true != "d"), y_true, None)
    ), y_true


@pytest.mark.parametrize(("max_candidates", "max_false_positive_rate"), [(4000, 0.05), (300, 0.08)])
def test_unlabelled_cluster_is_unknown(max_candidates, max_false_positive_rate, monkeypatch):
    monkeypatch.setattr(unlabelled_clusters, "_MAX_CANDIDATES", max_candidates)
    tables = [
        classify(t).table().assign(is_novel=y == "d")
        for t, y in map(generate_half_labelled, range(3))
    ]
    predictions = pd.concat(tables).query("source == 'predicted'")
    false_positive_rate, recall = (
        (predictions["label"] == "unknown").groupby(predictions["is_novel"]).mean()
    )
    assert false_positive_rate < max_false_positive_rate < 0.8 < recall
    assert predictions["confidence"][predictions["is_novel"]].median() < 0.2


def test_unknown_mask_is_invariant_to_row_order():
    table, order = generate_half_labelled(0)[0], np.random.default_rng(1).permutation(460)
    assert classify(table.iloc[order]).labels.tolist() == classify(table).labels[order].tolist()


def test_sparsely_labelled_class_is_not_unknown():
    table, y_true = generate_classes([500, 30, 30])
    given_labels = pd.Series(y_true).groupby(y_true).head(10).reindex(table.index)
    assert np.mean(classify(table.assign(label=given_labels)).labels == "unknown") < 0.05


def test_domain_shift_lowers_confidence():
    reference_features, labels = generate_classes([100, 100, 100])
    reference = reference_features.assign(label=labels)
    unshifted = classify(generate_classes([50, 50, 50], 1)[0], reference=reference)
    table, y_true = generate_classes([50, 50, 50], 1, shift=np.resize([1.3, -1.3], 20))
    shifted = classify(table, reference=reference)
    assert np.mean(shifted.labels == y_true) > 0.9
    assert shifted.confidence.mean() < unshifted.confidence.mean() - 0.02


def test_outlier_is_unknown():
    reference_features, labels = generate_classes([100, 100, 100])
    table = generate_classes([2, 2, 2], 1)[0]
    table.iloc[0, :4] *= [9, 1 / 9, 9, 1 / 9]
    result = classify(table, reference=reference_features.assign(label=labels))
    assert result.notes.tolist() == ["it is like no labelled type", *[""] * 5]
    assert result.flags.tolist() == [Flag.OUTLIER, *[Flag.NONE] * 5]
    assert result.probabilities[0].sum() <= 0.2


def test_mislabelled_row_is_excluded_from_training():
    table, y_true = generate_classes([60, 60])
    table.iloc[:, :8] **= 3
    mislabelled_row = np.flatnonzero(y_true == "a")[0]
    given_labels = np.where(np.arange(120) == mislabelled_row, "b", y_true)
    result = classify(
        table.iloc[[mislabelled_row]] * 1.001, reference=table.assign(label=given_labels)
    )
    assert result.model.is_mislabelled[mislabelled_row]
    assert (result.labels[0], result.confidence[0] > 0.95) == ("a", True)


@pytest.mark.parametrize("feature_count", [8, 60])
def test_discriminant_matches_sklearn_lda(feature_count):
    class ShrunkCovariance:
        def fit(self, rows):
            self.covariance_ = np.cov(rows.T, ddof=0) + 0.5 * np.eye(feature_count)

    rng, codes = np.random.default_rng(0), np.repeat([0, 1, 2], [20, 10, 5])
    rows = rng.normal(size=(35, feature_count)) + codes[:, None]
    sklearn_model = LinearDiscriminantAnalysis(
        "lsqr", priors=[1 / 3] * 3, covariance_estimator=ShrunkCovariance()
    )
    expected = sklearn_model.fit(rows, codes).decision_function(rows) - np.log(1 / 3)
    actual = LinearDiscriminant(rows, codes, 3, np.ones(feature_count, bool)).compute_scores(rows)
    damping = min(1, 5 / np.sqrt(feature_count))
    coefficients = sklearn_model.coef_.T
    np.testing.assert_allclose(
        actual - actual[0], damping * (rows - rows[0]) @ coefficients, atol=1e-9
    )
    if damping == 1:
        np.testing.assert_allclose(actual, expected, atol=1e-9)
