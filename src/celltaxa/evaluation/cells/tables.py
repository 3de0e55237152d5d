"""Tables over all datasets of cells, and the reason why a method has no scores on one."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from celltaxa.evaluation.cells.results import CellResults
from celltaxa.io.atomic_write import write_text

log = logging.getLogger(__name__)


def get_skip_reasons(
    results: CellResults, summary: Mapping[str, Any], max_pairwise_cells: int
) -> dict[str, str]:
    """Return the reason for each method that was skipped or failed on the dataset of `summary`."""
    if summary["unlabelled"]:
        reason = f"{summary['unlabelled']:,} cells have no label, so they are labelled instead"
    elif "random" not in results.trials:
        reason = "it runs only where a random share of one matrix is labelled"
    else:
        reason = (
            f"it needs a cells x cells matrix, and {summary['cells']:,} cells are more than "
            f"max_pairwise_cells ({max_pairwise_cells:,})"
        )
        if results.skipped_methods:
            methods = ", ".join(results.skipped_methods)
            log.warning("Skipped on %s: %s. For each, %s.", results.dataset, methods, reason)
    failures = {method: f"it failed: {error}" for method, error in results.error_messages.items()}
    return dict.fromkeys(results.skipped_methods, reason) | failures


def build_skipped_table(overviews: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Return left_out.tsv, from each dataset's overview.json."""
    rows = [
        (overview["dataset"], method, reason)
        for overview in overviews
        for method, reason in overview["left_out"].items()
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "reason"])


def concatenate_table_files(paths: Sequence[str], output_path: str) -> None:
    """Concatenate tables with the same header as text, which preserves a label such as `01`."""
    partitions = [Path(path).read_text(encoding="utf-8").partition("\n") for path in paths]
    header = partitions[0][0]
    write_text(f"{header}\n" + "".join(body for _, _, body in partitions), output_path)
