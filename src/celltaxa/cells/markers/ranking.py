"""Select markers from differential expression results, such as Seurat's and scanpy's."""

import numpy as np
import pandas as pd

from celltaxa.errors import format_examples
from celltaxa.labels.normalization import clean_labels

# Chosen, not fitted: enough genes that a targeted panel has some, with a third of the total
# weight on the first ten.
MAX_RANKED_GENES = 50
_HALF_WEIGHT_RANK = 10
_SIGNIFICANCE_LEVEL = 0.05
MAX_LISTED_LABELS = 8


def score_entries(entries: pd.DataFrame, statistics: dict[str, pd.Series]) -> pd.DataFrame:
    """Add the columns `rank_score` and `is_upregulated`, which `select_top_genes` consumes.

    Args:
        entries: One row per label and gene.
        statistics: Columns by role. Those but `p_value` and the fractions are positive for an
            up-regulated gene. If there are none, the row order is the ranking.
    """
    statistics = {role: values for role, values in statistics.items() if values.notna().any()}
    if statistics.keys() >= {"fraction_in", "fraction_out"}:
        difference = statistics["fraction_in"] - statistics["fraction_out"]
        if "log_fold_change" in statistics:
            # A fold change alone favours genes that few cells express.
            statistics["weighted_fold_change"] = statistics["log_fold_change"] * difference
        elif statistics.keys().isdisjoint(("score", "statistic", "effect")):
            statistics["effect"] = difference
    is_upregulated = entries["gene"] != ""
    for role in statistics.keys() & {"score", "log_fold_change", "statistic", "effect", "weight"}:
        is_upregulated &= statistics[role] > 0
    if "p_value" in statistics:
        # DESeq2 writes NA for the genes that it does not test.
        is_upregulated &= statistics["p_value"] <= _SIGNIFICANCE_LEVEL
        statistics["significance"] = -statistics["p_value"]
    statistics["row_order"] = pd.Series(-np.arange(len(entries)), entries.index, dtype=float)
    preference = ("score", "weighted_fold_change", "statistic", "log_fold_change", "effect")
    role = next(role for role in (*preference, "significance", "row_order") if role in statistics)
    rank_score = statistics[role].fillna(-np.inf)
    return entries.assign(weight=1.0, rank_score=rank_score, is_upregulated=is_upregulated)


def select_top_genes(entries: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Keep each label's top up-regulated genes, with weight 1 / (1 + rank / 10) from rank 0.

    Rows without a `rank_score` are returned unchanged.
    """
    if "rank_score" not in entries:
        return entries
    is_ranked = entries["rank_score"].notna()
    ranked = entries[is_ranked].assign(label=clean_labels(entries["label"][is_ranked]))
    top = ranked[ranked["is_upregulated"].astype(bool) & ranked["label"].notna()]
    top = top.sort_values(["rank_score", "gene"], ascending=[False, True])
    top = top.drop_duplicates(["label", "species", "gene"])
    rank = top.groupby(["label", "species"]).cumcount()
    top = top.assign(weight=1 / (1 + rank / _HALF_WEIGHT_RANK))[rank < MAX_RANKED_GENES]
    if len(top) < len(ranked):
        notes.append(
            f"Of {len(ranked):,} ranked markers, kept the {len(top):,} most up-regulated, "
            f"at most {MAX_RANKED_GENES} per cell type."
        )
    if dropped := sorted(set(ranked["label"].dropna()) - set(top["label"])):
        notes.append(
            f"Dropped {format_examples(dropped, MAX_LISTED_LABELS)}: no gene is significantly "
            "up-regulated."
        )
    return pd.concat([entries[~is_ranked], top])
