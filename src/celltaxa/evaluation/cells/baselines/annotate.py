"""The semi-supervised classifier of `celltaxa annotate`, as a method of the comparison."""

from collections.abc import Callable

import numpy as np
from anndata import AnnData

from celltaxa.array_types import Indices
from celltaxa.cells.classifiers.semi_supervised.classifier import SemiSupervisedClassifier
from celltaxa.cells.preprocessing.embedding import embed_sample
from celltaxa.cells.sample import Sample
from celltaxa.evaluation.cells.baselines.majority import predict_majority_class


def fit(cells: AnnData) -> Callable[[Indices], Indices]:
    """Embed the cells once. The result maps class codes, -1 for unlabelled, to predicted codes."""
    embedding = embed_sample(
        Sample("cells", cells.X, cells.obs_names, cells.var[[]], np.full(cells.n_obs, None))
    )

    def predict(masked_codes: Indices) -> Indices:
        # All-zero cells are not in the embedding, and keep the majority class.
        y_pred = predict_majority_class(masked_codes)
        if (codes := masked_codes[embedding.cell_indices]).max() >= 0:
            labels = np.array([code if code >= 0 else None for code in codes], dtype=object)
            output = SemiSupervisedClassifier(labels).score_cells(embedding)
            y_pred[embedding.cell_indices] = output.classes[output.scores.argmax(axis=1)]
        return np.where(masked_codes >= 0, masked_codes, y_pred)

    return predict
