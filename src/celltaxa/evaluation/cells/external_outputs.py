"""Read an external method's predictions on cells."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from celltaxa.evaluation.blinding import Anonymizer
from celltaxa.evaluation.cells.predictions import Predictions, Run
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.io.intermediate_files import read_json


def read_external_predictions(directory: str, trials: Trials, runs: Sequence[Run]) -> Predictions:
    """Read one CSV file for each of `runs`, and cost.json, from `directory`."""
    anonymizer, predictions = Anonymizer("cell", len(trials.class_codes)), Predictions()
    for run in runs:
        test_indices = np.flatnonzero(~trials.get_train_mask(run))
        labels = anonymizer.read_predictions(
            test_indices, trials.class_names, directory, run.file_stem
        )
        predictions.add_run(run, trials.encode_test_labels(run, labels))
    cost = read_json(Path(directory, "cost.json"))
    predictions.seconds, predictions.peak_mb = cost["seconds"], cost["peak_mb"]
    return predictions
