"""Load a dataset of cells from its config."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.array_types import Labels, Mask
from celltaxa.cells.io.contents import ReadOptions
from celltaxa.cells.io.formats import list_input_files
from celltaxa.cells.io.spatial import find_spatial_output
from celltaxa.cells.loading import SampleLoader, read_label_table
from celltaxa.cells.sample import Sample
from celltaxa.cells.sample_selection import SampleSelector
from celltaxa.errors import InputError, format_examples
from celltaxa.io.checksum import compute_checksum, verify_checksums
from celltaxa.io.read_errors import add_path_to_errors
from celltaxa.labels.normalization import clean_labels
from celltaxa.labels.unlabelled import UNLABELLED

log = logging.getLogger(__name__)

DatasetConfig = Mapping[str, Any]
"""The config of one dataset, or of its reference."""


def get_local_matrix_path(dataset_config: DatasetConfig) -> Path | None:
    """Return the matrix path of a dataset that needs no download."""
    source = dataset_config["source"]
    if "bundled" in source:
        # In the package, since Snakemake cannot read a binary file from a workflow's git tag.
        return Path(__file__).parents[1] / "example" / source["bundled"]
    return Path(source["path"]) if "path" in source else None


def read_dataset(
    dataset_config: DatasetConfig,
    matrix_path: Path,
    label_path: str | None,
    selector: SampleSelector | None = None,
) -> Sample:
    """Return the cells in file order, or only those of `selector`.

    With `labels: {}`, the label column is detected from its header.
    """
    label_config = dataset_config.get("labels", {})
    unlabelled = dataset_config.get("unlabelled", UNLABELLED)
    label_column, table, labels_by_cell = label_config.get("column"), None, {}
    if label_path and "characteristic" in label_config:
        # Deferred, because GEOparse is slow to import.
        from celltaxa.datasets.geo import read_characteristic

        labels_by_cell = read_characteristic(Path(label_path), **label_config)
    elif label_path:
        label_column, table = None, read_label_table(label_path, label_column)
    batch_key, cluster_key = dataset_config.get("batch"), dataset_config.get("clusters")
    obs_columns = (label_column, batch_key, cluster_key, dataset_config.get("sample_column"))
    read_options = ReadOptions(
        dataset_config.get("cells_in"),
        list(labels_by_cell),
        metadata_columns=[column for column in obs_columns if column],
        annotation_columns=dataset_config.get("annotation_columns", ()),
        layer=dataset_config.get("layer"),
    )
    # The samples of a merged object may share barcodes, so only the selected ones are checked.
    loader = SampleLoader(
        matrix_path, table, read_options, selector is None, cluster_key=cluster_key
    )

    cell_names = loader.cells
    if "pattern" in label_config:
        labels = clean_labels(_extract_labels(label_config["pattern"], cell_names), unlabelled)
    elif labels_by_cell:
        labels = clean_labels(map(labels_by_cell.get, cell_names), unlabelled)
    elif "labels" in dataset_config:
        labels = loader.read_labels(label_column, unlabelled)
    else:
        labels = np.full(len(cell_names), None)
    for relabel_config in dataset_config.get("relabel", []):
        _relabel_cells(labels, cell_names, relabel_config)

    keep_pattern = _compile_pattern(dataset_config.get("keep", ""))
    keep_mask = np.array(list(map(keep_pattern.search, cell_names)), bool)
    if selector:
        with add_path_to_errors(matrix_path):
            keep_mask &= _select_sample_cells(selector, loader.matrices[0].cells)
    if dataset_config.get("drop_unlabelled"):
        keep_mask &= pd.notna(labels)
    classes = set(labels[keep_mask]) - {None}
    has_other_source = bool({"reference", "markers"} & dataset_config.keys())
    needs_labels = "labels" in dataset_config and not has_other_source
    if not keep_mask.any() or (needs_labels and len(classes) < 2):
        raise InputError(
            f"{matrix_path}: two or more classes are needed, but the {keep_mask.sum()} cells kept "
            f"have {format_examples(classes) or 'no label'}. Check `labels` and `keep` against the "
            f"cell names: {format_examples(cell_names)}."
        )
    # The other methods of the comparison do not validate their input.
    if not np.isfinite(loader.matrices[0].sampled_rows.data).all():
        raise InputError(
            f"{matrix_path}: holds missing or infinite values. Write 0 for 'not detected'."
        )
    return loader.build_sample(labels, batch_key, cluster_key, keep_mask)


def summarize_dataset(
    sample: Sample,
    dataset_config: DatasetConfig,
    matrix_path: Path,
    receipts: Sequence[DatasetConfig],
) -> dict[str, Any]:
    """Return the content of summary.json: sizes, checksums and differences from `expected`."""
    class_sizes = pd.Series(sample.labels).value_counts().sort_index()
    counts = {"cells": len(sample.cells), "genes": len(sample.genes), "classes": len(class_sizes)}
    expected_counts = {
        key: count for key, count in dataset_config.get("expected", {}).items() if key in counts
    }
    differences = [
        f"{counts[key]} {key}, not {expected_count}"
        for key, expected_count in expected_counts.items()
        if counts[key] != expected_count
    ]
    if differences:
        log.warning("%s has %s. Continuing.", matrix_path.name, "; ".join(differences))
    source = dataset_config["source"]
    if "path" in source:
        verify_checksums(matrix_path, source)
    digests = {receipt["file"]: receipt["sha256"] for receipt in receipts}
    matrix_digest = digests.get(matrix_path.name) or _compute_matrix_digest(matrix_path)
    return counts | {
        "unlabelled": int(pd.isna(sample.labels).sum()),
        "class_sizes": class_sizes.to_dict(),
        "expected": expected_counts,
        "differences": differences + [text for each in receipts for text in each["differences"]],
        "source": source.get("geo", matrix_path.name),
        "labels_are": dataset_config.get("labels_are", ""),
        "credit": dataset_config.get("credit", ""),
        "sha256": {matrix_path.name: matrix_digest} | digests,
    }


def _compute_matrix_digest(path: Path) -> str:
    """Hash `path`, or only the matrix in a spatial platform's directory, without its images."""
    matrix_file = list_input_files(path)[0] if path.is_dir() else path
    return compute_checksum(matrix_file if find_spatial_output(matrix_file) else path)


def _select_sample_cells(selector: SampleSelector, obs: pd.DataFrame) -> Mask:
    mask = selector.select_cells(obs)
    if not (names := obs.index[mask]).is_unique:
        duplicates = format_examples(names[names.duplicated()].unique())
        raise InputError(f"duplicate cell names in one sample: {duplicates}. Rename them.")
    return mask


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f"{pattern!r} is not a regular expression: {error}.") from error


def _extract_labels(pattern: str, cell_names: pd.Index) -> list[str | None]:
    """Return the first group of `pattern` in each name, or the whole match if it has no group."""
    compiled = _compile_pattern(pattern)
    return [match and match[min(1, compiled.groups)] for match in map(compiled.search, cell_names)]


def _relabel_cells(labels: Labels, cell_names: pd.Index, relabel_config: DatasetConfig) -> None:
    """Apply one item of the config key `relabel` to `labels`, in place."""
    prefix, template = relabel_config.get("prefix", ""), relabel_config["to"]
    requested_names = pd.Index([f"{prefix}{cell}" for cell in relabel_config["cells"]])
    if (missing := requested_names.difference(cell_names)).size:
        log.warning(
            "%d cells to relabel are not in the data: %s", len(missing), format_examples(missing)
        )
    for index in np.flatnonzero(cell_names.isin(requested_names)):
        if labels[index] is not None or "{label}" not in template:
            labels[index] = template.replace("{label}", labels[index] or "")
