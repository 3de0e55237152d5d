"""Compute the descriptors and the thumbnail of each tracing file."""

import numpy as np
import pandas as pd

from celltaxa.neurons.features.descriptors import build_descriptor_table, compute_descriptors
from celltaxa.neurons.features.skeleton import align_morphology
from celltaxa.neurons.features.thumbnail import Thumbnail, create_thumbnail
from celltaxa.neurons.io.batch import map_tracings
from celltaxa.neurons.io.morphology import Morphology


def extract_features(
    files: list[str], scale: float, threads: int | None
) -> tuple[pd.DataFrame, list[Thumbnail], dict[str, str]]:
    """Return a descriptor row and a thumbnail for each file, and each invalid file's error message.

    An invalid file has a row of NaN and an empty thumbnail.
    """
    results, errors = map_tracings(_process_morphology, files, scale, threads, holds_gil=True)
    rows = [results.get(file, ({}, np.empty((0, 4), np.float32))) for file in files]
    table = build_descriptor_table(descriptors for descriptors, _ in rows)
    return table, [thumbnail for _, thumbnail in rows], errors


def _process_morphology(morphology: Morphology) -> tuple[dict[str, float], Thumbnail]:
    aligned = align_morphology(morphology)
    return compute_descriptors(aligned), create_thumbnail(aligned)
