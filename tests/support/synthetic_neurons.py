"""A small feature table with imbalanced classes and special characters in its names."""

import numpy as np
import pandas as pd
from synthetic_results import read_bundled_yaml

from celltaxa.neurons.sample import Neurons

CLASS_SIZES = {"$x^$": 30, "Pyramidal": 24, "01": 9, "pair": 2, "single": 1}
SUMMARY = {"simulated": True, "paper_data": False, "left_out": None}
SPLIT_SETTINGS = {"replicates": 2, "test_fraction": 1 / 3, "min_archives": 3, "seed": 0}
_REGISTRY = read_bundled_yaml("workflow/neuron_methods.yaml")


def get_method_config(name):
    methods = _REGISTRY["selectors"] | _REGISTRY["classifiers"]
    return {"name": name, "target": methods[name]["target"], "settings": {}}


def create_neurons():
    rng = np.random.default_rng(0)
    class_codes = np.repeat(range(len(CLASS_SIZES)), list(CLASS_SIZES.values()))
    values = rng.normal(size=(len(class_codes), 6))
    values += 1.2 * rng.normal(size=(len(CLASS_SIZES), 6))[class_codes]
    values[::11, 2] = np.nan
    return Neurons(
        [f"n{index:02}" for index in range(len(class_codes))],
        np.array(list(CLASS_SIZES), object)[class_codes],
        rng.choice(np.array([*"abcde", None], object), len(class_codes)),
        pd.DataFrame(values).add_prefix("$f"),
    )
