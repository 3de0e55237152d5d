"""`celltaxa.classify`, the Python entry point, which the command also calls."""

from collections.abc import Collection

from threadpoolctl import threadpool_limits

from celltaxa.errors import InputError
from celltaxa.labels.label_table import LabelSource
from celltaxa.labels.unlabelled import UNLABELLED
from celltaxa.neurons.loading import Source, has_column, read_neurons
from celltaxa.neurons.pipeline import label_neurons
from celltaxa.neurons.reference import NeuronReference, read_reference
from celltaxa.neurons.result import Classification


def classify(
    source: Source,
    labels: LabelSource | None = None,
    *,
    reference: Source | NeuronReference | None = None,
    reference_labels: LabelSource | None = None,
    label_column: str | None = None,
    unlabelled: Collection[str] = UNLABELLED,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
    scale: float = 1.0,
    threads: int | None = None,
) -> Classification:
    """Label every neuron from the labels of some, from a reference, or from both.

    Parameters
    ----------
    source
        A directory or a list of tracings (SWC or Neurolucida ASC), or a table with a row of
        features for each neuron, as a path or a DataFrame.
    labels
        A table of names and labels (a path, DataFrame, Series or dict), or a column of `source`.
    reference
        A `NeuronReference`, the path of a saved one, or labelled neurons in any form of `source`.
    reference_labels
        Labels for `reference`, if it does not hold its own.
    label_column
        The column of a label table, or of `reference`, that holds the labels. By default it is
        `label`, `cell_type` or similar.
    unlabelled
        Labels that mean "no label", in any letter case. A blank or missing one always does.
    ignore, keep
        Numeric columns of `source` that are not features, or that are although they look like ids.
    scale
        Micrometres per unit of the tracings of `source`.
    threads
        The number of cores to use; by default, all.

    Returns
    -------
    Classification
        Its `table()` has a row per neuron, and `probability_table()` a column per class. Its
        `reference` has each class's cross-validated `recall`, and can be saved.
    """
    if reference is None and reference_labels is not None:
        raise InputError("--reference-labels requires --reference.")
    reference_neurons = None
    if reference is not None:
        # label_column may name a column of the query's labels, of the reference's, or of both.
        reference_table = reference if reference_labels is None else reference_labels
        in_query = bool(label_column and has_column(labels, label_column))
        in_reference = bool(label_column and has_column(reference_table, label_column))
        reference_column = None if in_query and not in_reference else label_column
        reference_neurons = read_reference(
            reference, reference_labels, reference_column, unlabelled, threads
        )
        label_column = None if in_reference and not in_query else label_column
    sample = read_neurons(
        source,
        labels,
        label_column=label_column,
        require_labels=reference_neurons is None,
        unlabelled=unlabelled,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        keep=[keep] if isinstance(keep, str) else keep,
        scale=scale,
        threads=threads,
    )
    with threadpool_limits(threads):
        return label_neurons(sample, reference_neurons)
