import pandas as pd

import celltaxa
from celltaxa.datasets.simulated_neurons import DEFAULT_CLASS_SIZES, write_simulated_neurons


def test_simulated_neurons_are_marked_and_measurable(tmp_path):
    write_simulated_neurons(tmp_path, seed=0)
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert labels["label"].value_counts().to_dict() == DEFAULT_CLASS_SIZES
    assert labels["file"].str.startswith("simulated").all()
    assert labels["archive"].str.startswith("simulated").all()
    assert all((tmp_path / file).read_text().startswith("# SIMULATED") for file in labels["file"])
    features = celltaxa.measure(tmp_path)
    medians = features.groupby(labels["label"])[["Length", "Branch_Order"]].median()
    assert medians.idxmax().tolist() == ["motoneuron", "Purkinje"]


def test_simulation_is_deterministic_given_seed(tmp_path):
    node_lines = []
    for index, seed in enumerate((1, 1, 2)):
        write_simulated_neurons(directory := tmp_path / str(index), seed, {"bipolar": 1})
        node_lines.append((directory / "simulated_001.swc").read_text().splitlines()[1:])
    assert node_lines[0] == node_lines[1] != node_lines[2]
