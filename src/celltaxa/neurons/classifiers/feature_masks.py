"""Identify the features that depend on a laboratory's technique, by their names.

Laboratories differ in whether they trace diameters, in sampling density, and in tissue shrinkage.
"""

import re

import numpy as np
import pandas as pd

from celltaxa.array_types import Mask

# The patterns cover both celltaxa's descriptors and L-Measure's functions.
_DIAMETER_PATTERN = (
    "diam|(?<!soma_)surface|volume|sectionarea|thinning|stem_to_tip|taper|daughter_ratio|"
    "rall_power|^pk|hillman"
)
_SAMPLING_PATTERN = (
    "_step$|tortuosity|fragmentation|terminalsegment|fractal_dim|contraction|bif_(ampl|tilt)_local"
)
_SHRINKAGE_PATTERN = "depth"


def get_technique_mask(feature_names: pd.Index) -> Mask:
    """Select the features that depend on traced diameters or on the sampling density."""
    return match_features(feature_names, f"{_DIAMETER_PATTERN}|{_SAMPLING_PATTERN}")


def get_robust_mask(feature_names: pd.Index) -> Mask:
    """Select the features that depend on neither technique nor shrinkage; all, if none does."""
    mask = ~get_technique_mask(feature_names) & ~match_features(feature_names, _SHRINKAGE_PATTERN)
    return mask if mask.any() else ~mask


def match_features(feature_names: pd.Index, pattern: str) -> Mask:
    matches = [bool(re.search(pattern, str(name).casefold())) for name in feature_names]
    return np.array(matches, bool)
