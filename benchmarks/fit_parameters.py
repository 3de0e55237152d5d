"""Generate parameters.json, the fitted parameters of the cell classifiers.

python benchmarks/fit_parameters.py DATA_DIRECTORY [SECTION]... [--out PATH]

A SECTION is label_transfer, marker_scoring or semi_supervised, and all three are fitted by default.
The other sections are copied from the bundled file, which is overwritten unless --out is given.
"""

import argparse
import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from fit_noisy_or import fit_noisy_or_parameters
from fit_semi_supervised import fit_semi_supervised_parameters
from transfer_trials import TrialRunner

from celltaxa.cells.classifiers.base import ClassifierName
from celltaxa.cells.classifiers.parameters import PARAMETERS_PATH

SECTIONS = sorted(get_args(ClassifierName))


def fit_section(classifier_name: ClassifierName, runner: TrialRunner) -> dict[str, Any]:
    """Return one section of the file, as `load_parameters` reads it."""
    if classifier_name == "semi_supervised":
        section = asdict(fit_semi_supervised_parameters(runner.data_directory))
        del section["score_scale"]
    else:
        main_trials, additional_trials = runner.run_trials(classifier_name)
        section = asdict(fit_noisy_or_parameters(main_trials + additional_trials))
        del section["stacking_priors"]
    return section


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--out", type=Path, default=PARAMETERS_PATH, metavar="PATH")
    options = parser.parse_intermixed_args()
    if invalid_sections := sorted(set(options.sections) - set(SECTIONS)):
        parser.error(f"SECTION must be one of {SECTIONS}, got {invalid_sections}")
    logging.disable(logging.WARNING)
    parameters = json.loads(PARAMETERS_PATH.read_text(encoding="utf-8"))
    runner = TrialRunner(options.data_directory)
    for name in options.sections or SECTIONS:
        parameters[name] = fit_section(name, runner)
        # Written after each section, so that an interrupted run keeps the finished ones.
        text = json.dumps(parameters, indent=1, sort_keys=True, allow_nan=False)
        options.out.write_text(text + "\n", encoding="utf-8")
        print(f"Wrote {name} to {options.out}")


if __name__ == "__main__":
    main()
