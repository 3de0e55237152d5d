import numpy as np
import pytest
from scipy.stats import binomtest

from celltaxa.model_selection.recall import build_recall_table


def test_recall_table_matches_counts_and_scipy_wilson_interval():
    true_codes = np.array([0, 0, 0, 0, 1, 1, 2])
    predicted_codes = np.array([0, 0, 0, 1, 1, 1, 1])
    a, b, singleton = build_recall_table(
        np.array(list("abc"), object), true_codes, predicted_codes
    ).itertuples()
    assert (a.labelled, a.recall, a.precision, a.mistaken_for) == (4, 0.75, 1, "b")
    wilson = binomtest(3, 4).proportion_ci(method="wilson")
    assert (a.recall_low, a.recall_high) == pytest.approx(wilson, abs=1e-3)
    assert (b.recall, b.precision) == (1, 0.5)
    assert np.isnan(singleton.recall)
