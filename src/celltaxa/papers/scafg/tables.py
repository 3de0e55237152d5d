"""Tables 1 and 2 of the SCAFG paper, with the published values."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

Metadata = Mapping[str, Any]


def build_table1(overviews: Sequence[Metadata]) -> pd.DataFrame:
    """List each dataset's observed and expected shape, and its fused graph."""
    rows = []
    for overview in overviews:
        row = {key: overview[key] for key in ("dataset", "source")}
        for key in ("cells", "classes", "genes"):
            row |= {key: overview[key], f"expected_{key}": overview["expected"].get(key, "")}
        row |= {key: overview[key] for key in ("unlabelled", "threshold", "density")}
        row["differences"] = "; ".join(overview["differences"])
        row |= {key: overview[key] for key in ("labels_are", "credit")}
        rows.append(row | {"sha256": next(iter(overview["sha256"].values()))})
    return pd.DataFrame(rows).round({"density": 6})


def build_table2(
    accuracy: pd.DataFrame, published: Metadata, methods: Mapping[str, Metadata]
) -> pd.DataFrame:
    """Return the mean and standard deviation over seeds, in percent. `mean` is over all cells."""
    keys = ["dataset", "label_fraction", "epochs", "method", "cell_order"]
    percentages = accuracy[keys].assign(
        all_cells=100 * accuracy.accuracy_all.astype(float),
        test_cells=100 * accuracy.accuracy.astype(float),
        density=accuracy.density.astype(float),
    )
    table = percentages.groupby(keys, sort=False, as_index=False).agg(
        mean=("all_cells", "mean"),
        sd=("all_cells", "std"),
        unlabelled_mean=("test_cells", "mean"),
        unlabelled_sd=("test_cells", "std"),
        density=("density", "mean"),
    )
    table = table.round(dict.fromkeys(table.columns[len(keys) :], 1) | {"density": 4})
    published_column = [
        get_published_accuracy(
            published, row.dataset, methods[row.method], row.cell_order, row.label_fraction
        ).get(row.epochs)
        for row in table.itertuples()
    ]
    table.insert(len(keys), "published", published_column)
    return table.sort_values(keys[:3], kind="stable")


def get_published_accuracy(
    published: Metadata,
    dataset: str | None,
    method: Metadata,
    cell_order: str,
    label_fraction: float,
) -> dict[int, float]:
    """Return Table 2's accuracy by epoch count, or {} if the paper has no such setting."""
    if cell_order != "file" or label_fraction != published["label_fraction"]:
        return {}
    scores = published["accuracy"].get(dataset, {}).get(method.get("published_as"), [])
    return dict(zip(published["epochs"], scores, strict=False))
