"""Compare the CPU time of `model_selection.metrics` with scikit-learn's: the import and one call.

python benchmarks/metrics_speed.py
"""

import subprocess
import sys
import time
import timeit
from functools import partial

import numpy as np
from sklearn import metrics

from celltaxa.model_selection.metrics import compute_classification_scores

CELL_COUNT, CLASS_COUNT, CALL_COUNT = 1000, 10, 200


def score_with_sklearn(y_true: np.ndarray, y_pred: np.ndarray) -> dict[str, float]:
    return {
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
        "macro_f1": metrics.f1_score(y_true, y_pred, average="macro"),
    }


def measure_import_seconds(module: str) -> float:
    code = f"import time, {module}; print(time.process_time())"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def main() -> None:
    y_true, y_pred = np.random.default_rng(0).integers(CLASS_COUNT, size=(2, CELL_COUNT))
    functions = {
        compute_classification_scores.__module__: compute_classification_scores,
        "sklearn.metrics": score_with_sklearn,
    }
    for module, function in functions.items():
        call = partial(function, y_true, y_pred)
        call_ms = (
            1000 * timeit.timeit(call, timer=time.process_time, number=CALL_COUNT) / CALL_COUNT
        )
        print(f"{module}: import {measure_import_seconds(module):.2f} s, call {call_ms:.2f} ms")


if __name__ == "__main__":
    main()
