"""The real tracings that the neuron benchmarks use."""

import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from celltaxa.io.atomic_write import write_table
from celltaxa.model_selection.folds import Fold, to_folds
from celltaxa.neurons.pipeline import label_neurons
from celltaxa.neurons.sample import Neurons

MIN_CLASS_SIZE = 14


@contextmanager
def extract_tracings(data_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory that holds the contents of neurons/swc.tar.xz."""
    with tempfile.TemporaryDirectory() as scratch_directory:
        with tarfile.open(data_directory / "neurons" / "swc.tar.xz") as archive:
            archive.extractall(scratch_directory, filter="data")
        yield Path(scratch_directory)


def read_labelled_neurons(data_directory: Path) -> pd.DataFrame:
    """Return `file`, `label` and `source_repo` for the classes of at least `MIN_CLASS_SIZE`."""
    neurons = pd.read_csv(data_directory / "neurons" / "labels.csv")
    keep_mask = neurons.groupby("label")["label"].transform("size") >= MIN_CLASS_SIZE
    neurons = neurons[keep_mask].reset_index(drop=True)
    # A class that only one source has cannot be learnt while that source is held out.
    return neurons.assign(shared=neurons.groupby("label")["source_repo"].transform("nunique") > 1)


def split_by_group(groups: pd.Series) -> list[Fold]:
    """Return leave-one-group-out folds."""
    return to_folds(pd.factorize(groups, sort=True)[0])


def classify_queries(
    train_features: pd.DataFrame, labels: np.ndarray, query_features: pd.DataFrame
) -> pd.DataFrame:
    """Return the output table's rows for `query_features`, with the same index."""
    features = pd.concat([train_features, query_features], ignore_index=True)
    partial_labels = np.array([*labels, *[None] * len(query_features)], dtype=object)
    names = features.index.astype(str).tolist()
    table = label_neurons(
        Neurons(names, partial_labels, np.full(len(names), None), features)
    ).table()
    return table[len(train_features) :].set_index(query_features.index)


def write_results(name: str, table: pd.DataFrame) -> None:
    print(table.round(1).to_string(index=False), flush=True)
    write_table(table.round(1), Path(__file__).parent / "results" / f"{name}.tsv")
