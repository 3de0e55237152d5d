"""A reference for label transfer: a subsample of one study's labelled cells."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from celltaxa.array_types import Indices, Labels
from celltaxa.cells.classifiers.label_transfer.classifier import MIN_SHARED_GENES
from celltaxa.cells.classifiers.label_transfer.cross_validation import predict_out_of_fold
from celltaxa.cells.genes.identifiers import detect_species
from celltaxa.cells.genes.matching import GeneMatch, match_genes
from celltaxa.cells.io.column_mapping import map_columns
from celltaxa.cells.loading import load_sample
from celltaxa.cells.preprocessing.normalization import invert_scaling
from celltaxa.cells.preprocessing.sketch import MAX_VALUE, draw_sketch
from celltaxa.cells.sample import Sample
from celltaxa.cells.validation import check_class_limit
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.saved_reference import Arrays, FittedReference, Metadata
from celltaxa.labels.unlabelled import UNLABELLED
from celltaxa.model_selection.recall import build_recall_table

if TYPE_CHECKING:
    from anndata import AnnData

log = logging.getLogger(__name__)

# A class mean converges well below the upper bound. The total bounds the file size and fit time.
_CLASS_SIZE_RANGE = (20, 200)
_TARGET_CELL_COUNT = 6000


@dataclass(frozen=True, eq=False, repr=False)
class Reference(FittedReference):
    """A labelled study, prepared for label transfer.

    It stores a subsample of each class on all genes. The classifier is fitted for each query, on
    the genes that the query shares with it.

    Attributes:
        source: The name of the study.
        recall: Each class's cross-validated recall within the study.
        genes: Indexed by name.
        species: "human", "mouse", or None if the gene names identify neither.
    """

    KIND: ClassVar[str] = "cells"

    genes: pd.DataFrame
    species: str | None
    values: sparse.csr_array
    """Linear values, of shape (cell_count, gene_count)."""
    codes: Indices
    """Each cell's index into `classes`."""

    @classmethod
    def fit(
        cls, adata: "AnnData", label_key: str, *, unlabelled: Collection[str] = UNLABELLED
    ) -> Self:
        """Build a reference from the cells that have a label.

        Args:
            adata: Cells by genes: counts, TPM, log values or centred values.
            label_key: The column of `adata.obs` that holds the labels.
            unlabelled: Labels that mean "no label", in any letter case.
        """
        return cls.from_sample(load_sample(adata, labels=label_key, unlabelled=unlabelled))

    @classmethod
    def from_sample(cls, sample: Sample, threads: int | None = None) -> Self:
        """Build a reference from a loaded sample, in one pass over its values."""
        values, labels = _subsample_classes(sample, threads)
        return cls._from_values(sample.name, sample.genes, values, labels)

    def match_genes(self, sample: Sample) -> GeneMatch:
        """Match the genes of the query `sample`. Too few shared genes raise InputError."""
        match = match_genes(sample.genes, self.genes)
        match.require_shared_genes(MIN_SHARED_GENES, sample.name, self.source)
        return match

    def add_sample(self, sample: Sample, threads: int | None = None) -> Self:
        """Return a new reference that includes the labelled cells of `sample`, on shared genes."""
        match = self.match_genes(sample)
        values, labels = _subsample_classes(sample, threads)
        values = sparse.vstack(
            [
                map_columns(self.values, match.reference_groups),
                map_columns(values, match.query_groups),
            ]
        )
        labels = np.concatenate([np.array(self.classes, dtype=object)[self.codes], labels])
        first_indices = np.unique(match.reference_groups, return_index=True)[1][-len(match.names) :]
        source = f"{self.source} and {sample.name}"
        return self._from_values(source, self.genes.iloc[first_indices], values.tocsr(), labels)

    def __repr__(self) -> str:
        return f"Reference({self.source!r}, {len(self.classes)} classes, {len(self.genes):,} genes)"

    @classmethod
    @threadpool_limits.wrap(1)
    def _from_values(
        cls, source: str, genes: pd.DataFrame, values: sparse.csr_array, labels: Labels
    ) -> Self:
        codes, classes = pd.factorize(labels, sort=True)
        if len(classes) < 2:
            raise InputError(
                f"A reference needs labelled cells of two classes or more, and {source} has "
                f"{format_examples(classes) or 'none'}."
            )
        values.sort_indices()
        name_order = np.argsort(genes.index.to_numpy(str), kind="stable")
        y_pred = predict_out_of_fold(map_columns(values, np.argsort(name_order)), codes)
        log.info("Keeping %d cells of %d classes from %s.", len(codes), len(classes), source)
        recall = build_recall_table(classes, codes, y_pred)
        return cls(source, recall, genes, detect_species(genes), values, codes)

    def _serialize_state(self) -> tuple[Metadata, Arrays]:
        metadata = {
            "species": self.species,
            "genes": self.genes.index.tolist(),
            "other_names": self.genes["other_name"].tolist()
            if "other_name" in self.genes
            else None,
        }
        columns = self.values.indices.astype(np.min_scalar_type(len(self.genes)))
        arrays = {"values": self.values.data, "columns": columns, "starts": self.values.indptr}
        return metadata, arrays | {"codes": self.codes}

    @classmethod
    def _restore_state(
        cls, source: str, recall: pd.DataFrame, metadata: Metadata, arrays: Arrays
    ) -> Self:
        genes = pd.DataFrame(index=pd.Index(metadata["genes"], dtype=object))
        if metadata["other_names"]:
            genes["other_name"] = metadata["other_names"]
        codes = arrays["codes"]
        csr_arrays = arrays["values"], arrays["columns"].astype(np.int32), arrays["starts"]
        values = sparse.csr_array(csr_arrays, shape=(len(codes), len(genes)), dtype=np.float32)
        values.check_format()
        if np.unique(codes).tolist() != list(range(len(recall["label"]))):
            raise ValueError("its class codes do not match its classes")
        if not 0 <= values.data.min() <= values.data.max() <= MAX_VALUE:
            raise ValueError("its values are not all finite and non-negative")
        return cls(source, recall, genes, metadata["species"], values, codes)


def _subsample_classes(sample: Sample, threads: int | None) -> tuple[sparse.csr_array, Labels]:
    """Return the linear values and the labels of a sketch that is stratified by class."""
    codes, classes = pd.factorize(sample.labels, sort=True)
    if not len(classes):
        raise InputError(f"No cell of {sample.name} has a label to learn from.")
    check_class_limit(classes)
    quota = int(np.clip(_TARGET_CELL_COUNT // len(classes), *_CLASS_SIZE_RANGE))
    sketch = draw_sketch(sample, codes, quota, threads)
    return invert_scaling(sketch.values, sketch.value_kind), sample.labels[sketch.cell_indices]
