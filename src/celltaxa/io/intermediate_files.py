"""Read the outputs of earlier workflow jobs. Users' files are read by `celltaxa.io.table`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def read_results(*paths: str | Path) -> "pd.DataFrame":
    """Read and concatenate TSV tables of one schema. Names such as `NA` or `01` remain text."""
    import pandas as pd

    dtypes = dict.fromkeys(["dataset", "sample", "label", "predicted"], str)
    frames = [
        pd.read_csv(path, sep="\t", dtype=dtypes, keep_default_na=False, na_values=[""])
        for path in paths
    ]
    return concatenate_tables(frames)


def concatenate_tables(frames: list["pd.DataFrame"]) -> "pd.DataFrame":
    import pandas as pd

    # An empty frame has object columns, and would cast the other frames' numbers to object.
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
