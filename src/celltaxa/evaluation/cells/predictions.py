"""The predictions of one method on one dataset, for every setting and seed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from celltaxa.array_types import Indices
from celltaxa.io.atomic_write import write_atomically


class Run(NamedTuple):
    label_fraction: float
    epochs: int
    seed: int
    level: int = 0
    """The similarity threshold of the method's graph, in tenths; 0 if it has no threshold."""

    @property
    def file_stem(self) -> str:
        """The stem of an external method's labels file and output file for this run."""
        return f"{self.label_fraction}-{self.seed}"


@dataclass
class Predictions:
    device: str = "cpu"
    predicted: dict[Run, Indices] = field(default_factory=dict)
    """The predicted class code of every cell, training cells included."""
    seconds: float = 0
    """The time of one run, plus the work that all runs share."""
    peak_mb: int = 0
    """0 if the cost was not measured."""

    def add_run(self, run: Run, y_pred: Indices) -> None:
        self.predicted[run] = y_pred.astype(np.min_scalar_type(y_pred.max()))

    def save(self, path: str | Path) -> None:
        with write_atomically(path) as temporary_path:
            np.savez_compressed(
                temporary_path,
                device=self.device,
                seconds=self.seconds,
                peak_mb=self.peak_mb,
                runs=np.array(list(self.predicted)),
                predicted=np.stack(list(self.predicted.values())),
            )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with np.load(path) as arrays:
            runs = [
                Run(label_fraction, *map(int, integer_fields))
                for label_fraction, *integer_fields in arrays["runs"].tolist()
            ]
            predicted = dict(zip(runs, arrays["predicted"], strict=True))
            cost = float(arrays["seconds"]), int(arrays["peak_mb"])
            return cls(str(arrays["device"]), predicted, *cost)
