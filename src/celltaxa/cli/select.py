"""`celltaxa select`: supervised feature selection on a table."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from celltaxa.cli import neuron_options, options
from celltaxa.errors import InputError, format_examples

if TYPE_CHECKING:
    from celltaxa.array_types import Labels
    from celltaxa.feature_selection.base import Selector
    from celltaxa.neurons.sample import Neurons

log = logging.getLogger(__name__)

OUTPUT_FILES = ("features.tsv", "history.tsv", "selected.tsv", "accuracy.tsv", "history.png")


@click.command("select")
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--label",
    "--labels",
    metavar="COLUMN",
    required=True,
    help="The column of labels, or a table of names and labels.",
)
@options.label_column
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The output directory.",
)
@click.option(
    "--method",
    type=click.Choice(["bmsf", "svm_rfe", "rough_set"]),
    default="bmsf",
    show_default=True,
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="A column of either table, such as a laboratory or an animal. Rows that agree in it stay "
    "in one fold.",
)
@neuron_options.ignore
@neuron_options.keep
@click.option(
    "--scoring",
    type=click.Choice(["accuracy", "balanced_accuracy"]),
    help="The score that BMSF maximises. The balanced one weights all classes equally.  "
    "[default: accuracy]",
)
@click.option(
    "--subsets",
    type=click.IntRange(4, 1000),
    help="Feature subsets that BMSF scores per round. More reduce the variance.  [default: 50]",
)
@click.option(
    "--folds",
    type=click.IntRange(2, 100),
    help="Cross-validation folds within each search.  [default: 5]",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    help="Resamples of the rows, each with its own search. More reduce the variance.  "
    "[default: 200 for a small table, down to 30]",
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@options.threads
@options.unlabelled
def command(
    table: Path,
    label: str,
    label_column: str | None,
    out: Path,
    method: str,
    group: str | None,
    ignore: list[str],
    keep: list[str],
    scoring: str | None,
    subsets: int | None,
    folds: int | None,
    repeats: int | None,
    seed: int,
    threads: int | None,
    unlabelled: tuple[str, ...],
) -> None:
    """Select the numeric columns of a table that best discriminate its classes.

    Writes features.tsv (how often each feature was selected), selected.tsv (the table with only
    those features), accuracy.tsv (on held-out rows), history.tsv and history.png.
    """
    from celltaxa.feature_selection.stability import select_stable_features
    from celltaxa.feature_selection.summary import (
        build_feature_table,
        build_history_table,
        plot_history,
    )
    from celltaxa.io.atomic_write import check_outputs, write_table
    from celltaxa.neurons.column_filters import POSE_DEPENDENT, SAMPLING_DEPENDENT
    from celltaxa.neurons.loading import list_tracing_files, read_neurons
    from celltaxa.plotting.style import save_figure

    option_values = {"--scoring": scoring, "--subsets": subsets, "--folds": folds}
    selector = _create_selector(method, option_values)
    check_outputs([out / name for name in OUTPUT_FILES], [table, label])
    if list_tracing_files(table):
        raise InputError(f"{table} is a tracing. Make a table with `celltaxa measure` first.")
    if group and group.casefold() in (label.casefold(), (label_column or "").casefold()):
        raise InputError("--group and --label name the same column. Group by origin instead.")
    neurons = read_neurons(
        table,
        label,
        label_column=label_column,
        group=group,
        unlabelled=unlabelled,
        ignore=ignore,
        keep=keep,
        excluded_reasons=(POSE_DEPENDENT, SAMPLING_DEPENDENT),
    )
    labelled_neurons = neurons.select_rows(neurons.train_mask)
    if len(set(labelled_neurons.labels)) == len(labelled_neurons.labels):
        raise InputError(f"No two rows share a label in {label!r}. Name the column of classes.")
    groups = _get_groups(labelled_neurons, group, neurons) if group else None
    selection = select_stable_features(
        selector, labelled_neurons.features, labelled_neurons.labels, groups, repeats, seed, threads
    )

    feature_table, history = (
        build_feature_table(selection),
        build_history_table(selection.selectors),
    )
    selected_features = neurons.features.loc[:, selection.support_mask]
    write_table(feature_table, out / "features.tsv")
    write_table(history, out / "history.tsv")
    write_table(neurons.annotations.join(selected_features), out / "selected.tsv")
    write_table(selection.scores, out / "accuracy.tsv")
    score_label = "Share of rows told apart" if method == "rough_set" else "Cross-validated score"
    save_figure(plot_history(history, feature_table, score_label), out / "history", ("png",))
    log.info(
        "Selected %d of %d features. Held-out accuracy: %.3f with those, %.3f with all, %.3f "
        "with none. Balanced: %.3f, %.3f and %.3f. Results are in %s.",
        selected_features.shape[1],
        neurons.features.shape[1],
        *selection.scores["accuracy"],
        *selection.scores["balanced_accuracy"],
        out,
    )
    click.echo("\n".join(selected_features))


def _create_selector(method: str, option_values: dict[str, Any]) -> "Selector":
    from celltaxa.feature_selection.bmsf import BMSF
    from celltaxa.feature_selection.rough_set import RoughSetReduct
    from celltaxa.feature_selection.svm_rfe import SVMRFE

    # Five folds, not the paper's ten: the resamples average out the noise at a lower cost.
    selector = {
        "bmsf": BMSF(cv=5, verbose=False),
        "svm_rfe": SVMRFE(),
        "rough_set": RoughSetReduct(),
    }[method]
    for option, name in {"--scoring": "scoring", "--subsets": "n_subsets", "--folds": "cv"}.items():
        if option_values[option] is not None:
            if name not in selector.get_params():
                raise InputError(f"{option} does not apply to --method {method}. Remove it.")
            selector.set_params(**{name: option_values[option]})
    return selector


def _get_groups(labelled_neurons: "Neurons", column: str, neurons: "Neurons") -> "Labels":
    missing_count = sum(group is None for group in labelled_neurons.groups)
    if missing_count == len(labelled_neurons.groups):
        raise InputError(
            f"The table has no column {column!r} with groups in it, nor has a table of labels. "
            f"Its columns are {format_examples([*neurons.annotations, *neurons.features], 12)}."
        )
    if missing_count:
        log.warning("%d rows have no %s, and count as one group.", missing_count, column)
    return labelled_neurons.groups.astype(str)
