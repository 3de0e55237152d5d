"""Select the gene expression among Seurat assays, MuData modalities or the objects of an R file."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from celltaxa.cells.io.contents import Contents
from celltaxa.errors import InputError, format_examples

MAX_NAMES_SHOWN = 24

_RNA = r"(sc|sn|m)?rna(.?seq)?|gex|gene.?expression|transcriptom(e|ics?)"
_RNA_NAME = re.compile(rf"{_RNA}|genes?", re.IGNORECASE)
_RNA_WORD = re.compile(rf"(?<![a-z])({_RNA})", re.IGNORECASE)
# Other modalities, the control features of imaging panels, and assays derived from the expression.
_NON_RNA_WORD = re.compile(
    r"adt|prot|cite|antibod|abseq|hto|hash|multiplex|sample.?tag|atac|peak|methyl|crispr|guide|"
    r"airr|vdj|barcode|perturb|(?<![a-z])((s?g|cr|sh|si|mi)[._-]?rna|gdo|cmo|[tb]cr|ercc)|"
    r"blank|codeword|falsecode|neg.?(control|prb|probe)|control.?probe|(genomic|system).?control|"
    r"integrated|activity|chromvar|motif|prediction|unspliced|ambiguous",
    re.IGNORECASE,
)


def read_assay(
    names: Collection[str],
    read_contents: Callable[[str], Contents],
    layer: str | None,
    active_name: str | None = None,
) -> Contents:
    """Read the assay that `layer` starts with, or else the one that holds gene expression."""
    name = find_name(names, (layer or "").partition("/")[0]) or _find_rna(names, active_name)
    contents = read_contents(name)
    other_names = [other for other in names if other != name]
    notes = (
        [f"Read {name!r}, and left out {format_examples(other_names, 6)}."] if other_names else []
    )
    return replace(
        contents,
        notes=notes + contents.notes,
        assay_path=(name, *contents.assay_path),
        other_assays=(*contents.other_assays, *other_names),
    )


def remove_assay_prefix(layer: str | None, assay: str) -> str | None:
    """Return `layer` relative to `assay`: `RNA/counts` gives `counts`, and `RNA` gives None."""
    prefix, _, remainder = (layer or "").partition("/")
    return remainder or None if find_name([assay], prefix) else layer


def find_name(names: Collection[str], requested: str) -> str | None:
    """Return the name equal to `requested`, or else the only one that differs in letter case."""
    matches = [name for name in names if name == requested] or [
        name for name in names if name.casefold() == requested.casefold()
    ]
    return matches[0] if len(matches) == 1 and requested else None


def _find_rna(names: Collection[str], active_name: str | None) -> str:
    candidates = [name for name in names if not _NON_RNA_WORD.search(name)]
    for matches in (
        list(names),
        list(filter(_RNA_NAME.fullmatch, candidates)),
        list(filter(_RNA_WORD.search, candidates)),
        [name for name in candidates if name == active_name],
        candidates,
    ):
        if len(matches) == 1:
            return matches[0]
    raise InputError(
        f"cannot determine which of {format_examples(names, MAX_NAMES_SHOWN)} holds gene "
        "expression. Name the modality, assay or object with --layer (`layer=` in Python)."
    )
