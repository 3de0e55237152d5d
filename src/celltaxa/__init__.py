"""Classify cells from gene expression or from shape."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from celltaxa.cells.api import annotate as annotate
    from celltaxa.cells.api import read as read
    from celltaxa.cells.reference import Reference as Reference
    from celltaxa.errors import InputError as InputError
    from celltaxa.feature_selection.bmsf import BMSF as BMSF
    from celltaxa.feature_selection.rough_set import RoughSetReduct as RoughSetReduct
    from celltaxa.feature_selection.svc.cross_validation import (
        svc_cross_val_predict as svc_cross_val_predict,
    )
    from celltaxa.feature_selection.svm_rfe import SVMRFE as SVMRFE
    from celltaxa.neurons.api import classify as classify
    from celltaxa.neurons.morphometry.batch import measure as measure
    from celltaxa.neurons.reference import NeuronReference as NeuronReference

# Imported lazily, because most of these modules take a second or more to import.
_MODULE_BY_NAME = {
    "BMSF": "feature_selection.bmsf",
    "InputError": "errors",
    "NeuronReference": "neurons.reference",
    "Reference": "cells.reference",
    "RoughSetReduct": "feature_selection.rough_set",
    "SVMRFE": "feature_selection.svm_rfe",
    "annotate": "cells.api",
    "classify": "neurons.api",
    "measure": "neurons.morphometry.batch",
    "read": "cells.api",
    "svc_cross_val_predict": "feature_selection.svc.cross_validation",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'celltaxa' has no attribute {name!r}")
    return getattr(import_module(f"celltaxa.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
