import numpy as np

from celltaxa.labels.result import Result

RESULT = Result(
    names=np.array(["a", "b", "c"], dtype=object),
    classes=np.array(["x", "y"], dtype=object),
    given_labels=np.array(["x", None, None], dtype=object),
    probabilities=np.array([[0.0, 0.1], [0.1, 0.2], [0.1, 0.9]]),
    predicted_indices=np.array([1, 1, 1]),
    is_unknown=np.array([True, True, False]),
    notes=np.array(["", "", ""], dtype=object),
)


def test_given_labels_override_predictions():
    assert RESULT.table().to_dict("list") == {
        "name": ["a", "b", "c"],
        "label": ["x", "unknown", "y"],
        "best_guess": ["x", "y", "y"],
        "confidence": [1.0, 0.2, 0.9],
        "source": ["given", "predicted", "predicted"],
    }


def test_given_label_has_one_hot_probabilities():
    assert RESULT.probability_table().to_dict("list") == {
        "name": ["a", "b", "c"],
        "x": [1.0, 0.1, 0.1],
        "y": [0.0, 0.2, 0.9],
    }
