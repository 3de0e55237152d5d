"""SCAFG's main claims, and their assessment on one dataset."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from celltaxa.papers.scafg.fusion import PAPER_K
from celltaxa.papers.verdicts import TOLERANCE, Assessment, ClaimTest

Metadata = Mapping[str, Any]
Published = Mapping[str, Any]
"""The contents of config/published_scafg.yaml."""

CLAIMS = ACCURACY, SYMMETRIC_ACCURACY, BEST_METHOD, BEST_K = (
    "SCAFG labels cells accurately from a tenth of their labels",
    "It does so as the paper's text describes it, with symmetric edges",
    "It is ahead of a plain GCN, label propagation, label spreading and self-training",
    "Fusing two matrices is better than fusing three or four",
)
_BASELINES = ("gcn_directed", "label_propagation", "label_spreading", "self_training")
_CONTROL_TITLES = {"order_only": "the order of cells alone", "majority": "the largest class"}


def find_paper_dataset(metadata: Metadata, published: Published) -> str | None:
    """Return the name of the paper's dataset that has the same cells, or None."""
    name = published["fewer_genes"].get(metadata["dataset"], {}).get("of", metadata["dataset"])
    has_same_cells = all(
        metadata["expected"].get(key) == metadata[key] for key in ("cells", "classes")
    )
    return name if has_same_cells and name in published["accuracy"] else None


def assess_claims(
    metadata: Metadata,
    accuracy: pd.DataFrame,
    by_fusion: pd.DataFrame,
    published: Published,
    titles: Mapping[str, str],
) -> Assessment | None:
    """Assess `accuracy_all` at the paper's label fraction and its maximum epoch count."""
    all_scores = _group_scores(accuracy, "method", published)
    scores = {method: values for (method, order), values in all_scores.items() if order == "file"}
    paper_dataset = find_paper_dataset(metadata, published)
    published_scores, published_gains = [], []
    for name in [paper_dataset] if paper_dataset else published["accuracy"]:
        final_scores = {method: row[-1] for method, row in published["accuracy"][name].items()}
        published_scores.append(final_scores.pop("scafg"))
        published_gains.append(published_scores[-1] - max(final_scores.values()))
    published_text = f"{_format_range(published_scores, '.1f')}%"

    def create_test(method: str, *controls: str) -> ClaimTest:
        control_scores = {
            _CONTROL_TITLES[name]: scores[name] for name in controls if name in scores
        }
        return ClaimTest(bool(paper_dataset), scores[method], control_scores)

    results, headline = {}, ""
    if "scafg" in scores:
        # Symmetric edges do not encode the cell order, so `order_only` is no control for them.
        test = create_test("scafg", "majority")
        results[SYMMETRIC_ACCURACY] = test.assess_score(min(published_scores), published_text)
    if "scafg_directed" in scores:
        test = create_test("scafg_directed", "order_only", "majority")
        results[ACCURACY] = test.assess_score(min(published_scores), published_text)
        if scores.keys() >= set(_BASELINES):
            results[BEST_METHOD] = test.assess_gain(
                {titles[name]: scores[name] for name in _BASELINES},
                _format_range(published_gains, "+.1f"),
            )
        scores_by_k = _group_scores(by_fusion[by_fusion.method == "scafg_directed"], "k", published)
        results[BEST_K] = test.assess_gain(
            {f"{k} matrices": scores_by_k[k, "file"] for k in (PAPER_K + 1, PAPER_K + 2)},
            published["two_matrices"].get(paper_dataset, "higher"),
        )
        headline = _format_headline(all_scores, published_text)
    if not results:
        return None
    data_description = _describe_data(metadata, paper_dataset, published)
    return Assessment(metadata["dataset"], data_description, headline, results)


def _group_scores(table: pd.DataFrame, column: str, published: Published) -> dict[Any, pd.Series]:
    """Return `accuracy_all` in percent, indexed by seed, for each `column` value and cell order."""
    rows = table[
        (table.label_fraction == published["label_fraction"])
        & (table.epochs == published["epochs"][-1])
    ]
    groups = rows.groupby([column, "cell_order"])
    return {key: 100 * group.set_index("seed").accuracy_all for key, group in groups}


def _format_headline(scores: Mapping[tuple[str, str], pd.Series], published_text: str) -> str:
    scafg_mean = scores["scafg_directed", "file"].mean()
    control_mean = scores["order_only", "file"].mean()
    control = "a control that sees only the order of cells in the file"
    return (
        f"SCAFG's released recipe scores {scafg_mean:.1f}% (published: {published_text}), "
        + (f"but {control} scores" if control_mean >= scafg_mean - TOLERANCE else f"and {control}")
        + f" {control_mean:.1f}%. With the cells shuffled, the recipe scores "
        + f"{scores['scafg_directed', 'shuffled'].mean():.1f}%."
    )


def _describe_data(metadata: Metadata, paper_dataset: str | None, published: Published) -> str:
    if not paper_dataset:
        return (
            f"Not the paper's data: {metadata['cells']:,} cells of {metadata['classes']} classes. "
            "It is held to the lowest of the paper's figures."
        )
    paper_shape = published["fewer_genes"].get(metadata["dataset"], metadata["expected"])
    text = f"All {metadata['cells']:,} cells of the paper's {paper_dataset.capitalize()} dataset"
    if (paper_gene_count := paper_shape.get("genes", metadata["genes"])) != metadata["genes"]:
        return f"{text}, but with {metadata['genes']:,} genes where it has {paper_gene_count:,}."
    return f"{text}."


def _format_range(values: list[float], format_spec: str) -> str:
    bounds = (format(bound, format_spec) for bound in (min(values), max(values)))
    return " to ".join(dict.fromkeys(bounds))
