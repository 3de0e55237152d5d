"""The normalized form of marker genes, which every reader's entries are converted to."""

import re
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from celltaxa.cells.genes.identifiers import is_known_gene
from celltaxa.cells.markers.notation import parse_genes
from celltaxa.cells.markers.ranking import MAX_LISTED_LABELS
from celltaxa.errors import InputError, format_examples
from celltaxa.io.number_format import MISSING_VALUES
from celltaxa.labels.normalization import clean_labels

# A tool's ranking holds the matrix's own gene names, even such as the fly's `up` and `Su(H)`.
_SINGLE_NAME = re.compile(r"[^\s,;]*[^\s,;+-]")
_SOURCE_CODE = re.compile(r"(=|<-) *(c|list)\(|[:=] *[\[{]")
# For the suffix of a negative gene set, those of its positive counterpart. DN after the plain name
# of a cell type means "double negative".
_SIGN_SUFFIXES = {"neg(ative)?|down": "|pos(itive)?|up", "dn": "up"}
_CELL_TYPE_WORD = re.compile(r"\w\w?|cell", re.IGNORECASE)  # These are also gene aliases.


@dataclass(frozen=True)
class MarkerLists:
    """The marker genes of some cell types. Select a species before scoring cells with them."""

    source: str
    table: pd.DataFrame
    """One sorted row per marker: `label`, `gene`, `weight` and `species` ("" for any).

    A weight is in [-1, 1]. It is negative for a gene that the cell type does not express.
    """
    notes: list[str] = field(default_factory=list)
    """Messages on what the reader dropped or assumed."""

    def select_species(self, species: str | None) -> Self:
        """Select the markers for a sample of `species`, with one row per label and gene."""
        table = self.table
        # Without rows for `species`, other species' markers are matched by ortholog or name.
        if (table["species"] == species).any():
            table = table[table["species"].isin(["", species])]
        table = table.groupby(["label", "gene"], as_index=False)[["weight"]].mean()
        return replace(self, table=table.assign(species=""))


def build_marker_lists(source: str, entries: pd.DataFrame, notes: list[str]) -> MarkerLists:
    """Parse the gene fields of `entries`, and scale each label's largest weight to 1."""
    entries = entries.assign(label=clean_labels(entries["label"]))
    # pandas writes cluster numbers as 0.0 and 1.0 if their column has a missing value.
    distinct_labels = entries["label"].dropna().unique()
    if all(re.fullmatch(r"\d+\.0+", label) for label in distinct_labels):
        entries["label"] = entries["label"].map(
            {label: label.partition(".")[0] for label in distinct_labels}
        )
    labels = set(entries["label"].dropna())
    _check_label_names(sorted(labels))
    table = _explode_genes(entries.dropna(subset="label"))

    # A gene that is both a positive and a negative marker of one label is dropped.
    bounds = table.groupby(["label", "gene", "species"])["weight"].agg(["min", "max"])
    weights = bounds["max"].where(bounds["max"] > 0, bounds["min"])
    table = weights[bounds["min"] * bounds["max"] > 0].rename("weight").reset_index()
    max_weights = table.groupby("label")["weight"].transform("max")
    table = table.assign(weight=(table["weight"] / max_weights).clip(lower=-1))[max_weights > 0]
    if table.empty:
        raise InputError("no cell type has a positive marker.")
    _check_labels_differ(table)
    if dropped := sorted(labels - set(table["label"])):
        notes.append(f"Dropped {format_examples(dropped, MAX_LISTED_LABELS)}: no positive marker.")
    table = table[["label", "gene", "weight", "species"]].reset_index(drop=True)
    return MarkerLists(source, table, notes)


def _check_label_names(labels: list[str]) -> None:
    """Raise InputError for a label that is source code, a comment or a negative gene set."""
    for label in labels:
        if _SOURCE_CODE.search(label):
            raise InputError(
                f"{label!r} is source code, not a cell type. Save the markers as a table with the "
                "columns label and gene, or as a .json or .yaml file."
            )
        if re.match(r"#+[^\W\d]", label):
            raise InputError(
                f"{label!r} may be a cell type or a comment. Remove the '#', or write '# ' to "
                "comment the row out."
            )
        if counterpart := _find_positive_counterpart(label, labels):
            raise InputError(
                f"{label!r} may be a cell type, or the negative markers of {counterpart!r}. Rename "
                "the cell type, or list both under one label with - after each negative marker."
            )


def _find_positive_counterpart(label: str, labels: list[str]) -> str | None:
    """Return "T" or "T_pos" for "T_neg". After a gene, as in "CD4_neg", a sign names a subtype."""
    for negative, positive in _SIGN_SUFFIXES.items():
        match = re.fullmatch(rf"(?i)(.*?([^\W_]+))[\W_]+({negative})([\W_]markers)?\W*", label)
        if match and (_CELL_TYPE_WORD.fullmatch(match[2]) or not is_known_gene(match[2])):
            pattern = rf"(?i){re.escape(match[1])}[\W_]*({positive})([\W_]markers)?\W*"
            return next((other for other in labels if re.fullmatch(pattern, other)), None)
    return None


def _explode_genes(entries: pd.DataFrame) -> pd.DataFrame:
    """Return one row per gene, with a negative weight where its qualifier is negative."""
    is_ranked = entries.reindex(columns=["rank_score"])["rank_score"].notna()
    rows = []
    columns = (entries[name] for name in ("label", "gene", "weight", "species"))
    for label, text, weight, species, is_verbatim in zip(*columns, is_ranked, strict=True):
        if text in MISSING_VALUES:
            continue
        genes = [(text, 1)] if is_verbatim and _SINGLE_NAME.fullmatch(text) else parse_genes(text)
        rows += [
            (label, gene, weight if sign > 0 else -abs(weight), species) for gene, sign in genes
        ]
    table = pd.DataFrame(rows, columns=["label", "gene", "weight", "species"])
    return table.astype({"weight": float})


def _check_labels_differ(table: pd.DataFrame) -> None:
    """Raise InputError if all labels have the same markers, as in a table of mean expression."""
    label_count = table["label"].nunique()
    if label_count > 1 and (table.value_counts(["gene", "weight", "species"]) == label_count).all():
        raise InputError(
            f"all {label_count} cell types have the same markers. Set --marker-score-column or "
            "--marker-sign-column to the column that distinguishes them."
        )
