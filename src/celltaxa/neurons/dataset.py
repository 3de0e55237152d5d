"""The workflow's dataset table: `file`, `label` and `archive`, then numeric features."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.errors import InputError, format_examples
from celltaxa.io.checksum import compute_checksum
from celltaxa.io.csv_writer import unescape_formula
from celltaxa.io.intermediate_files import read_results
from celltaxa.io.table import Table
from celltaxa.labels.unlabelled import UNLABELLED
from celltaxa.neurons.column_filters import POSE_DEPENDENT, find_artifact_columns
from celltaxa.neurons.loading import read_neurons
from celltaxa.neurons.sample import Neurons

logger = logging.getLogger(__name__)

DatasetConfig = Mapping[str, Any]

_TEXT_COLUMNS = ["file", "label", "archive"]
_NEUROMORPHO_SOURCES = {"uploaded_before", "manifest"}
# NeuroMorpho.Org has revised its labels, so the paper's neuron count is matched only approximately.
_PAPER_NEURON_COUNT, _PAPER_FEATURE_COUNT, _PAPER_CLASS_COUNT = 5862, 43, 7


def build_dataset_table(neurons: Neurons) -> pd.DataFrame:
    """Return the dataset table: the text columns, then the features."""
    text = pd.DataFrame({"file": neurons.files, "label": neurons.labels, "archive": neurons.groups})
    features = neurons.features.drop(columns=_TEXT_COLUMNS, errors="ignore")
    return text.join(features.reset_index(drop=True))


def load_neurons(path: str | Path) -> Neurons:
    """Read a dataset table from a TSV file."""
    table = pd.read_csv(
        path,
        sep="\t",
        converters=dict.fromkeys(_TEXT_COLUMNS, unescape_formula),
        na_filter=False,  # A type may be called NA.
        float_precision="round_trip",
    )
    labels, archives = (
        np.array([text or None for text in table[name]], dtype=object) for name in _TEXT_COLUMNS[1:]
    )
    features = (
        table.drop(columns=_TEXT_COLUMNS)
        .replace("", "nan")
        .astype(float)
        .rename(columns=unescape_formula)
    )
    return Neurons(table["file"].tolist(), labels, archives, features)


def read_dataset(
    dataset_config: DatasetConfig, feature_table: str, label_table: str | None
) -> pd.DataFrame:
    """Join features with labels and archives. The paper's methods get all 43 functions."""
    archive_column = dataset_config.get("archive", "archive")
    neurons = read_neurons(
        feature_table,
        **get_label_options(dataset_config, label_table),
        require_labels="reference" not in dataset_config,
        group=archive_column,
        excluded_reasons=(),
    )
    if "archive" in dataset_config and pd.isna(neurons.groups).all():
        raise InputError(f"Neither the labels nor the features have a column {archive_column!r}.")
    if len(classes := set(neurons.labels) - {None}) < 2 and "reference" not in dataset_config:
        raise InputError(
            f"Two or more classes are needed. Found {format_examples(classes) or 'none'}."
        )
    dataset = build_dataset_table(neurons)
    return dataset.dropna(subset="label") if dataset_config.get("drop_unlabelled") else dataset


def describe_dataset(neurons: Neurons, is_traced: bool, scale: float, threads: int) -> pd.DataFrame:
    """Return the dataset table with the features that `celltaxa classify` would use."""
    if is_traced:
        features = read_neurons(neurons.files, scale=scale, threads=threads).features
    else:
        features = neurons.features.drop(
            columns=list(find_artifact_columns(neurons.features, [POSE_DEPENDENT]))
        )
    return build_dataset_table(replace(neurons, features=features))


def get_tracing_source(input_files: Mapping[str, Any]) -> str | list[str]:
    """Return a dataset's directory, or the files in its `listing`; [] for a feature table."""
    if "listing" in input_files:
        return Table(input_files["listing"]).read_text_frame()["file"].tolist()
    return input_files.get("folder", [])


def get_label_options(dataset_config: DatasetConfig, label_table: str | None) -> dict[str, Any]:
    return {
        "labels": label_table or dataset_config.get("labels"),
        "label_column": dataset_config.get("label_column"),
        "unlabelled": dataset_config.get("unlabelled", UNLABELLED),
    }


def summarise_dataset(
    dataset: pd.DataFrame, dataset_config: DatasetConfig, feature_table: str, problem_count: int
) -> dict[str, Any]:
    """Return the content of the dataset's summary.json."""
    unlabelled_count = int(dataset.label.isna().sum())
    reason = f"{unlabelled_count:,} neurons have no label, so they are labelled instead"
    feature_count = dataset.shape[1] - len(_TEXT_COLUMNS)
    return {
        "neurons": len(dataset),
        "features": feature_count,
        "classes": dataset.label.value_counts().to_dict(),
        "unlabelled": unlabelled_count,
        "left_out": reason if unlabelled_count else None,
        "missing_or_broken": problem_count,
        "simulated": "simulate" in dataset_config["source"],
        "paper_data": bool(_NEUROMORPHO_SOURCES & dataset_config["source"].keys())
        and (feature_count, dataset.label.nunique()) == (_PAPER_FEATURE_COUNT, _PAPER_CLASS_COUNT)
        and _PAPER_NEURON_COUNT / 2 <= len(dataset) <= _PAPER_NEURON_COUNT * 2,
        "credit": dataset_config.get("credit", ""),
        "sha256": {Path(feature_table).name: compute_checksum(feature_table)},
    }


def build_problem_table(problems: Mapping[str, str]) -> pd.DataFrame:
    """Return a table of the missing, invalid or skipped files, with the cause of each."""
    return pd.DataFrame(problems.items(), columns=["file", "problem"])


def read_problem_tables(paths: Sequence[str]) -> pd.DataFrame:
    problems = read_results(*paths) if paths else build_problem_table({})
    if len(problems):
        logger.warning(
            "Continuing without %d missing, broken or skipped files: see problems.tsv.",
            len(problems),
        )
    return problems
