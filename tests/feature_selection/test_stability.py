import numpy as np
import pandas as pd

from celltaxa.feature_selection import stability
from celltaxa.feature_selection.base import Selector
from celltaxa.feature_selection.stability import select_stable_features


class NoisySelector(Selector):
    """Selects the columns with the largest difference between class means, plus Gaussian noise."""

    def __init__(self, size=2, noise_std=0.0, random_state=0):
        self.size, self.noise_std, self.random_state = size, noise_std, random_state

    def _select_features(self, data):
        mean_differences = np.abs(
            np.subtract(*(data.X[data.class_codes == code].mean(axis=0) for code in (0, 1)))
        )
        mean_differences += np.random.default_rng(self.random_state).normal(
            0, self.noise_std, len(mean_differences)
        )
        return np.argsort(-mean_differences)[: self.size]


def make_dataset(row_count, feature_count):
    values = np.random.default_rng(0).normal(size=(row_count, feature_count))
    return pd.DataFrame(values).add_prefix("f"), np.resize(np.array(["a", "b"], object), row_count)


def test_selection_is_invariant_to_seed_order_and_thread_count():
    features, labels = make_dataset(120, 8)
    features.iloc[::2, :2] += 6
    selections = [
        select_stable_features(NoisySelector(3, 0.25), features, labels, None, 20, seed, 1)
        for seed in (0, 50)
    ]
    assert len({selector.support_.tobytes() for selector in selections[0].selectors.values()}) > 2
    assert [list(features.columns[selection.support_mask]) for selection in selections] == [
        ["f0", "f1"]
    ] * 2
    order = np.random.default_rng(1).permutation(120)
    permuted = select_stable_features(
        NoisySelector(3, 0.25), features.iloc[order, ::-1], labels[order], None, 20, 0, 2
    )
    assert permuted.frequency[::-1].tolist() == selections[0].frequency.tolist()
    pd.testing.assert_frame_equal(permuted.scores, selections[0].scores)


def test_forward_selection_restores_one_of_correlated_features():
    features, _ = make_dataset(200, 6)
    features = features.assign(
        g1=features["f1"] + 0.01 * features["f2"], h1=features["f1"] - 0.01 * features["f3"]
    )
    frequency = np.array([1, 0.3, 0, 0, 0, 0, 0.3, 0.3])
    class_codes, X = (features["f0"] + features["f1"] > 0).to_numpy(int), features.to_numpy()
    data = stability.TrainingSet.from_arrays(X, class_codes, None, features.columns.to_numpy())
    columns = stability._select_by_frequency(frequency, data.row_indices, X, data, False)
    selected_names = features.columns[columns]
    assert sorted(name[1] for name in selected_names) == ["0", "1"]


def test_noise_features_score_at_chance_level():
    features, labels = make_dataset(80, 1500)
    scores = select_stable_features(NoisySelector(15), features, labels, None, 5, 0, 1).scores
    assert scores["accuracy"][0] < 0.65


def test_grouped_folds_prevent_group_leakage():
    features, _ = make_dataset(120, 6)
    groups = np.arange(120) % 20
    features = features / 20 + np.random.default_rng(1).normal(size=(20, 6))[groups]
    labels = np.array(["a", "b"], object)[groups % 2]
    ungrouped_accuracy, grouped_accuracy = (
        select_stable_features(NoisySelector(6), features, labels, fold_groups, 5, 0, 1).scores[
            "accuracy"
        ][1]
        for fold_groups in (None, groups)
    )
    assert ungrouped_accuracy > 0.95 > 0.8 > grouped_accuracy
