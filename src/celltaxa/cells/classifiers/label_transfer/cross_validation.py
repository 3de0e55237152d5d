"""Cross-validate label transfer within a reference."""

import numpy as np
from scipy import sparse

from celltaxa.array_types import Indices
from celltaxa.cells.classifiers.label_transfer.discriminant import (
    Discriminant,
    compute_class_profiles,
)
from celltaxa.cells.preprocessing.normalization import log_normalize
from celltaxa.model_selection.folds import assign_stratified_folds, to_folds

_FOLD_COUNT = 3  # Each fold costs as much as the fit for one query.


def predict_out_of_fold(values: sparse.csr_array, class_codes: Indices) -> Indices:
    """Return each cell's class, from genes and a model fitted without it, with no smoothing."""
    logs, y_pred = log_normalize(values), np.empty_like(class_codes)
    is_state_gene = np.zeros(values.shape[1], bool)  # One study has no study effect.
    for train, test in to_folds(assign_stratified_folds(class_codes, _FOLD_COUNT)):
        classes, train_codes = np.unique(class_codes[train], return_inverse=True)
        y_pred[test] = classes[0]
        if len(classes) > 1:
            train_logs = logs[train]
            profiles = compute_class_profiles(train_logs, train_codes, is_state_gene)
            model = Discriminant(train_logs, train_codes, profiles)
            cells = model.standardize_cells(logs[test][:, model.gene_indices].toarray())
            y_pred[test] = classes[(cells @ model.compute_axes()).argmax(axis=1)]
    return y_pred
