"""The trials of one split: each partitions the cells into a training set and a test set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from celltaxa.array_types import Mask
from celltaxa.evaluation.cells.predictions import Run
from celltaxa.evaluation.cells.splits import sample_train_indices
from celltaxa.io.atomic_write import write_atomically

Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Trials:
    """Random training sets or, with `group_names`, leave-one-group-out.

    A leave-one-group-out run has `label_fraction` 0, and the test group's code as its `seed`.
    """

    class_names: list[str]
    class_codes: Codes
    """Each cell's index in `class_names`."""
    group_names: list[str] = field(default_factory=list)
    group_codes: Codes = field(default_factory=lambda: np.empty(0, np.int64))
    """Each cell's index in `group_names`, or -1 for a cell that is in every training set."""

    @property
    def is_grouped(self) -> bool:
        return bool(self.group_names)

    def list_runs(self, label_fractions: Sequence[float] = (), seed_count: int = 0) -> list[Run]:
        if self.is_grouped:
            return [Run(0, 0, group_code) for group_code in range(len(self.group_names))]
        return [
            Run(fraction, 0, seed) for fraction in label_fractions for seed in range(seed_count)
        ]

    def get_trial_name(self, run: Run) -> str:
        return self.group_names[run.seed] if self.is_grouped else str(run.seed)

    def get_train_mask(self, run: Run) -> Mask:
        if self.is_grouped:
            return self.group_codes != run.seed
        train_mask = np.zeros(len(self.class_codes), dtype=bool)
        train_mask[sample_train_indices(len(train_mask), run.label_fraction, run.seed)] = True
        return train_mask

    def mask_test_codes(self, run: Run) -> Codes:
        """Return the class codes, with -1 for the test cells."""
        return np.where(self.get_train_mask(run), self.class_codes, -1)

    def encode_test_labels(self, run: Run, test_labels: NDArray) -> Codes:
        """Return the class codes, with `test_labels` encoded for the test cells.

        A label that is not in `class_names` gets the code `len(class_names)`.
        """
        code_by_name = {name: code for code, name in enumerate(self.class_names)}
        codes = self.mask_test_codes(run)
        codes[codes < 0] = [code_by_name.get(label, len(code_by_name)) for label in test_labels]
        return codes

    def save(self, path: str | Path) -> None:
        with write_atomically(path) as temporary_path:
            np.savez_compressed(
                temporary_path,
                names=np.array(self.class_names, dtype=str),
                classes=self.class_codes,
                group_names=np.array(self.group_names, dtype=str),
                groups=self.group_codes,
            )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with np.load(path) as arrays:
            class_names, group_names = arrays["names"].tolist(), arrays["group_names"].tolist()
            return cls(class_names, arrays["classes"], group_names, arrays["groups"])
