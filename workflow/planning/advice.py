"""The message that ends a failed run."""

import re
from collections.abc import Iterable
from pathlib import Path

_FAILED_JOB_LOG = re.compile(r"^Error in rule \w+:\n(?: +.*\n)*? +log: (.*)", re.MULTILINE)
_DATASET_IN_PATH = re.compile(r".*/(?:cells|neurons)/([^/]+)/")


def format_failure_advice(log_paths: Iterable[str], datasets: list[str]) -> str:
    """Name the datasets that failed in Snakemake's logs, and the `only=` value for the others."""
    text = "".join(Path(path).read_text(encoding="utf-8", errors="replace") for path in log_paths)
    matches = map(_DATASET_IN_PATH.match, _FAILED_JOB_LOG.findall(text))
    failed_datasets = {match[1] for match in matches if match}
    if not failed_datasets:
        return "The errors above name the cause."
    advice = f"These datasets failed, for the reasons above: {', '.join(sorted(failed_datasets))}."
    if other_datasets := [name for name in datasets if name not in failed_datasets]:
        advice += f"\nTo report on the others, add: --config only={','.join(other_datasets)}"
    return advice
