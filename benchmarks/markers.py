"""Score annotation from marker genes, in percent.

    python benchmarks/markers.py DATA_DIRECTORY [short|absent|others]...

short    markers/short_lists.tsv on eleven studies, with the peers' recorded errors
absent   the fraction of cells that are assigned to a listed type after its cells are removed
others   the bundled lists and PanglaoDB's, on every study of their tissues

The error is that of `best_guess`, over the cells whose type has a list. The classifier was tuned
without segerstolpe, zheng_sorted, puram and wu_cid4471. transfer.py holds out each list in turn.
"""

import logging
import sys
from pathlib import Path

import anndata as ad
import pandas as pd
from cell_datasets import (
    append_mean_row,
    get_tissue,
    list_studies,
    load_study,
    read_short_markers,
    write_results,
)

import celltaxa
from celltaxa.cells.markers.reading import MarkerSource, read_markers

MIN_CLASS_SIZE = 20
BUNDLED_LISTS = {"pancreas": "pancreas", "pbmc": "blood", "brain": "brain", "tumour": "tumour"}
PANGLAO_ORGANS = {
    "pancreas": "Pancreas,Vasculature,Immune system",
    "pbmc": "Immune system,Blood",
    "brain": "Brain,Vasculature",
    "tumour": "Immune system,Vasculature,Connective tissue,Mammary gland",
}
# For each study label, a pattern of the list names that count as correct, written by a language
# model. PanglaoDB has no CD4, CD8 or monocyte subtypes, so their parent types count as correct.
T_CELL_PATTERN = "t (\\w+ )*cells?|gamma delta t cells|natural killer t cells"
LABEL_PATTERNS = {
    **{name: f"{name} .*" for name in ("alpha", "beta", "delta", "epsilon", "acinar", "ductal")},
    **{name: f"{name}.*" for name in ("astrocyte", "microglia", "mast", "platelet")},
    "fibroblast": "fibroblasts?|mural cell|pericytes",  # Wu's include the perivascular cells.
    "gamma": "gamma (cell|.pp. cells)",
    "stellate": "(pancreatic )?stellate cells?|pericytes",
    "schwann": ".*schwann cells?",
    "endothelial": "(lymphatic )?endothelial cell.*",
    "macrophage": "macrophages?",
    "t cell": T_CELL_PATTERN,
    "b cell": "b cell.*",
    "cd4 t": f"cd4 t cell|{T_CELL_PATTERN}",
    "cd8 t": f"cd8 t cell|{T_CELL_PATTERN}",
    "nk": "nk cells?",
    "b": "b cell.*|plasma cells?",
    "cd14 monocyte": "classical monocyte|monocytes",
    "cd16 monocyte": "non-classical monocyte|monocytes",
    "dendritic": "dendritic cells?",
    "plasmacytoid dendritic": "plasmacytoid dendritic cells?",
    "erythrocyte": "erythr.*",
    "progenitor": "haematopoietic progenitor",
    "neuron": ".*neurons?|purkinje .*|pyramidal cells|chandelier cells|cajal-retzius cells",
    "oligodendrocyte": "oligodendrocytes?",
    "opc": "oligodendrocyte (precursor|progenitor cells)",
    "vascular": "endothelial cell.*|mural cell|pericytes",
    "epithelial": ".*epithelial cells?",
    "t/nk": f"nk cells?|{T_CELL_PATTERN}",
    "b/plasma": "b cell.*|plasma cells?",
    "myeloid": ".*(macrophage|monocyte|dendritic cell)s?|langerhans cells",
}


def annotate_cells(adata: ad.AnnData, markers: MarkerSource) -> pd.DataFrame:
    """Return each cell's `label`, which can be unknown, its `y_pred` and its `y_true`."""
    query = ad.AnnData(adata.X, adata.obs[[]], adata.var)
    celltaxa.annotate(query, markers=markers)
    cells = query.obs[["celltaxa_label", "celltaxa_best_guess"]].astype(str)
    return cells.set_axis(["label", "y_pred"], axis=1).assign(y_true=adata.obs["label"])


def read_peer_errors(data_directory: Path) -> pd.DataFrame:
    return pd.read_csv(data_directory / "markers/short_lists_peers.tsv", sep="\t")


def score_short_lists(data_directory: Path) -> None:
    rows, peers = {}, read_peer_errors(data_directory)
    for study in peers["study"].unique():
        markers = read_short_markers(data_directory, get_tissue(study))
        cells = annotate_cells(load_study(data_directory, study), markers)
        listed_cells = cells[cells["y_true"].isin(markers["label"])]
        absent_labels = cells["label"][~cells["label"].isin([*cells["y_true"], "unknown"])]
        rows[study] = {
            "celltaxa": (listed_cells["y_pred"] != listed_cells["y_true"]).mean(),
            "unknown": (listed_cells["label"] == "unknown").mean(),
            "most_to_an_absent_type": max(absent_labels.value_counts(), default=0) / len(cells),
        }
    peers = peers.pivot(index="study", columns="method", values="error")
    write_results(append_mean_row(100 * pd.DataFrame(rows).T.join(peers)), "markers_short")


def score_absent_types(data_directory: Path) -> None:
    percentages = {}
    for study in read_peer_errors(data_directory)["study"].unique():
        markers = read_short_markers(data_directory, get_tissue(study))
        adata = load_study(data_directory, study)
        sizes = adata.obs["label"].value_counts()
        for label in sizes.index[(sizes >= MIN_CLASS_SIZE) & sizes.index.isin(markers["label"])]:
            cells = annotate_cells(adata[adata.obs["label"] != label].copy(), markers)
            percentages[study, label] = 100 * (cells["label"] == label).mean()
    table = pd.Series(percentages).rename_axis(["study", "type"]).to_frame("taken")
    write_results(table, "markers_absent")


def score_by_pattern(cells: pd.DataFrame, list_names: pd.Series) -> tuple[float, float]:
    """Return the error and the unknown fraction, over the types that match one of `list_names`."""
    correct_names = {
        label: set(list_names[list_names.str.fullmatch(LABEL_PATTERNS[label], case=False)])
        for label in cells["y_true"].unique()
    }
    cells = cells[[bool(correct_names[label]) for label in cells["y_true"]]]
    pairs = zip(cells["y_pred"], cells["y_true"], strict=True)
    error_count = sum(y_pred not in correct_names[y_true] for y_pred, y_true in pairs)
    return error_count / len(cells), (cells["label"] == "unknown").mean()


def score_other_lists(data_directory: Path) -> None:
    rows: dict[str, dict[str, float]] = {}
    panglao_path = data_directory / "markers/PanglaoDB_markers_27_Mar_2020.tsv.gz"
    for study in list_studies(data_directory):
        if (tissue := get_tissue(study)) not in BUNDLED_LISTS:
            continue
        adata, row = load_study(data_directory, study), rows.setdefault(study, {})
        for source, markers in (
            ("shipped", read_markers(BUNDLED_LISTS[tissue])),
            ("panglao", read_markers(panglao_path, PANGLAO_ORGANS[tissue])),
        ):
            scores = score_by_pattern(annotate_cells(adata, markers), markers.table["label"])
            row[f"{source}_error"], row[f"{source}_unknown"] = scores
    write_results(append_mean_row(100 * pd.DataFrame(rows).T), "markers_others")


def main(data_directory: Path, names: list[str]) -> None:
    logging.disable(logging.WARNING)
    benchmarks = {
        "short": score_short_lists,
        "absent": score_absent_types,
        "others": score_other_lists,
    }
    for name in names or benchmarks:
        benchmarks[name](data_directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
