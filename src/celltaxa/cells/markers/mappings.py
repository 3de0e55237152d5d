"""Parse markers that are keyed by cell type: a dict, JSON or YAML."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from celltaxa.cells.markers.fields import convert_to_text
from celltaxa.cells.markers.headers import has_role, is_metadata_header
from celltaxa.cells.markers.ranking import score_entries
from celltaxa.cells.markers.signs import is_negative_phrase
from celltaxa.errors import InputError

_SCANPY_KEYS = {"statistic": "scores", "p_value": "pvals_adj"}
_EXPECTED_STRUCTURE = "Write a list of genes under each cell type, with - after a negative marker."


class _KeyValuePairs(list[tuple[Any, Any]]):
    """A mapping of a YAML or JSON document, with its duplicate keys."""


def parse_document(text: str, format_name: str) -> pd.DataFrame:
    """Return the marker entries of a YAML or JSON text. Duplicate keys are merged."""
    import yaml

    class PairLoader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            return _KeyValuePairs(self.construct_pairs(node, deep))

        def construct_scalar(self, node: Any) -> Any:
            # YAML parses the negative marker !CD4 as a tag.
            return f"{node.tag} {node.value}" if node.tag.startswith("!") else node.value

    try:
        document = yaml.load(text.expandtabs(), PairLoader)
    except yaml.YAMLError as error:
        raise InputError(f"not valid {format_name}: {error}") from error
    if not isinstance(document, _KeyValuePairs):
        raise InputError(f"the document is not a mapping. {_EXPECTED_STRUCTURE}")
    return _parse_pairs(document)


def parse_mapping(markers: Mapping[Any, Any]) -> pd.DataFrame:
    """Return the entries of a dict of genes by label, or of `uns["rank_genes_groups"]`."""
    if "names" not in markers or "params" not in markers:
        return _parse_pairs(markers.items())
    entries = pd.DataFrame(markers["names"]).melt(var_name="label", value_name="gene")
    statistics = {
        role: pd.DataFrame(markers[key]).melt()["value"].astype(float)
        for role, key in _SCANPY_KEYS.items()
        if key in markers
    }
    return score_entries(convert_to_text(entries), statistics)


def _parse_pairs(pairs: Iterable[tuple[Any, Any]]) -> pd.DataFrame:
    rows = []
    for label, value in pairs:
        is_setting = isinstance(value, str) and is_metadata_header(str(label))
        roles = ("gene", "negative", "sign", "weight", "species", "tissue")
        if is_setting or has_role(str(label), *roles) or is_negative_phrase(str(label)):
            raise InputError(f"the key {label!r} is not a cell type. {_EXPECTED_STRUCTURE}")
        for genes, weight in _get_gene_lists(label, value):
            fields = [genes] if isinstance(genes, str) else genes
            if _is_mapping(fields) or not isinstance(fields, Iterable):
                raise InputError(f"{label!r} has no list of genes. {_EXPECTED_STRUCTURE}")
            # A label without genes still gets a row, so that it is reported as dropped.
            for field in [*fields] or [""]:
                if _is_mapping(field):
                    raise InputError(f"{label!r} has a nested mapping. {_EXPECTED_STRUCTURE}")
                rows.append((label, "" if field is None else str(field), weight))
    return pd.DataFrame(rows, columns=["label", "gene", "weight"])


def _is_mapping(value: object) -> bool:
    return isinstance(value, Mapping | _KeyValuePairs)


def _get_gene_lists(label: object, value: Any) -> list[tuple[Any, float]]:
    """Return (genes, weight) for a list, or for the keys `positive` and `negative` of a mapping."""
    if not _is_mapping(value):
        return [(value, 1.0)]
    gene_lists = []
    for key, genes in value.items() if isinstance(value, Mapping) else value:
        if has_role(str(key), "gene", "negative"):
            gene_lists.append((genes, 1.0 if has_role(str(key), "gene") else -1.0))
        elif not (is_metadata_header(str(key)) and isinstance(genes, str)):
            raise InputError(
                f"{label!r} has the unknown key {key!r}. Use the keys positive and negative, or "
                "a list of genes with - after each negative marker."
            )
    return gene_lists or [([], 1.0)]
