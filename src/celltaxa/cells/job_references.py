"""Load the reference and the markers that a workflow job's dataset config names."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.cells.dataset import DatasetConfig, read_dataset
from celltaxa.cells.job_inputs import InputPaths
from celltaxa.cells.job_markers import read_configured_markers
from celltaxa.cells.reference import Reference
from celltaxa.cells.sample import Sample
from celltaxa.errors import InputError
from celltaxa.io.checksum import verify_checksums
from celltaxa.labels.saved_reference import is_saved_reference


def load_label_sources(dataset_config: DatasetConfig, input_paths: InputPaths) -> dict[str, Any]:
    """Load the arguments `reference` and `markers` of `annotate_sample`."""
    reference_path = input_paths.get("reference")
    return {
        "reference": Reference.load(reference_path) if reference_path else None,
        "markers": read_configured_markers(dataset_config),
    }


def fit_reference(
    reference_config: DatasetConfig, input_paths: InputPaths, threads: int
) -> Reference:
    """Fit a reference on a labelled matrix, or load a saved one."""
    reference = _read_reference(reference_config, input_paths)
    return (
        reference if isinstance(reference, Reference) else Reference.from_sample(reference, threads)
    )


def read_reference_cells(reference_config: DatasetConfig, input_paths: InputPaths) -> Sample:
    """Read the training cells of other methods: a whole matrix, or those of a saved reference."""
    if isinstance(reference := _read_reference(reference_config, input_paths), Sample):
        return reference
    labels = np.array(reference.classes, dtype=object)[reference.codes]
    cell_names = pd.RangeIndex(len(labels))
    return Sample(reference.source, reference.values, cell_names, reference.genes, labels)


def _read_reference(reference_config: DatasetConfig, input_paths: InputPaths) -> Reference | Sample:
    path = Path(input_paths["reference_matrix"])
    verify_checksums(path, reference_config["source"])
    if not is_saved_reference(path):
        label_path = input_paths.get("reference_labels")
        return read_dataset({"labels": {}, **reference_config}, path, label_path)
    if layer := reference_config.get("layer"):
        raise InputError(f"{path} is a saved reference, which has no layer {layer!r}.")
    return Reference.load(path)
