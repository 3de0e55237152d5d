"""The semi-supervised classifier."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from celltaxa.array_types import Labels
from celltaxa.cells.classifiers.base import ClassifierOutput, NoveltyFeatures
from celltaxa.cells.classifiers.semi_supervised.novelty_features import (
    compute_novelty_features,
    estimate_unseen_class_rate,
)
from celltaxa.cells.classifiers.semi_supervised.stacking import predict_stacked
from celltaxa.cells.preprocessing.embedding import Embedding


@dataclass(frozen=True)
class SemiSupervisedClassifier:
    """A labelled cell is scored without its own label. With one class, only novelty varies."""

    labels: Labels
    """In embedding order, with None for an unlabelled cell."""

    @threadpool_limits.wrap(1)
    def score_cells(self, embedding: Embedding) -> ClassifierOutput:
        class_codes, classes = pd.factorize(self.labels, sort=True)
        stacked = predict_stacked(embedding, class_codes)
        features = NoveltyFeatures(
            blocks=(compute_novelty_features(embedding, class_codes, stacked),),
            group_codes=np.arange(embedding.sketch_size),
            unseen_class_rate=estimate_unseen_class_rate(class_codes),
        )
        return ClassifierOutput(
            "semi_supervised",
            classes,
            stacked.probabilities,
            features,
            is_cross_validated=True,
            is_mislabelled=stacked.is_mislabelled,
        )
