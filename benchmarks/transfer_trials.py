"""Trials of label transfer and marker scoring, for transfer.py and fit_parameters.py.

The kinds of trial are:

whole    the query is a whole study
pure     the query is one type of a study, with at most 600 cells
few      the query is two or three types, with at most 600 cells
lacking  the query is a whole study, and one type is held out of the reference or the markers
new      the query is the held-out type alone
foreign  the reference or the markers are of another tissue
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from cell_datasets import get_tissue, list_studies, load_study, read_short_markers

from celltaxa import Reference
from celltaxa.cells.classifiers.base import Classifier, ClassifierName, ClassifierOutput
from celltaxa.cells.classifiers.label_transfer.classifier import LabelTransferClassifier
from celltaxa.cells.classifiers.marker_scoring.classifier import MarkerClassifier
from celltaxa.cells.classifiers.marker_scoring.matching import match_markers
from celltaxa.cells.loading import load_sample
from celltaxa.cells.markers.reading import read_markers
from celltaxa.cells.preprocessing.embedding import Embedding, embed_sample
from celltaxa.cells.sample import Sample

MIN_HELD_OUT_SIZE, MIN_PURE_SIZE, MAX_SUBSET_SIZE = 10, 16, 600
SAME_TISSUE_KINDS = {"whole", "pure", "few", "lacking", "new"}
MARKER_TISSUES = ("pancreas", "pbmc", "brain", "tumour")
FOREIGN_MARKER_TISSUES = ("pancreas", "pbmc", "brain")
# These types occur in every tissue, so they do not count as novel in a `foreign` trial.
UBIQUITOUS_TYPE_PATTERN = (
    r"micro|macro|mono|dendr|myel|mast|^[bt](?: cell|/.*)?$|vasc|endoth|fibro|stell|schwann"
)
FOREIGN_PAIRS = [
    ("pancreas/enge", "pbmc/pbmc3k"),
    ("pancreas/xin", "pbmc/zheng_sorted"),
    ("pancreas/segerstolpe", "brain/zeisel_2018"),
    ("pancreas/baron_mouse", "brain/tabula_muris_brain"),
    ("pancreas/enge", "brain/darmanis"),
    ("pbmc/pbmc3k", "pancreas/enge"),
    ("pbmc/kang_stim", "pancreas/baron_mouse"),
    ("pbmc/zheng_sorted", "brain/darmanis"),
    ("brain/darmanis", "pancreas/segerstolpe"),
    ("brain/darmanis", "pbmc/kang_stim"),
    ("brain/tabula_muris_brain", "pancreas/xin"),
    ("tumour/puram", "pancreas/xin"),
    ("tumour/puram", "brain/zeisel_2018"),
    ("pbmc/pbmc3k", "cellbench/mix_celseq2_5lines"),
]


@dataclass(frozen=True)
class Query:
    sample: Sample
    embedding: Embedding
    y_true: np.ndarray
    """In embedding order."""


@dataclass(frozen=True)
class Trial:
    """One uncalibrated classification. Every query is small enough to be its own sketch."""

    kind: str
    source: str
    """The reference's study, or the markers' tissue."""
    study: str
    types: str
    """The held-out type, or else the types that the query is restricted to."""
    query: Query
    output: ClassifierOutput
    is_known: np.ndarray
    """For each cell, as is `is_novel`. A cell can be in neither mask."""
    is_novel: np.ndarray

    @property
    def tissue(self) -> str:
        return get_tissue(self.study)


class TrialRunner:
    """Runs the trials, and caches the studies, embeddings and references that they share."""

    def __init__(self, data_directory: Path) -> None:
        self.data_directory = data_directory
        self.studies = list_studies(data_directory)
        pairs = pd.read_csv(data_directory / "studies/pairs.tsv", sep="\t")
        self.pairs = list(pairs.itertuples(index=False, name=None))
        self._load_study = cache(lambda study: load_study(data_directory, study))
        self._fit_reference = cache(lambda study: Reference.fit(self._load_study(study), "label"))
        self._get_query = cache(self._build_query)

    def run_trials(self, classifier_name: ClassifierName) -> tuple[list[Trial], list[Trial]]:
        """Return the main trials and the additional ones. The parameters are fitted on both."""
        if classifier_name == "label_transfer":
            return list(self._run_main_pairs()), list(self._run_other_pairs())
        return list(self._run_marker_studies()), []

    def _run_main_pairs(self) -> Iterator[Trial]:
        for source, study in self.pairs:
            yield from self._run_label_transfer(source, study, SAME_TISSUE_KINDS)
        for source, study in FOREIGN_PAIRS:
            yield from self._run_label_transfer(source, study, {"foreign"})

    def _run_other_pairs(self) -> Iterator[Trial]:
        """Run all other ordered pairs within a tissue, with held-out types in every second one."""
        pairs = [
            (source, study)
            for source, study in permutations(self.studies, 2)
            if get_tissue(source) == get_tissue(study) and (source, study) not in self.pairs
        ]
        for index, (source, study) in enumerate(pairs):
            kinds = {"whole"} if index % 2 else {"whole", "lacking"}
            yield from self._run_label_transfer(source, study, kinds)

    def _run_marker_studies(self) -> Iterator[Trial]:
        for study in self.studies:
            if (tissue := get_tissue(study)) in MARKER_TISSUES:
                yield from self._run_marker_scoring(tissue, study, SAME_TISSUE_KINDS)
            if tissue in FOREIGN_MARKER_TISSUES:
                for other_tissue in FOREIGN_MARKER_TISSUES:
                    if other_tissue != tissue:
                        yield from self._run_marker_scoring(other_tissue, study, {"foreign"})

    def _run_label_transfer(self, source: str, study: str, kinds: set[str]) -> Iterator[Trial]:
        reference = self._fit_reference(source)
        classes = np.array(reference.classes, dtype=object)
        gene_match = reference.match_genes(self._get_query(study, ()).sample)

        def build_classifier(query: Query, held_out_type: str | None) -> Classifier:
            class_mask = classes != held_out_type
            cell_mask = class_mask[reference.codes]
            codes = (np.cumsum(class_mask) - 1)[reference.codes[cell_mask]]
            values = reference.values[cell_mask]
            return LabelTransferClassifier(classes[class_mask], values, codes, gene_match)

        return self._run_kinds(source, study, list(classes), build_classifier, kinds)

    def _run_marker_scoring(self, tissue: str, study: str, kinds: set[str]) -> Iterator[Trial]:
        table = read_short_markers(self.data_directory, tissue)

        def build_classifier(query: Query, held_out_type: str | None) -> Classifier:
            markers = read_markers(table[table["label"] != held_out_type])
            is_measured = ~query.embedding.is_padded_gene
            return MarkerClassifier(match_markers(query.sample, markers, is_measured))

        classes = list(table["label"].unique())
        return self._run_kinds(tissue, study, classes, build_classifier, kinds)

    def _run_kinds(
        self,
        source: str,
        study: str,
        classes: list[str],
        build_classifier: Callable[[Query, str | None], Classifier],
        kinds: set[str],
    ) -> Iterator[Trial]:
        type_sizes = self._load_study(study).obs["label"].value_counts().sort_index()
        for kind, query_types, held_out_type in _plan_trials(type_sizes, len(classes)):
            if kind not in kinds or not {*query_types, held_out_type} <= {*classes, None}:
                continue
            query = self._get_query(study, query_types)
            output = build_classifier(query, held_out_type).score_cells(query.embedding)
            is_known = np.isin(query.y_true, output.classes) & (kind != "foreign")
            is_novel = ~is_known if held_out_type is None else query.y_true == held_out_type
            if kind == "foreign":
                is_novel = ~pd.Series(query.y_true).str.contains(UBIQUITOUS_TYPE_PATTERN).to_numpy()
            types = held_out_type or " + ".join(query_types)
            yield Trial(kind, source, study, types, query, output, is_known, is_novel)

    def _build_query(self, study: str, query_types: tuple[str, ...]) -> Query:
        """Embed the cells of `query_types`, or the whole study if that is empty."""
        adata = self._load_study(study)
        if query_types:
            adata = adata[adata.obs["label"].isin(query_types)][:MAX_SUBSET_SIZE].copy()
        sample = load_sample(adata)
        embedding = embed_sample(sample)
        return Query(sample, embedding, adata.obs["label"].to_numpy(object)[embedding.cell_indices])


def _plan_trials(
    type_sizes: pd.Series, class_count: int
) -> list[tuple[str, tuple[str, ...], str | None]]:
    """Return the kind, the query's types and the held-out type of each trial on one study."""
    large_types, rng = list(type_sizes.index[type_sizes >= MIN_PURE_SIZE]), np.random.default_rng(0)
    subsets = {tuple(sorted(rng.permutation(large_types)[:count].tolist())) for count in (2, 2, 3)}
    plans: list[tuple[str, tuple[str, ...], str | None]]
    plans = [("whole", (), None), ("foreign", (), None)]
    plans += [("pure", (name,), None) for name in large_types]
    plans += [("few", types, None) for types in sorted(subsets) if len(types) < len(large_types)]
    if class_count > 2:
        held_out_types = type_sizes.index[type_sizes >= MIN_HELD_OUT_SIZE]
        plans += [("lacking", (), name) for name in held_out_types]
        plans += [("new", (name,), name) for name in large_types[::2]]
    return plans
