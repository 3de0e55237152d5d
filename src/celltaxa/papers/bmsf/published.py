"""Select the published values that may be shown with a dataset's scores."""

from collections.abc import Mapping
from typing import Any

Published = Mapping[str, Any]
"""The contents of config/published_bmsf.yaml, by table name."""


def select_published(published: Published, is_simulated: bool) -> Published:
    """Return `published`, with every table empty if `is_simulated`.

    Scores on simulated neurons reflect the simulation's parameters, so no table, figure or verdict
    may compare them with a published value.
    """
    return {name: {} for name in published} if is_simulated else published
