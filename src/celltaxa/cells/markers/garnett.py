"""Parse Garnett's marker files: `>cell type`, then rules such as `expressed: CD3D, CD3E`."""

import re
from collections import defaultdict
from collections.abc import Container

import pandas as pd

from celltaxa.cells.genes.identifiers import compute_known_gene_fraction
from celltaxa.cells.markers.fields import GENE_COLUMN_FRACTION
from celltaxa.cells.markers.notation import extract_gene_names
from celltaxa.errors import InputError, format_examples

_RULE_SIGNS = {"expressed": 1, "not expressed": -1}
# Each item of these rules is a gene followed by thresholds, in units specific to one dataset.
_THRESHOLD_RULE_SIGNS = {"expressed above": 1, "expressed between": 1, "expressed below": -1}
_PARENT_RULE = "subtype of"


def is_garnett_file(lines: list[str]) -> bool:
    first_line = next((line for line in map(_strip_comment, lines) if line), "")
    return first_line.startswith(">") and any("expressed" in line.casefold() for line in lines)


def parse_garnett_file(lines: list[str], notes: list[str]) -> pd.DataFrame:
    """Return marker entries.

    A subtype inherits its ancestors' markers. Its own positive markers are negative for its
    parent, which therefore labels the cells that match no subtype.
    """
    declared_markers: dict[str, dict[str, float]] = {}
    parents, metadata_rules = {}, set()
    for label, rules in _parse_rules(lines).items():
        signs = declared_markers[label] = {}
        for rule, text in rules.items():
            items = [item.strip() for item in text.split(",") if item.strip()]
            if rule in _RULE_SIGNS:
                signs |= dict.fromkeys(items, _RULE_SIGNS[rule])
            elif rule in _THRESHOLD_RULE_SIGNS:
                signs |= {item.split()[0]: _THRESHOLD_RULE_SIGNS[rule] for item in items}
            elif rule == _PARENT_RULE:
                parents[label] = text.strip(" ,")
            elif rule != "references":
                _check_metadata_rule(label, rule, items)
                metadata_rules.add(rule)
    if metadata_rules:
        notes.append(
            f"Ignored the marker rules on metadata: {format_examples(sorted(metadata_rules))}."
        )

    markers = {label: dict(signs) for label, signs in declared_markers.items()}
    for label in parents:
        for ancestor in _get_ancestors(label, parents, declared_markers):
            markers[label] = declared_markers[ancestor] | markers[label]
    for label, parent in parents.items():
        subtype_genes = [gene for gene, sign in declared_markers[label].items() if sign > 0]
        markers[parent] = dict.fromkeys(subtype_genes, -1.0) | markers[parent]
    rows = [(label, *marker) for label, signs in markers.items() for marker in signs.items()]
    return pd.DataFrame(rows, columns=["label", "gene", "weight"])


def _strip_comment(line: str) -> str:
    return re.sub(r"(^|\s)#.*", "", line).strip()


def _parse_rules(lines: list[str]) -> dict[str, dict[str, str]]:
    """Return the text of each rule by label. A rule may be repeated, or span several lines."""
    rules: defaultdict[str, defaultdict[str, str]] = defaultdict(lambda: defaultdict(str))
    label = rule = ""
    for line in filter(None, map(_strip_comment, lines)):
        if line.startswith(">"):
            label, rule, line = line[1:].strip(), "expressed", ""
        elif match := re.match(r"([\w. -]+):(?!//)(.*)", line):
            rule, line = " ".join(match[1].casefold().split()), match[2]
        rules[label][rule] += f"{line},"
    return {label: dict(label_rules) for label, label_rules in rules.items()}


def _check_metadata_rule(label: str, rule: str, items: list[str]) -> None:
    """Raise InputError if an unknown rule is about genes or subtypes, as a misspelt one is."""
    has_genes = compute_known_gene_fraction(extract_gene_names(items)) > GENE_COLUMN_FRACTION
    if has_genes or re.search("express|subtype", rule):
        raise InputError(
            f"{label!r} has the unknown rule {rule!r}. Use "
            f"{', '.join((*_RULE_SIGNS, *_THRESHOLD_RULE_SIGNS))} or {_PARENT_RULE}."
        )


def _get_ancestors(label: str, parents: dict[str, str], labels: Container[str]) -> list[str]:
    """Return the ancestors of `label`, nearest first."""
    lineage = [label]
    while (parent := parents.get(lineage[-1])) is not None:
        if parent not in labels:
            raise InputError(f"{lineage[-1]!r} is a subtype of {parent!r}, which is not defined.")
        if parent in lineage:
            raise InputError(f"{parent!r} is a subtype of itself.")
        lineage.append(parent)
    return lineage[1:]
