"""Format scores over seeds or splits as text."""

import pandas as pd

from celltaxa.model_selection.metrics import compute_paired_interval


def format_mean_std(values: pd.Series, unit: str = "") -> str:
    """Return text such as `97.6 ± 1.4%`, or the mean alone for a single value."""
    std_text = f" ± {values.std():.1f}" if len(values) > 1 else ""
    return f"{values.mean():.1f}{std_text}{unit}"


def format_paired_interval(differences: pd.Series) -> str:
    """Return the mean difference and its 95% interval, such as `+0.3 (-0.3 to +0.9)`."""
    mean, low, high = compute_paired_interval(differences)
    return f"{mean:+z.1f}" + (f" ({low:+z.1f} to {high:+z.1f})" if len(differences) > 1 else "")
