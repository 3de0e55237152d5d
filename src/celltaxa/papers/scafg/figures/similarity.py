"""The histogram of similarities between cells, with the fused threshold."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter
from numpy.typing import NDArray

from celltaxa.papers.scafg.fusion import (
    THRESHOLDS,
    Fusion,
    get_density,
    get_fused_level,
    get_threshold,
)
from celltaxa.plotting.colors import PALETTE
from celltaxa.plotting.style import create_figure


def plot_similarity_histogram(
    dataset: str, similarity: NDArray[np.float64], fusion: Fusion
) -> Figure:
    pair_similarities = similarity[np.tri(len(similarity), k=-1, dtype=bool)]
    counts, bin_edges = np.histogram(pair_similarities.clip(0, 1), 100, (0, 1))
    level = get_fused_level(fusion)
    threshold = get_threshold(level)
    figure, axis = create_figure()
    axis.stairs(counts, bin_edges, fill=True, baseline=0.5)
    label = f"Fused threshold {threshold:.1f}: joins {get_density(fusion, level):.1%} of pairs"
    axis.axvline(threshold, color=PALETTE[1], label=label)
    # Fusion selects the histogram's sparsest interval, which is visible only on a log scale.
    axis.set(yscale="log", xlim=(0, 1), ylim=(0.5, None), xticks=[0, *THRESHOLDS, 1])
    axis.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axis.yaxis.set_minor_formatter(NullFormatter())
    axis.set(title=dataset, xlabel="Cosine similarity", ylabel="Pairs of cells")
    figure.legend(loc="outside lower center")
    return figure
