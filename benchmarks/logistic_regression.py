"""Compare `fit_logistic_regression` with scikit-learn's LogisticRegression on the same problems.

python benchmarks/logistic_regression.py

All fits run on one thread, as in `annotate`. scikit-learn's default tolerance stops earlier than
celltaxa does, so `sklearn_strict` repeats it with a lower one. Times are the minimum CPU seconds
over repeats. `max_difference` is the largest absolute difference in a probability between celltaxa
and scikit-learn's default, and `..._error` is that from a fit run to convergence. The import time
is what scikit-learn adds to the imports that `annotate` already needs.
"""

import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from cell_datasets import write_results
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from celltaxa.cells.classifiers.linear import _L2_PENALTY, compute_logits, fit_logistic_regression

FEATURE_COUNT = 104
CELL_COUNTS = (100, 1000, 10_000)
CLASS_COUNTS = (5, 15, 30)
TEST_CELL_COUNT = 2000
CLASS_SEPARATION = 1.5  # The ratio of the between-class to the within-class standard deviation.
REPEAT_COUNT = 5
STRICT_TOLERANCE, CONVERGED_TOLERANCE = 1e-6, 1e-10
MAX_ITERATIONS = 5000
IMPORT_TIMING_SCRIPT = """
import time, celltaxa.cli.main, celltaxa.cells.pipeline, scipy.optimize
start_time = time.process_time()
from sklearn.linear_model import LogisticRegression
print(time.process_time() - start_time)
"""


def simulate_features(cell_count: int, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors and their class codes. The first `class_count` cells cover all classes.

    As in an embedding, the k-th component's variance and the k-th class's size are both about 1/k.
    """
    rng = np.random.default_rng(0)
    sizes = 1 / np.arange(1, class_count + 1)
    class_codes = rng.choice(class_count, cell_count, p=sizes / sizes.sum())
    class_codes[:class_count] = np.arange(class_count)
    centroids = rng.normal(0, CLASS_SEPARATION, (class_count, FEATURE_COUNT))
    features = centroids[class_codes] + rng.normal(size=(cell_count, FEATURE_COUNT))
    features /= np.sqrt(np.arange(1, FEATURE_COUNT + 1))
    return normalize(features).astype(np.float32), class_codes


def fit_sklearn(features: np.ndarray, class_codes: np.ndarray, **settings: float) -> np.ndarray:
    """Return a model in celltaxa's layout. The intercept is a feature, so that it is penalised."""
    design = np.column_stack([features, np.ones(len(features), features.dtype)])
    model = LogisticRegression(
        C=1 / _L2_PENALTY, class_weight="balanced", fit_intercept=False, max_iter=MAX_ITERATIONS
    )
    return model.set_params(**settings).fit(design, class_codes).coef_.T


def time_call(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, timer=time.process_time, repeat=REPEAT_COUNT, number=1))


def compare_fits(cell_count: int, class_count: int) -> dict[str, float]:
    features, class_codes = simulate_features(cell_count + TEST_CELL_COUNT, class_count)
    train, y_train = features[:cell_count], class_codes[:cell_count]
    fits = {
        "celltaxa": lambda: fit_logistic_regression(train, y_train, class_count),
        "sklearn": lambda: fit_sklearn(train, y_train),
        "sklearn_strict": lambda: fit_sklearn(train, y_train, tol=STRICT_TOLERANCE),
    }

    def predict_proba(model: np.ndarray) -> np.ndarray:
        return softmax(compute_logits(model, features), axis=1)

    expected = predict_proba(fit_sklearn(train.astype(float), y_train, tol=CONVERGED_TOLERANCE))
    probabilities = {name: predict_proba(fit()) for name, fit in fits.items()}
    row = {f"{name}_seconds": time_call(fit) for name, fit in fits.items()}
    row["max_difference"] = np.abs(probabilities["celltaxa"] - probabilities["sklearn"]).max()
    return row | {f"{name}_error": np.abs(probabilities[name] - expected).max() for name in fits}


def time_sklearn_import() -> float:
    command = [sys.executable, "-c", IMPORT_TIMING_SCRIPT]
    return min(float(subprocess.check_output(command)) for _ in range(REPEAT_COUNT))


def main() -> None:
    with threadpool_limits(1):
        rows = {shape: compare_fits(*shape) for shape in product(CELL_COUNTS, CLASS_COUNTS)}
    table = pd.DataFrame(rows).T.rename_axis(["cells", "classes"])
    write_results(
        table.assign(sklearn_import_seconds=time_sklearn_import()), "logistic_regression", 4
    )


if __name__ == "__main__":
    main()
