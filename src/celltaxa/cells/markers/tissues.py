"""Select the markers of some tissues from a table that covers several."""

import pandas as pd

from celltaxa.errors import InputError, format_examples
from celltaxa.labels.columns import normalize_header

_ALL_TISSUES = "all"
_MAX_LISTED_TISSUES = 60


def select_tissue(entries: pd.DataFrame, tissue: str | None, notes: list[str]) -> pd.DataFrame:
    """Filter `entries` by `tissue`: a name, several comma-separated names, or `all`."""
    column = next((name for name in ("tissue", "optional_tissue") if name in entries), None)
    requested = [name.strip() for name in (tissue or "").split(",") if name.strip()]
    if _ALL_TISSUES in map(normalize_header, requested) or (not requested and column != "tissue"):
        return entries
    if column is None:
        return _select_by_label(entries, requested)

    tissues = entries[column].fillna("").str.split(",").explode().str.strip()
    tissues = tissues[~tissues.isin(["", "NA"])]
    keys = tissues.map({name: _get_tissue_key(name) for name in tissues.unique()})
    names_by_key = tissues.groupby(keys.to_numpy()).first()
    advice = (
        f"Choose with --tissue from {format_examples(names_by_key, _MAX_LISTED_TISSUES)}; "
        f"several with commas, or {_ALL_TISSUES}."
    )
    if not requested:
        if len(names_by_key) > 1:
            raise InputError(f"the markers cover {len(names_by_key)} tissues. {advice}")
        return entries
    if missing := [name for name in requested if _get_tissue_key(name) not in names_by_key]:
        raise InputError(f"there is no tissue {format_examples(missing)}. {advice}")
    if blank_labels := sorted(set(entries["label"].drop(tissues.index.unique()))):
        notes.append(f"Dropped the markers without a tissue, of {format_examples(blank_labels)}.")
    return entries.loc[keys[keys.isin(list(map(_get_tissue_key, requested)))].index.unique()]


def _get_tissue_key(name: str) -> str:
    return normalize_header(name).removesuffix("s")  # PanglaoDB has Lungs, and ScType has Lung.


def _select_by_label(entries: pd.DataFrame, requested: list[str]) -> pd.DataFrame:
    """Select the labels that contain a tissue's name, like MSigDB's MURARO_PANCREAS_BETA_CELL."""
    labels = entries["label"].dropna().unique()
    selected = [
        label
        for label in labels
        if any(normalize_header(name) in normalize_header(label) for name in requested)
    ]
    if not selected:
        raise InputError(
            f"there is no tissue column, and no label contains {format_examples(requested)}. "
            "Omit --tissue."
        )
    return entries[entries["label"].isin(selected)]
