"""Classify a dataset of the workflow from its input files, as `celltaxa classify` does."""

from collections.abc import Mapping
from typing import Any

from celltaxa.neurons.dataset import DatasetConfig, get_label_options, get_tracing_source
from celltaxa.neurons.loading import read_neurons
from celltaxa.neurons.pipeline import label_neurons
from celltaxa.neurons.reference import read_reference
from celltaxa.neurons.result import Classification


def classify_dataset(
    dataset_config: DatasetConfig, input_files: Mapping[str, Any], threads: int
) -> Classification:
    reference = None
    if "reference" in dataset_config:
        reference = read_reference(
            input_files["reference"],
            input_files.get("reference_labels"),
            dataset_config["reference"].get("label_column"),
            threads=threads,
        )
    sample = read_neurons(
        get_tracing_source(input_files) or input_files["features"],
        **get_label_options(dataset_config, input_files.get("labels")),
        require_labels=reference is None,
        scale=dataset_config.get("scale", 1.0),
        threads=threads,
    )
    return label_neurons(sample, reference)
