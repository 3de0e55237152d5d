"""The label transfer classifier."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from celltaxa.array_types import Floats, Indices, Labels, Mask
from celltaxa.cells.chunks import run_tasks
from celltaxa.cells.classifiers.base import ClassifierOutput, NoveltyFeatures
from celltaxa.cells.classifiers.label_transfer.adaptation import DomainAdapter
from celltaxa.cells.classifiers.label_transfer.discriminant import (
    ClassProfiles,
    Discriminant,
    compute_class_profiles,
)
from celltaxa.cells.classifiers.label_transfer.novelty_features import (
    compute_novelty_features,
    compute_subcluster_ranges,
)
from celltaxa.cells.classifiers.metacells import Metacells, partition_sketch
from celltaxa.cells.genes.matching import GeneMatch
from celltaxa.cells.genes.state_genes import flag_state_genes
from celltaxa.cells.io.column_mapping import map_columns
from celltaxa.cells.preprocessing.aggregation import compute_group_means
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.normalization import (
    invert_scaling,
    log_normalize,
    normalize_total,
)
from celltaxa.cells.preprocessing.padding import (
    count_expressing_cells,
    flag_padded_genes,
    flag_unexpected_zeros,
)
from celltaxa.errors import InputError

MIN_SHARED_GENES = 20  # The smallest imaging panels have about thirty.


@dataclass(frozen=True)
class LabelTransferClassifier:
    classes: Labels
    values: sparse.csr_array
    """The reference's linear values, of shape (cell_count, gene_count)."""
    class_codes: Indices
    gene_match: GeneMatch
    threads: int | None = None

    @threadpool_limits.wrap(1)
    def score_cells(self, embedding: Embedding) -> ClassifierOutput:
        match, codes, notes = self.gene_match, self.class_codes, [self.gene_match.summary]
        query, reference = run_tasks(
            self.threads,
            lambda: map_columns(
                invert_scaling(embedding.sketch, embedding.value_kind), match.query_groups
            ),
            lambda: map_columns(self.values, match.reference_groups),
        )
        is_state_gene = flag_state_genes(match.names)
        if (is_padded := self._flag_padding(query, reference, embedding)).any():
            query, reference = query[:, ~is_padded], reference[:, ~is_padded]
            is_state_gene = is_state_gene[~is_padded]
            notes.append(
                f"{is_padded.sum():,} matched genes are zero in all cells of the query or of the "
                f"reference, and were taken as unmeasured. {query.shape[1]:,} were used."
            )
            if query.shape[1] < MIN_SHARED_GENES:
                raise InputError(f"{notes[-1]} At least {MIN_SHARED_GENES} are needed.")

        def fit_reference() -> tuple[ClassProfiles, Discriminant, tuple[Floats, Floats]]:
            logs = log_normalize(reference)
            profiles = compute_class_profiles(logs, codes, is_state_gene)
            model = Discriminant(logs, codes, profiles)
            return profiles, model, compute_subcluster_ranges(logs, codes, model)

        (logs, clusters), (profiles, model, ranges) = run_tasks(
            self.threads, lambda: (log_normalize(query), partition_sketch(embedding)), fit_reference
        )
        transition_matrix = embedding.sketch_transition_matrix
        adapter = DomainAdapter(model, logs[:, model.gene_indices].toarray(), transition_matrix)
        scores = adapter.compute_scores(self.threads)
        metacells = Metacells(clusters, transition_matrix, softmax(scores, axis=1))
        means = compute_group_means(logs, metacells.codes, len(metacells.sizes))
        blocks = compute_novelty_features(
            metacells, means, profiles.means, ranges, model.gene_indices, ~is_state_gene
        )
        features = NoveltyFeatures(blocks, metacells.codes)
        return ClassifierOutput("label_transfer", self.classes, scores, features, notes=notes)

    def _flag_padding(
        self, query: sparse.csr_array, reference: sparse.csr_array, embedding: Embedding
    ) -> Mask:
        """Flag the shared genes that are zero-padding on either side."""
        query_counts, reference_counts = map(count_expressing_cells, (query, reference))
        class_means = compute_group_means(
            normalize_total(reference), self.class_codes, len(self.classes)
        )
        is_padded = flag_unexpected_zeros(query_counts, np.median(class_means, axis=0))
        is_padded |= flag_unexpected_zeros(reference_counts, query_counts.astype(float))
        if embedding.is_padded_gene.any():
            is_padded |= query_counts == 0
        if flag_padded_genes(count_expressing_cells(self.values)).any():
            is_padded |= reference_counts == 0
        return is_padded
