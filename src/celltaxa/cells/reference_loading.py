"""Load a saved reference, or fit one on a labelled matrix."""

from collections.abc import Collection
from pathlib import Path

from celltaxa.cells.io.contents import ReadOptions
from celltaxa.cells.io.matrix import Source
from celltaxa.cells.loading import SampleLoader, read_label_table
from celltaxa.cells.reference import Reference
from celltaxa.errors import InputError
from celltaxa.labels.label_table import LabelSource
from celltaxa.labels.saved_reference import is_saved_reference
from celltaxa.labels.unlabelled import UNLABELLED


def load_reference(
    source: "Source | Reference",
    *,
    labels: LabelSource | None = None,
    label_column: str | None = None,
    is_column_optional: bool = False,
    layer: str | None = None,
    unlabelled: Collection[str] = UNLABELLED,
    threads: int | None = None,
) -> Reference:
    """Return the reference that `source` is, stores, or has the labelled cells for.

    `labels` is a label table or a column of the matrix. With `is_column_optional`, `label_column`
    may belong to another input: if it is absent, the default label column is used.
    """
    if isinstance(source, Reference):
        _reject_fit_options("reference", labels=labels, layer=layer)
        return source
    if isinstance(source, str | Path) and is_saved_reference(source):
        _reject_fit_options(str(source), labels=labels, layer=layer)
        return Reference.load(source)
    table = read_label_table(labels, label_column)
    if table is None and labels is not None:
        label_column, is_column_optional = str(labels), False
    read_options = ReadOptions(metadata_columns=[label_column or "label", "cell_type"], layer=layer)
    loader = SampleLoader(source, table, read_options, require_unique_names=table is not None)
    if label_column and is_column_optional and not loader.has_column(label_column):
        loader.table, label_column = read_label_table(labels, None), None
    cell_labels = loader.read_labels(None if table else label_column, unlabelled)
    return Reference.from_sample(loader.build_sample(cell_labels), threads)


def _reject_fit_options(name: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None:
            raise InputError(
                f"{name} is already fitted, so --reference-{option} {value} cannot apply to it."
            )
