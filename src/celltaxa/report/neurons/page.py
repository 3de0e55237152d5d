"""`--report` for neurons: a summary, then each neuron beside its nearest labelled neighbours."""

from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices, Mask
from celltaxa.io.atomic_write import write_table
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.neurons.explanation import Explainer
from celltaxa.neurons.features.glossary import get_title_and_unit
from celltaxa.neurons.result import Classification, Flag
from celltaxa.neurons.sample import Neurons
from celltaxa.report.neurons.svg import VIEWBOX_SIZE, Drawing, draw_thumbnail

REPORT_FILES = ("report.html", "probabilities.csv")
# A card is about 3 kB, and its four drawings at most 35 kB each, so the page stays under 10 MB.
_MAX_CARDS, _MAX_PATH_BYTES = 300, 7_000_000
# The number of cards with one flag that are selected at a time, so that no flag fills the page.
_BATCH_SIZE = 25
_EXAMPLES_PER_CLASS = 2
# Thresholds for the report's warnings. Not tuned.
_MIN_CONFIDENCE, _MIN_RECALL = 0.6, 0.6
_MIN_PROXIMITY, _MAX_DISTANT_FRACTION = 0.5, 0.3
_MAX_LISTED_CLASSES = 12


class _Category(IntEnum):
    """The order of the cards."""

    FLAGGED_LABEL = 0
    UNKNOWN = 1
    UNCERTAIN = 2
    CONFIDENT = 3


def write_report(
    result: Classification, output_directory: str | Path, simulated: bool = False
) -> None:
    """Write `report.html` and `probabilities.csv` for a result of `celltaxa.classify`."""
    from celltaxa.report.page import get_versions, write_page  # Only a report needs Jinja.

    is_predicted = ~result.is_given
    is_unknown, is_flagged = (
        result.is_unknown & is_predicted,
        result.is_given & (result.flags != Flag.NONE),
    )
    is_uncertain = is_predicted & ~is_unknown & (result.confidence < _MIN_CONFIDENCE)
    drawings: dict[str, Drawing] = {}
    cards = list(
        _generate_cards(
            result, _select_card_rows(result, is_unknown, is_flagged, is_uncertain), drawings
        )
    )
    write_page(
        "neurons/page.html.jinja",
        Path(output_directory, REPORT_FILES[0]),
        result=result,
        simulated=simulated,
        counts={"given": result.is_given.sum(), "predicted": (is_predicted & ~is_unknown).sum()}
        | {
            "unknown": is_unknown.sum(),
            "flagged": is_flagged.sum(),
            "uncertain": is_uncertain.sum(),
        },
        min_confidence=_MIN_CONFIDENCE,
        concerns=list(_generate_warnings(result, is_unknown, is_flagged, is_uncertain)),
        types=_summarise_classes(result),
        cards=cards,
        drawings=drawings,
        viewbox_size=VIEWBOX_SIZE,
        versions=get_versions("numpy", "scipy", "pandas"),
    )
    write_table(result.probability_table(), Path(output_directory, REPORT_FILES[1]))


def _generate_warnings(
    result: Classification, is_unknown: Mask, is_flagged: Mask, is_uncertain: Mask
) -> Iterator[str]:
    reasons = pd.Series(result.notes).mask(
        result.flags == Flag.SIZE_OUTLIER, "its size is far off, as with other units"
    )[is_unknown & result.sample.measured_mask]
    for reason, count in reasons.value_counts().items():
        yield f"Unknown because {reason}: {count:,}."
    if count := np.count_nonzero(~result.sample.measured_mask):
        yield f"Broken, or with too few measurements: {count:,}."
    if is_flagged.any():
        yield (
            f"Given labels that look wrong: {is_flagged.sum():,}. "
            "They are kept, but excluded from training."
        )
    if is_uncertain.any():
        yield f"Labelled with a confidence under {_MIN_CONFIDENCE:.0%}: {is_uncertain.sum():,}."
    query_mask = ~result.is_given & result.sample.measured_mask
    if (
        query_mask.any()
        and (distant_fraction := np.mean(result.proximity[query_mask] < _MIN_PROXIMITY))
        > _MAX_DISTANT_FRACTION
    ):
        yield (
            f"{distant_fraction:.0%} of the neurons to label lie far from all labelled ones, as "
            "another laboratory's do. Expect lower recall than is shown below, and a close type "
            "that has no label to pass for a known one. A few labels of your own for each type "
            "will help."
        )
    recall = result.reference.recall
    if len(low_recall_classes := recall["label"][recall["recall"] < _MIN_RECALL]):
        class_names = ", ".join(low_recall_classes[:_MAX_LISTED_CLASSES])
        yield f"Even among the labelled neurons these are often missed: {class_names}."


def _summarise_classes(result: Classification) -> list[dict[str, Any]]:
    counts = pd.Series(result.labels).value_counts()
    confidence = (
        pd.Series(result.confidence).where(~result.is_given).groupby(result.labels).median()
    )
    table = result.reference.recall.set_index("label").reindex([*result.classes, UNKNOWN])
    table = table.assign(neurons=counts, confidence=confidence.drop(UNKNOWN, errors="ignore"))
    table = table.fillna({"neurons": 0}).astype({"neurons": int})
    table = (
        table.sort_values("neurons", ascending=False, kind="stable")
        .rename_axis("label")
        .reset_index()
    )
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _select_card_rows(
    result: Classification, is_unknown: Mask, is_flagged: Mask, is_uncertain: Mask
) -> Indices:
    """Select the rows to show, ordered by `_Category` and then by ascending confidence."""
    rows = pd.DataFrame(
        {
            "confidence": result.confidence,
            "class_code": result.predicted_indices,
            "flag": result.flags,
        }
    )
    rows["category"] = np.select(
        [is_flagged, is_unknown, is_uncertain],
        [_Category.FLAGGED_LABEL, _Category.UNKNOWN, _Category.UNCERTAIN],
        _Category.CONFIDENT,
    )
    rows = rows[is_flagged | ~result.is_given].sort_values(
        ["category", "confidence"], kind="stable"
    )
    # Lower ranks are selected first: a few confident examples of each class, then each flag's rows
    # in batches, and last the remaining confident rows.
    ranks = rows.groupby(["category", "flag"]).cumcount() // _BATCH_SIZE
    ranks = ranks.where(rows["category"] < _Category.UNCERTAIN, 0)
    is_confident = rows["category"] == _Category.CONFIDENT
    ranks = ranks.mask(is_confident, len(rows))
    example_rows = rows[is_confident].groupby("class_code").tail(_EXAMPLES_PER_CLASS)
    ranks[example_rows.tail(_BATCH_SIZE).index] = -1
    selected_rows = ranks.sort_values(kind="stable").index[:_MAX_CARDS]
    return rows.index[rows.index.isin(selected_rows)].to_numpy()


def _generate_cards(
    result: Classification, rows: Indices, drawings: dict[str, Drawing]
) -> Iterator[dict[str, Any]]:
    """Yield a card per row until `_MAX_PATH_BYTES` is exceeded, and add to `drawings`."""
    explainer, sample, reference = Explainer(result), result.sample, result.reference.neurons
    measured_mask, is_traced = sample.measured_mask, sample.thumbnails is not None

    def build_figure(neurons: Neurons, row: int, prefix: str) -> dict[str, Any]:
        key, name = f"{prefix}{row}", neurons.files[row]
        if key not in drawings and neurons.thumbnails is not None and len(neurons.thumbnails[row]):
            drawings[key] = draw_thumbnail(neurons.thumbnails[row])
        return {
            "key": key,
            "name": PurePath(name).name if is_traced else name,
            "label": neurons.labels[row],
        }

    for row in rows.tolist():
        byte_count = sum(
            len(path) for drawing in drawings.values() for path in drawing.paths.values()
        )
        if byte_count > _MAX_PATH_BYTES:
            return
        card = {"row": row, "query": build_figure(sample, row, "n"), "explanation": None}
        if measured_mask[row]:
            by_deviation = result.labels[row] == UNKNOWN
            explanation = explainer.explain_row(row, by_deviation=by_deviation)
            titles = [
                get_title_and_unit(feature.name) if is_traced else (feature.name, "")
                for feature in explanation.features
            ]
            neighbours = [
                build_figure(reference, neighbour, "r") for neighbour in explanation.neighbours
            ]
            card |= {
                "explanation": explanation,
                "by_deviation": by_deviation,
                "titles": titles,
                "neighbours": neighbours,
            }
        yield card
