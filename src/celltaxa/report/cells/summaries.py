"""The page's sentences: findings, warnings, assumptions and inputs."""

from collections.abc import Iterable, Iterator

import pandas as pd

from celltaxa.cells.result import Annotation
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.report.cells.genes import GeneEvidence
from celltaxa.report.cells.overview import Overview
from celltaxa.report.page import format_count, format_list, format_percent

# Conventional thresholds for a warning. None of them changes a label.
_MAX_UNKNOWN_FRACTION, _MAX_DOUBLET_FRACTION, _MAX_LOW_DEPTH_FRACTION = 0.1, 0.05, 0.02
_MIN_CONFIDENCE, _MIN_TYPE_SIZE = 0.7, 10
_MIN_EXPECTED_MARKERS, _MIN_CONFIRMED_FRACTION = 3, 1 / 3


def describe_composition(overview: Overview) -> str:
    totals, types = overview.totals, overview.types
    if types.empty:
        return f"None of the {format_count(totals['cells'], 'cell')} could be given a type."
    largest = [f"{name} ({format_percent(value)})" for name, value in types["fraction"][:3].items()]
    names = format_list(largest) if len(types) <= 3 else f"chiefly {format_list(largest)}"
    subject = f"{totals['cells'] - totals[UNKNOWN]:,} of the" if totals[UNKNOWN] else "All"
    return (
        f"{subject} {totals['cells']:,} cells fall into {format_count(len(types), 'type')}: "
        f"{names}."
    )


def list_warnings(overview: Overview, genes: GeneEvidence) -> Iterator[str]:
    """Yield warnings in order of severity."""
    totals, types = overview.totals, overview.types
    yield from _merge_sentences(overview, [r.prediction.warnings for r in overview.results])

    def format_total(key: str) -> str:
        return (
            f"{format_count(totals[key], 'cell')} ({format_percent(totals[key] / totals['cells'])})"
        )

    if groups := overview.groups:
        grouped_count = sum(len(named.group.cells) for named in groups)
        subject = f"{grouped_count:,} of them" if grouped_count < totals[UNKNOWN] else "They"
        yield (
            f"{format_total(UNKNOWN)} are unknown. {subject} form "
            f"{format_count(len(groups), 'group')} of similar cells, which may be worth naming."
        )
    elif totals[UNKNOWN] > _MAX_UNKNOWN_FRACTION * totals["cells"]:
        yield f"{format_total(UNKNOWN)} are unknown, and they form no group of similar cells."
    if unsupported := [name for name in types.index if has_few_markers(name, genes)]:
        yield f"Few of the expected marker genes are seen in {format_list(unsupported)}."
    if len(low := types["confidence"][types["confidence"] < _MIN_CONFIDENCE]):
        names = [f"{name} ({confidence:.2f})" for name, confidence in low.sort_values().items()]
        yield f"Mean confidence is low for {format_list(names)}."
    if totals["mislabelled"]:
        names = [name for r in overview.results for name in r.names[r.is_mislabelled]]
        yield (
            f"The given label looks wrong for {format_count(len(names), 'cell')}: "
            f"{format_list(names)}."
        )
    if len(mixed := overview.clusters[overview.clusters["note"] != ""]):
        names = mixed["cluster"] + (" (" + mixed["sample"] + ")" if "sample" in mixed else "")
        subject = f"{len(mixed):,} of the {len(overview.clusters):,} clusters"
        yield f"No one label fits {subject}: {format_list(names)}."
    if totals["doublets"] > _MAX_DOUBLET_FRACTION * totals["cells"]:
        yield f"{format_total('doublets')} are predicted doublets of two types."
    if totals["low_depth"] > _MAX_LOW_DEPTH_FRACTION * totals["cells"]:
        yield f"{format_total('low_depth')} have too few counts to judge."
    if len(rare := types.index[(types["cells"] < _MIN_TYPE_SIZE) & (types["predicted"] > 0)]):
        yield f"Fewer than {_MIN_TYPE_SIZE} cells are labelled {format_list(rare)}."


def has_few_markers(label: str, genes: GeneEvidence) -> bool:
    expected_count = len(genes.expected.get(label, []))
    return (
        expected_count >= _MIN_EXPECTED_MARKERS
        and len(genes.get_confirmed_markers(label)) <= _MIN_CONFIRMED_FRACTION * expected_count
    )


def list_assumptions(overview: Overview) -> Iterator[str]:
    """Yield what was matched, excluded and assumed."""
    yield from _merge_sentences(overview, [_list_sample_assumptions(r) for r in overview.results])
    classes = pd.Index([name for result in overview.results for name in result.classes]).unique()
    if len(absent := classes.difference([*overview.labels.index, UNKNOWN])):
        yield f"No cell was labelled {format_list(absent, limit=100, last='or')}."


def _list_sample_assumptions(result: Annotation) -> Iterator[str]:
    size = (
        f"{format_count(len(result.names), 'cell')} and "
        f"{format_count(len(result.sample.genes), 'gene')}"
    )
    yield f"The matrix has {size}, and was taken to hold {result.embedding.value_kind.description}."
    yield from result.sample.notes
    if empty_count := len(result.names) - len(result.embedding.cell_indices):
        yield f"All values are zero in {format_count(empty_count, 'cell')}, which the UMAP omits."
    if result.sample.batches is not None:
        yield f"Batch correction was applied to {len(pd.unique(result.sample.batches))} batches."
    yield from result.prediction.notes
    if result.doublet_skip_reason:
        yield result.doublet_skip_reason


def _merge_sentences(overview: Overview, sentences: list[Iterable[str]]) -> Iterator[str]:
    """Yield each sentence once, prefixed with its samples' names unless it applies to all."""
    sample_names: dict[str, list[str]] = {}
    for result, sample_sentences in zip(overview.results, sentences, strict=True):
        for sentence in dict.fromkeys(sample_sentences):
            sample_names.setdefault(sentence, []).append(result.sample.name)
    for sentence, names in sample_names.items():
        yield sentence if len(names) == len(sentences) else f"{format_list(names)}: {sentence}"


def describe_inputs(overview: Overview) -> str:
    """Name the reference, the markers and the labels that were used."""
    first, inputs = overview.results[0], []
    if first.reference is not None:
        types = format_count(len(first.reference.classes), "type")
        inputs.append(f"the reference “{first.reference.source}” ({types})")
    if first.markers is not None:
        types = format_count(first.markers.table["label"].nunique(), "type")
        inputs.append(f"the marker list “{first.markers.source}” ({types})")
    if label_count := overview.totals["cells"] - overview.totals["predicted"]:
        inputs.append(format_count(label_count, "labelled cell"))
    return format_list(inputs) or "no labels"
