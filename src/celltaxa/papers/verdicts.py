"""The decision rule that turns scores into a verdict on a paper's claim."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from celltaxa.evaluation.formatting import format_mean_std, format_paired_interval
from celltaxa.model_selection.metrics import compute_paired_interval

TOLERANCE = 3
"""The maximum by which a mean may be worse than published, in percentage points or features."""


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    HOLDS = "holds on these data"
    FAILS = "does not hold on these data"
    MATCHED = "matched by a control that sees no data"


class ClaimResult(NamedTuple):
    """The result for one claim on one dataset."""

    published: str
    observed: str
    verdict: Verdict


class Assessment(NamedTuple):
    """The results for all claims of one paper on one dataset."""

    dataset: str
    data_description: str
    """How the dataset differs from the paper's."""
    headline: str
    claim_results: dict[str, ClaimResult]
    """By claim. An untested claim is absent."""


@dataclass(frozen=True)
class ClaimTest:
    """A method's scores and its controls' on one dataset, in percent, one a seed or split."""

    is_paper_data: bool
    scores: pd.Series
    control_scores: dict[str, pd.Series] = field(default_factory=dict)

    def assess_score(self, published_score: float, published_text: str) -> ClaimResult:
        """Assess the claim that mean(scores) >= published_score - TOLERANCE."""
        is_supported = self.scores.mean() >= published_score - TOLERANCE
        return self.create_result(published_text, format_mean_std(self.scores, "%"), is_supported)

    def compute_gain(self, baseline_scores: dict[str, pd.Series]) -> tuple[str, bool]:
        """Return the paired gain over the best baseline as text, and whether it is significant."""
        best_name = max(baseline_scores, key=lambda name: baseline_scores[name].mean())
        gains = self.scores - baseline_scores[best_name]
        mean, low, _ = compute_paired_interval(gains)
        is_significant = (low if len(gains) > 1 else mean) > 0
        return f"{format_paired_interval(gains)} against {best_name}", is_significant

    def assess_gain(
        self, baseline_scores: dict[str, pd.Series], published_text: str
    ) -> ClaimResult:
        """Assess the claim that the method outperforms every baseline."""
        return self.create_result(published_text, *self.compute_gain(baseline_scores))

    def create_result(self, published: str, observed: str, is_supported: bool) -> ClaimResult:
        """A supported claim is `MATCHED` if a control's mean is within TOLERANCE of the method."""
        if not is_supported:
            verdict = Verdict.NOT_REPRODUCED if self.is_paper_data else Verdict.FAILS
            return ClaimResult(published, observed, verdict)
        for name, scores in sorted(self.control_scores.items(), key=lambda item: -item[1].mean()):
            if scores.mean() >= self.scores.mean() - TOLERANCE:
                observed += f"; {name} scores {format_mean_std(scores, '%')}"
                return ClaimResult(published, observed, Verdict.MATCHED)
        verdict = Verdict.REPRODUCED if self.is_paper_data else Verdict.HOLDS
        return ClaimResult(published, observed, verdict)
