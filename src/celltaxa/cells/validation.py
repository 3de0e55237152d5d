"""Limits on the arguments of `annotate`, checked before any computation."""

from celltaxa.array_types import Labels
from celltaxa.errors import InputError, format_examples

# Far above real use. A column with more distinct values holds identifiers or measurements.
MAX_CLASSES = 1000
MAX_BATCHES = 1000
MAX_SUGGESTIONS = 1000


def check_suggestion_count(suggest: int) -> None:
    if not 0 <= suggest <= MAX_SUGGESTIONS:
        raise InputError(f"suggest={suggest} is out of range. Ask for 1 to {MAX_SUGGESTIONS:,}.")


def check_class_limit(classes: Labels) -> None:
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{len(classes):,} classes are past the limit of {MAX_CLASSES:,}. "
            f"Check that these are the labels: {format_examples(classes)}"
        )


def check_two_classes(labels: Labels, scope: str = "") -> None:
    """Raise unless `labels` has two classes or more. `scope` qualifies the message."""
    classes = set(labels) - {None}
    if len(classes) < 2:
        subject = f"Only one class, {format_examples(classes)}, has" if classes else "No class has"
        raise InputError(
            f"{subject} a label{scope}. Label cells of at least two classes; "
            "--suggest N (suggest=N in Python) selects cells to label first."
        )


def check_batches(batch_count: int, cell_count: int, batch_key: str) -> None:
    if batch_count > MAX_BATCHES:
        raise InputError(
            f"{batch_count:,} batches in {batch_key!r} are past the limit of {MAX_BATCHES:,}."
        )
    if batch_count > cell_count / 2:
        raise InputError(
            f"{batch_key!r} has {batch_count} values for {cell_count} cells, so it is not a batch."
        )
