"""Evaluate label transfer from a reference study to a query study."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from celltaxa.array_types import Indices
from celltaxa.cells.dataset import DatasetConfig
from celltaxa.cells.genes.matching import match_genes
from celltaxa.cells.io.column_mapping import map_columns
from celltaxa.cells.job_inputs import InputPaths, read_job_dataset
from celltaxa.cells.job_references import fit_reference
from celltaxa.cells.pipeline import annotate_sample
from celltaxa.cells.preprocessing.normalization import to_linear_scale
from celltaxa.cells.sample import Sample
from celltaxa.errors import InputError, format_examples
from celltaxa.evaluation.cells.datasets import check_finite, write_cells
from celltaxa.evaluation.cells.expression import detect_expression_scale
from celltaxa.evaluation.cells.predictions import Predictions
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.io.job_log import get_peak_memory_mb
from celltaxa.labels.normalization import compute_label_key

log = logging.getLogger(__name__)

_MIN_SHARED_GENES = 2  # A method that needs more raises its own error.


def concatenate_studies(reference: Sample, query: Sample, path: str | Path) -> Trials:
    """Write the reference's labelled cells, then the query's cells, on their shared genes."""
    match = match_genes(reference.genes, query.genes)
    match.require_shared_genes(_MIN_SHARED_GENES, reference.name, query.name)
    log.info("%s", match.summary)
    train_indices = np.flatnonzero(pd.notna(reference.labels))
    train_labels = reference.labels[train_indices]
    label_by_key = {compute_label_key(label): label for label in set(train_labels)}
    label_mapping = {
        label: label_by_key.get(compute_label_key(label), label) for label in set(query.labels)
    }
    if not set(label_by_key.values()) & set(label_mapping.values()):
        raise InputError(
            f"The query {query.name} and the reference {reference.name} have no label in common, "
            f"so the transfer cannot be scored: {format_examples(pd.unique(query.labels))} against "
            f"{format_examples(pd.unique(train_labels))}. Use the same class names in both, or "
            "omit `labels` to annotate the query."
        )
    values = sparse.vstack(
        [
            _aggregate_shared_genes(reference, match.query_groups)[train_indices],
            _aggregate_shared_genes(query, match.reference_groups),
        ],
        format="csr",
    )
    group_codes = np.repeat([-1, 0], [len(train_indices), len(query.cells)])
    labels = np.concatenate([train_labels, pd.Series(query.labels).map(label_mapping)])
    batches = np.array(["reference", "query"], dtype=object)[group_codes + 1]
    first_gene_indices = np.unique(match.query_groups, return_index=True)[1][-len(match.names) :]
    gene_names = reference.genes.index[first_gene_indices]
    cell_names = pd.RangeIndex(len(labels)).astype(str)
    write_cells(path, values, cell_names, gene_names, label=labels, batch=batches)
    class_codes, class_names = pd.factorize(labels, sort=True)
    return Trials(list(class_names), class_codes.astype(np.int64), ["query"], group_codes)


def transfer_labels(
    dataset_config: DatasetConfig,
    reference_config: DatasetConfig,
    files: InputPaths,
    trials: Trials,
    threads: int,
) -> Predictions:
    """Annotate the query as `celltaxa annotate --reference` does, and return its `best_guess`."""
    start_time = time.perf_counter()
    reference = fit_reference(reference_config, files, threads)
    query = read_job_dataset(dataset_config, files)
    unlabelled_query = replace(query, labels=np.full(len(query.cells), None))
    result = annotate_sample(unlabelled_query, reference=reference, threads=threads)
    (run,) = trials.list_runs()
    predictions = Predictions(
        seconds=time.perf_counter() - start_time, peak_mb=get_peak_memory_mb()
    )
    predictions.add_run(run, trials.encode_test_labels(run, result.best_guesses))
    return predictions


def _aggregate_shared_genes(sample: Sample, gene_groups: Indices) -> sparse.csr_array:
    """Sum the genes of each group on a linear scale, which makes the two studies comparable."""
    values = sample.read_block(slice(None))
    check_finite(values, sample.name)
    return map_columns(to_linear_scale(values, detect_expression_scale(values)), gene_groups)
