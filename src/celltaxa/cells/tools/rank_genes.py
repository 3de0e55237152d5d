"""Rank marker genes by differential expression between groups of cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import get_csr_arrays
from celltaxa.cells.preprocessing.normalization import log_normalize
from celltaxa.compiled import jit

# Added to every variance, so that a large difference outranks a small, consistent one, such as a
# ribosomal gene's. It is about the variance of a gene that is detected in half of the cells.
_VARIANCE_FLOOR = 0.5
_MIN_BASELINE_CELLS = 5
_MIN_DETECTION_RATE = 0.1  # Seurat's `min.pct`.


@dataclass(frozen=True)
class ExpressionProfiles:
    """Sufficient statistics of log-normalised expression, by group and gene."""

    groups: pd.Index
    genes: pd.Index
    sums: Floats
    """[cells measured, cells expressing, sum, sum of squares]: (4, group_count, gene_count)."""

    @cached_property
    def detection_rates(self) -> Floats:
        return _compute_moments(self.sums)[0]

    @cached_property
    def means(self) -> Floats:
        return _compute_moments(self.sums)[1]

    @cached_property
    def relative_levels(self) -> Floats:
        """expm1(means), divided by each gene's maximum over the groups."""
        levels = np.expm1(np.maximum(self.means, 0))
        return levels / np.maximum(levels.max(axis=0, initial=0), 1e-9)

    def rank_genes(self, group: str, gene_count: int) -> pd.DataFrame:
        """Return the top `gene_count` genes of `group` against all other cells.

        `score` is (mean - baseline) / sqrt(both variances + _VARIANCE_FLOOR). The baseline averages
        all other cells and the highest other group, so that a type's specific genes precede its
        lineage's. `p_value` is from Welch's t-test against all other cells.
        """
        row = self.groups.get_loc(group)
        total, group_means, (highest, second_highest) = self._baseline_statistics
        inside, outside = self.sums[:, row], total - self.sums[:, row]
        _, mean, variance = _compute_moments(inside)
        _, other_mean, other_variance = _compute_moments(outside)
        highest_other = np.where(group_means[row] == highest, second_highest, highest)
        scores = mean - (other_mean + highest_other) / 2
        scores /= np.sqrt(variance + other_variance + _VARIANCE_FLOOR)
        scores *= inside[0] / max(inside[0].max(), 1)  # Pooled samples may not all have the gene.
        genes = np.flatnonzero((inside[0] > 0) & (outside[0] > 0))
        genes = genes[scores[genes] >= np.sort(scores[genes])[-gene_count:].min(initial=np.inf)]
        # Ties are broken by name, so that the result is independent of the file's gene order.
        genes = genes[np.lexsort((self.genes[genes].astype(str), -scores[genes]))[:gene_count]]
        sums = np.stack([inside[:, genes], outside[:, genes]], axis=1)
        rates, means, variances = _compute_moments(sums)
        with np.errstate(all="ignore"):
            squared_errors = variances / sums[0]
            total_error = squared_errors.sum(axis=0)
            freedom = total_error**2 / (squared_errors**2 / (sums[0] - 1)).sum(axis=0)
            tails = special.stdtr(freedom, -abs(means[0] - means[1]) / total_error**0.5)
            fold_changes = np.log2(np.divide(*np.expm1(means) + 1e-9))  # scanpy's estimate.
        return pd.DataFrame(
            {
                "gene": self.genes[genes],
                "score": scores[genes],
                "log2_fold_change": fold_changes,
                "share": rates[0],
                "share_elsewhere": rates[1],
                "p_value": np.nan_to_num(2 * tails, nan=1),
            }
        )

    def find_markers(self, group: str, gene_count: int) -> pd.DataFrame:
        """Return the up-regulated rows of `rank_genes` that reach `_MIN_DETECTION_RATE`."""
        table = self.rank_genes(group, gene_count)
        return table[(table["score"] > 0) & (table["share"] >= _MIN_DETECTION_RATE)]

    @cached_property
    def _baseline_statistics(self) -> tuple[Floats, Floats, Floats]:
        """The sums over all groups, the groups' shrunken means, and each gene's two highest."""
        means = self.sums[2] / np.maximum(self.sums[0], _MIN_BASELINE_CELLS)
        ranked = np.sort(np.vstack([means, np.zeros((2, len(self.genes)))]), axis=0)
        return self.sums.sum(axis=1), means, ranked[[-1, -2]]


def compute_profiles(
    values: sparse.csr_array, group_codes: Indices, groups: Sequence[str], genes: pd.Index
) -> ExpressionProfiles:
    """Accumulate linear `values` by `group_codes`, in which -1 excludes a cell."""
    sums = np.zeros((len(groups), len(genes), 4))
    # Centred values are already logarithms.
    logs = log_normalize(values) if values.data.min(initial=0) >= 0 else values
    _accumulate_sums(sums, group_codes.astype(np.int64), *get_csr_arrays(logs))
    sums[:, :, 0] = np.bincount(group_codes[group_codes >= 0], minlength=len(groups))[:, None]
    return ExpressionProfiles(pd.Index(groups), genes, np.moveaxis(sums, 2, 0))


def pool_profiles(samples: Sequence[ExpressionProfiles]) -> ExpressionProfiles:
    """Sum the profiles of several samples, by an outer join on group and gene names."""
    groups = pd.Index(np.concatenate([sample.groups for sample in samples])).unique()
    genes = pd.Index(np.concatenate([sample.genes for sample in samples])).unique()
    sums = np.zeros((4, len(groups), len(genes)))
    for sample in samples:
        is_first = ~sample.genes.duplicated()
        rows, columns = groups.get_indexer(sample.groups), genes.get_indexer(sample.genes[is_first])
        sums[:, rows[:, None], columns] += sample.sums[:, :, is_first]
    return ExpressionProfiles(groups, genes, sums)


def _compute_moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the detection rates, means and sample variances."""
    counts = np.maximum(sums[0], 1)
    means = sums[2] / counts
    variances = np.maximum(sums[3] - counts * means**2, 0) / np.maximum(counts - 1, 1)
    return sums[1] / counts, means, variances


@jit()
def _accumulate_sums(
    sums: Floats, group_codes: Indices, indptr: Indices, indices: Indices, data: Floats
) -> None:
    for cell, code in enumerate(group_codes):
        if code >= 0:
            for index in range(indptr[cell], indptr[cell + 1]):
                sums[code, indices[index], 1] += data[index] > 0
                sums[code, indices[index], 2] += data[index]
                sums[code, indices[index], 3] += data[index] ** 2
