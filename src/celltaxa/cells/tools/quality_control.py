"""Flag cells with too few detected genes to classify."""

import numpy as np

from celltaxa.array_types import Mask
from celltaxa.cells.preprocessing.embedding import Embedding

# Conventions. Usual filters remove cells below 100 to 200 genes. The fractions lower the threshold
# for a targeted panel.
_MIN_DETECTED_GENES = 100
_FRACTION_OF_MEDIAN, _FRACTION_OF_GENES = 0.2, 0.003


def flag_low_depth_cells(embedding: Embedding) -> Mask:
    """Return a mask in embedding order. Centred values have no depth, so none is flagged."""
    relative_threshold = max(
        _FRACTION_OF_MEDIAN * np.median(embedding.detected_gene_counts),
        _FRACTION_OF_GENES * np.sum(~embedding.is_padded_gene),
    )
    is_low = embedding.detected_gene_counts < min(_MIN_DETECTED_GENES, relative_threshold)
    return is_low & (not embedding.value_kind.is_centered)
