"""Score the error, `unknown` and calibration of label transfer and marker scoring.

python benchmarks/transfer.py DATA_DIRECTORY [references|markers]...

Each trial of transfer_trials.py is scored twice: with the bundled parameters, and with parameters
fitted without the trial's tissue.
"""

import logging
import sys
from pathlib import Path

import pandas as pd
from cell_datasets import RESULTS_DIRECTORY, write_results
from fit_noisy_or import fit_noisy_or_parameters
from transfer_trials import Trial, TrialRunner

from celltaxa.cells.classifiers.base import ClassifierName
from celltaxa.cells.classifiers.parameters import Parameters, load_parameters
from celltaxa.cells.classifiers.prediction import calibrate_output
from celltaxa.model_selection.metrics import compute_calibration_error

CLASSIFIER_NAMES: dict[str, ClassifierName] = {
    "references": "label_transfer",
    "markers": "marker_scoring",
}
KEY_COLUMNS = ("kind", "source", "study", "types")
MIN_CLASS_SIZE = 5  # For the balanced error.


def evaluate_cells(trial: Trial, parameters: Parameters) -> pd.DataFrame:
    """Return `is_correct`, `is_unknown` and `confidence` for each cell."""
    prediction = calibrate_output(trial.output, trial.query.embedding, parameters)
    y_pred = prediction.classes[prediction.probabilities.argmax(axis=1)]
    return pd.DataFrame(
        {
            "is_correct": y_pred == trial.query.y_true,
            "is_unknown": prediction.is_unknown,
            "confidence": prediction.confidence,
        }
    )


def score_trial(trial: Trial, parameters: Parameters) -> dict[str, float]:
    cells = evaluate_cells(trial, parameters)
    known_cells = cells[trial.is_known]
    by_class = known_cells["is_correct"].groupby(trial.query.y_true[trial.is_known])
    return {
        "error": 1 - known_cells["is_correct"].mean(),
        "balanced_error": 1 - by_class.mean()[by_class.size() >= MIN_CLASS_SIZE].mean(),
        "wrong_or_unknown": (~known_cells["is_correct"] | known_cells["is_unknown"]).mean(),
        "false_unknown": known_cells["is_unknown"].mean(),
        "new_found": cells["is_unknown"][trial.is_novel].mean(),
        "calibration_error": compute_calibration_error(cells["confidence"], cells["is_correct"]),
    }


def score_trials(trials: list[Trial], tissue_parameters: dict[str, Parameters]) -> pd.DataFrame:
    """Return one row for each trial, in percent, scored with the parameters of its tissue."""
    keys = [tuple(getattr(trial, column) for column in KEY_COLUMNS) for trial in trials]
    rows = [score_trial(trial, tissue_parameters[trial.tissue]) for trial in trials]
    return 100 * pd.DataFrame(rows, pd.MultiIndex.from_tuples(keys, names=KEY_COLUMNS))


def summarize_trials(trials: list[Trial], tissue_parameters: dict[str, Parameters]) -> pd.DataFrame:
    """Return each kind's mean scores, and the calibration error of its pooled cells."""
    means = score_trials(trials, tissue_parameters).groupby("kind").mean()
    for kind in means.index:
        cells = pd.concat(
            evaluate_cells(trial, tissue_parameters[trial.tissue])
            for trial in trials
            if trial.kind == kind
        )
        pooled_error = compute_calibration_error(cells["confidence"], cells["is_correct"])
        means.loc[kind, "pooled_calibration_error"] = 100 * pooled_error
    return means


def run_benchmark(name: str, runner: TrialRunner) -> None:
    main_trials, additional_trials = runner.run_trials(CLASSIFIER_NAMES[name])
    all_trials = main_trials + additional_trials
    tissues = sorted({trial.tissue for trial in main_trials})
    bundled = dict.fromkeys(tissues, load_parameters(CLASSIFIER_NAMES[name]))
    held_out = {
        tissue: fit_noisy_or_parameters([trial for trial in all_trials if trial.tissue != tissue])
        for tissue in tissues
    }
    score_trials(all_trials, bundled).round(1).to_csv(
        RESULTS_DIRECTORY / f"{name}_trials.tsv", sep="\t"
    )
    summaries = {
        "shipped": summarize_trials(main_trials, bundled),
        "tissue held out": summarize_trials(main_trials, held_out),
    }
    if additional_trials:
        summaries["shipped, other pairs"] = summarize_trials(additional_trials, bundled)
    write_results(pd.concat(summaries, names=["weights"]), f"{name}_reliability", 1)


def main(data_directory: Path, names: list[str]) -> None:
    logging.disable(logging.WARNING)
    runner = TrialRunner(data_directory)
    for name in names or CLASSIFIER_NAMES:
        run_benchmark(name, runner)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
