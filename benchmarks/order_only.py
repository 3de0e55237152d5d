"""The order-only control on the four datasets whose label order is known without their matrices.

python benchmarks/order_only.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from celltaxa.cli.bundled import WORKFLOW_DIRECTORY
from celltaxa.io.atomic_write import write_table
from celltaxa.papers.scafg.gcn.grid import train_grid


def main(data_directory: Path) -> None:
    published = yaml.safe_load((WORKFLOW_DIRECTORY / "config/published_scafg.yaml").read_text())
    fractions_by_level, rows = {0: [published["label_fraction"]]}, []
    for path in sorted((data_directory / "geo/label_order").glob("*.tsv")):
        class_codes = pd.factorize(pd.read_csv(path, sep="\t").label, sort=True)[0]
        zero_levels = np.zeros((len(class_codes),) * 2, dtype=np.uint8)
        predictions = train_grid(
            zero_levels,
            class_codes,
            fractions_by_level,
            list(range(10)),
            published["epochs"],
            "directed",
        )
        for epochs, published_accuracy in zip(
            published["epochs"], published["accuracy"][path.stem]["scafg"], strict=True
        ):
            scores = [
                100 * np.mean(y_pred == class_codes)
                for run, y_pred in predictions.predicted.items()
                if run.epochs == epochs
            ]
            majority_rate = 100 * np.bincount(class_codes).max() / len(class_codes)
            rows.append(
                (
                    path.stem,
                    len(class_codes),
                    epochs,
                    published_accuracy,
                    np.mean(scores),
                    np.std(scores, ddof=1),
                    majority_rate,
                )
            )
    columns = ["dataset", "cells", "epochs", "published", "order_only", "sd", "largest_class"]
    table = pd.DataFrame(rows, columns=columns).round(1)
    print(table.to_string(index=False))
    write_table(table, Path(__file__).parent / "results/order_only.tsv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
