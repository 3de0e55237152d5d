"""One dataset, embedded once, with simulated labelling strategies and the baseline classifiers."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from cell_datasets import load_dataset
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from celltaxa.cells.classifiers.base import ClassifierOutput
from celltaxa.cells.classifiers.prediction import calibrate_output
from celltaxa.cells.classifiers.semi_supervised.classifier import SemiSupervisedClassifier
from celltaxa.cells.classifiers.semi_supervised.stacking import predict_stacked
from celltaxa.cells.preprocessing.embedding import embed_sample
from celltaxa.cells.preprocessing.normalization import (
    TARGET_SUM,
    detect_value_kind,
    to_linear_scale,
)
from celltaxa.cells.sample import Sample
from celltaxa.evaluation.cells.splits import sample_train_indices
from celltaxa.model_selection.folds import compute_rank_in_class

LABELS_PER_CLASS = 5
COMPONENT_COUNT = 50


class EmbeddedDataset:
    """`codes` has one class code for each cell, in dataset order, or -1 for an unlabelled cell."""

    def __init__(self, data_directory: Path, name: str, correct_donors: bool = False) -> None:
        adata = load_dataset(data_directory, name)
        self.y_true = pd.factorize(adata.obs["label"], sort=True)[0]
        self.values = sparse.csr_array(adata.X, dtype=np.float32)
        self.donors = adata.obs.get("donor", pd.Series("one", adata.obs_names)).astype(str)
        batches = self.donors.to_numpy() if correct_donors else None
        no_labels = np.full(adata.n_obs, None)
        self.embedding = embed_sample(
            Sample(name, self.values, adata.obs_names, adata.var[[]], no_labels, batches)
        )

    def label_cells(self, cell_indices: np.ndarray) -> np.ndarray:
        """Return codes that are `y_true` at `cell_indices`, and -1 elsewhere."""
        codes = np.full_like(self.y_true, -1)
        codes[cell_indices] = self.y_true[cell_indices]
        return codes

    def label_fraction(self, fraction: float, seed: int) -> np.ndarray:
        return self.label_cells(sample_train_indices(len(self.y_true), fraction, seed))

    def label_random_per_class(self, seed: int, count: int = LABELS_PER_CLASS) -> np.ndarray:
        order = np.random.default_rng(seed).permutation(len(self.y_true))
        return self._label_first_per_class(order, count)

    def label_typical_cells(self) -> np.ndarray:
        """Label the cells nearest to their class centroid, as a user selects them in a plot."""
        centroids = pd.DataFrame(self.pca_scores).groupby(self.y_true).transform("mean").to_numpy()
        order = np.argsort(np.linalg.norm(self.pca_scores - centroids, axis=1))
        return self._label_first_per_class(order, LABELS_PER_CLASS)

    def label_donor(self, donor: str) -> np.ndarray:
        return np.where(self.donors == donor, self.y_true, -1)

    def score_cells(self, codes: np.ndarray) -> ClassifierOutput:
        """Return the semi-supervised classifier's output, in embedding order."""
        labels = np.where(codes >= 0, codes, np.array(None))[self.embedding.cell_indices]
        return SemiSupervisedClassifier(labels).score_cells(self.embedding)

    def annotate_cells(self, codes: np.ndarray) -> pd.DataFrame:
        """Return each cell's calibrated prediction. `is_seen` means that its class has a label."""
        prediction = calibrate_output(self.score_cells(codes), self.embedding)
        table = pd.DataFrame(
            {
                "y_pred": prediction.classes[prediction.probabilities.argmax(axis=1)].astype(int),
                "confidence": prediction.confidence,
                "is_unknown": prediction.is_unknown,
                "is_flagged": prediction.is_mislabelled,
            },
            self.embedding.cell_indices,
        ).sort_index()
        return table.assign(
            y_true=self.y_true,
            y_given=codes,
            is_seen=np.isin(self.y_true, codes),
            is_error=table["y_pred"] != self.y_true,
        )

    @threadpool_limits.wrap(1)
    def predict_classes(self, codes: np.ndarray) -> np.ndarray:
        """Return only `y_pred`, which is faster than `annotate_cells`."""
        classes, rows = pd.Index(np.unique(codes[codes >= 0])), self.embedding.cell_indices
        stacked = predict_stacked(self.embedding, classes.get_indexer(codes[rows]))
        return classes[stacked.probabilities.argmax(axis=1)].to_numpy()[np.argsort(rows)]

    def predict_linear_svm(self, codes: np.ndarray) -> np.ndarray:
        return _fit_predict(LinearSVC(random_state=0), self.log_values, codes)

    def predict_pca_balanced_lr(self, codes: np.ndarray) -> np.ndarray:
        model = LogisticRegression(class_weight="balanced", max_iter=1000)
        return _fit_predict(model, self.pca_scores, codes)

    @cached_property
    def log_values(self) -> sparse.csr_array:
        """log(1 + counts per 10,000)."""
        linear_values = to_linear_scale(self.values, detect_value_kind(self.values))
        return (TARGET_SUM * normalize(linear_values, "l1")).log1p()

    @cached_property
    def pca_scores(self) -> np.ndarray:
        """The principal components of `log_values`, on all genes and without scaling."""
        pca = PCA(COMPONENT_COUNT, svd_solver="arpack", random_state=0)
        return pca.fit_transform(self.log_values)

    def _label_first_per_class(self, order: np.ndarray, count: int) -> np.ndarray:
        return self.label_cells(order[compute_rank_in_class(self.y_true[order]) < count])


def add_label_noise(codes: np.ndarray, noise_rate: float, seed: int) -> np.ndarray:
    """Change the fraction `noise_rate` of the labels, each to another labelled class."""
    rng, labelled = np.random.default_rng(seed), np.flatnonzero(codes >= 0)
    noisy_codes = codes.copy()
    for cell in rng.choice(labelled, round(noise_rate * len(labelled)), replace=False):
        noisy_codes[cell] = rng.choice(np.setdiff1d(codes[labelled], codes[cell]))
    return noisy_codes


def remove_class_labels(codes: np.ndarray, class_code: int) -> np.ndarray:
    return np.where(codes == class_code, -1, codes)


def _fit_predict(model, features, codes: np.ndarray) -> np.ndarray:
    if len(classes := np.unique(codes[codes >= 0])) == 1:
        return np.full_like(codes, classes[0])
    return model.fit(features[codes >= 0], codes[codes >= 0]).predict(features)
