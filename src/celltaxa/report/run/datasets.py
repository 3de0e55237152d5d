"""Summarise the results of each dataset of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from celltaxa.errors import format_examples
from celltaxa.io.csv_writer import unescape_formula
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.papers.bmsf import claims as bmsf
from celltaxa.papers.scafg import claims as scafg
from celltaxa.papers.verdicts import Assessment
from celltaxa.report.page import format_count, format_percent
from celltaxa.report.run.ranking import Ranking, rank_cell_methods, rank_neuron_methods
from celltaxa.report.run.result_files import ResultFiles

Metadata = Mapping[str, Any]

_MAX_LISTED_FAILURES = 3


@dataclass(frozen=True)
class DatasetSummary:
    name: str
    directory: str
    metadata: Metadata
    size_text: str
    is_user_data: bool
    """Neither a paper's data nor simulated."""
    rankings: list[Ranking] = field(default_factory=list)
    assessment: Assessment | None = None
    label_counts: pd.DataFrame | None = None
    """For each label, the number of rows where it is `given` and where it is `predicted`."""
    annotation_text: str = ""
    """A sentence on the annotation of the unlabelled rows."""

    @property
    def title(self) -> str:
        needs_suffix = self.metadata.get("simulated") and "simulated" not in self.name
        return self.name + (" (simulated)" if needs_suffix else "")

    @property
    def sentences(self) -> list[str]:
        """The results as text, in decreasing order of importance."""
        if self.metadata.get("simulated"):
            return ["These neurons are made up. They show that it all runs, and test no claim."]
        sentences = [self.annotation_text, *(ranking.sentence for ranking in self.rankings)]
        if self.assessment and not self.is_user_data:
            sentences.insert(0, self.assessment.headline)
        return list(filter(None, sentences)) or ["No method could be run on it."]

    def list_warnings(self, files: ResultFiles) -> list[str]:
        failures = files.load_failures(self.directory)
        warnings = [
            f"The {failure['what']} failed: {failure['problem'].rstrip('.')}. See {failure['log']}."
            for failure in failures[:_MAX_LISTED_FAILURES]
        ]
        if unlisted_count := len(failures[_MAX_LISTED_FAILURES:]):
            warnings.append(
                f"{unlisted_count} more failed on {self.name}. See {self.directory}/failures/."
            )
        if differences := self.metadata.get("differences"):
            warnings.append(f"{self.name} is not as expected: {'; '.join(differences)}.")
        if missing_count := self.metadata.get("missing_or_broken"):
            path = f"{self.directory}/problems.tsv"
            warnings.append(f"{self.name} lacks {format_count(missing_count, 'file')}. See {path}.")
        return warnings


def summarize_cohort(files: ResultFiles, name: str) -> DatasetSummary:
    samples = files.load_table(f"cells/{name}/samples.tsv")
    annotated = samples[samples.problem.isna()]
    cell_count, size_text = int(annotated.cells.sum()), format_count(len(samples), "sample")
    text = f"{len(annotated):,} of {size_text} could be labelled"
    if cell_count:
        unknown_fraction = (annotated.unknown * annotated.cells).sum() / cell_count
        text += (
            f": {format_count(cell_count, 'cell')}, of which {format_percent(unknown_fraction)} "
            "are unknown"
        )
    if len(outliers := annotated["sample"][annotated.odd.notna()]):
        text += f". Its page points out {format_examples(outliers)} as odd"
    return DatasetSummary(
        name, f"cells/{name}", {}, size_text, is_user_data=True, annotation_text=f"{text}."
    )


def summarize_cell_dataset(files: ResultFiles, name: str, run_config: Metadata) -> DatasetSummary:
    directory = f"cells/{name}"
    settings, methods = run_config["settings"], run_config["cell_methods"]
    metadata = files.load_json(f"{directory}/overview.json")
    accuracy, by_fusion, scores = (
        files.load_dataset_rows(f"cells/{table}.tsv", name)
        for table in ("accuracy", "by_fusion", "scores")
    )
    # Only accuracy.tsv has the shuffled control.
    random_scores = accuracy[
        (accuracy.label_fraction == settings["label_fraction"])
        & (accuracy.epochs == max(settings["epochs"]))
    ].rename(columns={"seed": "trial"})
    scores = scores.assign(cell_order="file")
    splits = {
        "transfer": ("from the reference", scores[scores.split == "transfer"]),
        "hold_out": ("on groups that were held out", scores[scores.split == "hold_out"]),
        "random": (f"from {100 * settings['label_fraction']:g}% of the labels", random_scores),
    }
    rankings = [
        rank_cell_methods(rows, methods, split, task) for split, (task, rows) in splits.items()
    ]
    titles = {method: config["title"] for method, config in methods.items()}
    return DatasetSummary(
        name,
        directory,
        metadata,
        f"{format_count(metadata['cells'], 'cell')}, {format_count(metadata['genes'], 'gene')}",
        scafg.find_paper_dataset(metadata, run_config["scafg"]) is None,
        [ranking for ranking in rankings if ranking.rows],
        scafg.assess_claims(metadata, accuracy, by_fusion, run_config["scafg"], titles),
        *_summarize_labels(files.get_path(f"{directory}/labels.csv"), "cell"),
    )


def summarize_neuron_dataset(files: ResultFiles, name: str, run_config: Metadata) -> DatasetSummary:
    directory, titles = f"neurons/{name}", run_config["neuron_titles"]
    metadata = files.load_json(f"{directory}/summary.json") | {"dataset": name}
    accuracy, by_archive, table6, frequency = (
        files.load_dataset_rows(f"neurons/{table}.tsv", name)
        for table in ("accuracy", "accuracy_by_archive", "table6", "feature_frequency")
    )
    rankings = [
        rank_neuron_methods(accuracy, titles, "stratified", "on test neurons drawn at random"),
        rank_neuron_methods(by_archive, titles, "by_archive", "on archives that were held out"),
    ]
    return DatasetSummary(
        name,
        directory,
        metadata,
        f"{format_count(metadata['neurons'], 'neuron')}, "
        f"{format_count(metadata['features'], 'feature')}",
        not (metadata["paper_data"] or metadata["simulated"]),
        [ranking for ranking in rankings if ranking.rows],
        bmsf.assess_claims(metadata, accuracy, table6, frequency, run_config["bmsf"], titles),
        *_summarize_labels(files.get_path(f"{directory}/labels.csv"), "neuron"),
    )


def _summarize_labels(path: Path | None, noun: str) -> tuple[pd.DataFrame | None, str]:
    """Return `label_counts` and `annotation_text` for the labels.csv at `path`."""
    if path is None:
        return None, ""
    table = pd.read_csv(path, usecols=["label", "source"], dtype="category", na_filter=False)
    counts = pd.crosstab(table.label, table.source).rename(index=unescape_formula)
    counts = counts.reindex(columns=["given", "predicted"], fill_value=0)
    counts = counts.sort_values("predicted", ascending=False, kind="stable")
    predicted_count = int(counts.predicted.sum())
    unknown_count = int(counts.predicted.get(UNKNOWN, 0))
    class_count = int((counts.predicted.drop(UNKNOWN, errors="ignore") > 0).sum())
    return counts.reset_index(), (
        f"Of {format_count(predicted_count, noun)} with no label, "
        f"{predicted_count - unknown_count:,} now have one of {format_count(class_count, 'type')}, "
        f"and {unknown_count:,} stayed unknown."
    )
