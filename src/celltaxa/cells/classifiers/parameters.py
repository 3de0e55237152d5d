"""Load the classifiers' fitted parameters, which benchmarks/fit_parameters.py generates."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from celltaxa.cells.classifiers.base import ClassifierName
from celltaxa.cells.classifiers.novelty import LinearNovelty, NoisyOrNovelty
from celltaxa.model_selection.calibration import Prior

PARAMETERS_PATH = Path(__file__).with_name("parameters.json")


@dataclass(frozen=True)
class Parameters:
    novelty_model: NoisyOrNovelty | LinearNovelty
    score_scale: float = 1.0
    """The inverse temperature of the softmax."""
    stacking_priors: dict[str, list[Prior]] = field(default_factory=dict)
    """For each semi-supervised learner, the prior on the weight of each of its terms."""


@cache
def load_parameters(classifier_name: ClassifierName) -> Parameters:
    fitted = json.loads(PARAMETERS_PATH.read_text(encoding="utf-8"))[classifier_name]
    if classifier_name != "semi_supervised":
        return Parameters(NoisyOrNovelty(**fitted["novelty_model"]), fitted["score_scale"])
    priors = {
        learner: [Prior(*values) for values in terms]
        for learner, terms in fitted["stacking_priors"].items()
    }
    return Parameters(LinearNovelty(**fitted["novelty_model"]), stacking_priors=priors)
