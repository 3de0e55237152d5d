import numpy as np
import pandas as pd
import pytest

from celltaxa.cells.genes import tables
from celltaxa.cells.genes.identifiers import (
    compute_known_gene_fraction,
    detect_species,
    get_display_names,
)
from celltaxa.cells.genes.matching import match_genes
from celltaxa.errors import InputError

HUMAN = ["ACTB", "GAPDH", "MALAT1", "PTPRC", "GNLY", "TP53"]
MOUSE = ["Actb", "Gapdh", "Malat1", "Ptprc", "Ly6c2", "Trp53"]
IDS = {"CD3E": "ENSG00000198851", "INS": "ENSG00000254647", "LYZ": "ENSG00000090382"}


def make_genes(names, other_names=None):
    return pd.DataFrame(
        {} if other_names is None else {"other_name": other_names}, index=list(names)
    )


def get_matches(query, reference):
    """Return the reference names in the group of each query name."""
    query, reference = (
        genes if isinstance(genes, pd.DataFrame) else make_genes(genes)
        for genes in (query, reference)
    )
    match = match_genes(query, reference)
    return {
        name: list(reference.index[match.reference_groups == group]) if group >= 0 else []
        for name, group in zip(query.index, match.query_groups, strict=True)
    }


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("cd3e", "CD3E"),
        (" CD3E ", "CD3E"),
        ("HLA.DRA", "HLA-DRA"),
        ("HLA_DRA", "HLA-DRA"),
        ("NKX6.1", "NKX6-1"),
        ("IL8", "CXCL8"),
        ("CD20", "MS4A1"),
        ("SEPT2", "SEPTIN2"),
        ("2-Sep", "SEPTIN2"),
        ("X7.Sep", "SEPTIN7"),
        ("Mar-05", "MARCHF5"),
        ("hg19_CD3E", "CD3E"),
        ("GRCh38___CD3E", "CD3E"),
        ("CD3E__chr11", "CD3E"),
        ("IL6|NM_000600.4|Reference_end", "IL6"),
        ("HLA-DRA|NM_019111.4|PolyA_1", "HLA-DRA"),
        ("HLA.DRA.NM_019111.4.Reference_end", "HLA-DRA"),
        ("NKX2-1-NM-003317.3-Reference-end", "NKX2-1"),
        ("TRAC|ENST00000611116.1|Reference_end", "TRAC"),
        ("TRBC2|M12888.1|Reference_end", "TRBC2"),
        ("IGHM_secreted|ENST00000390559.6|Reference_end", "IGHM"),
        ("ENSG00000198851_CD3E", "CD3E"),
        ("CD3E|ENSG00000198851.9", "CD3E"),
        ("CD3E (ENSG00000198851)", "CD3E"),
        ("ENSG00000198851", "CD3E"),
        ("ENSG00000198851.10", "CD3E"),
        ("RP11.206L10.2", "RP11-206L10.2"),
    ],
)
def test_match_genes_normalizes_names(name, symbol):
    assert get_matches([name, *HUMAN], [*HUMAN, symbol])[name] == [symbol]
    assert get_matches([symbol, *HUMAN], [*HUMAN, name])[symbol] == [name]


@pytest.mark.parametrize(
    ("name", "other_symbols"),
    [
        ("MET", ["SLTM", "RNMT"]),  # A valid symbol, and an alias of each of these.
        ("CD16", ["FCGR3A", "FCGR3B"]),
        ("1-Mar", ["MARCHF1", "MTARC1"]),
        ("NKX2-1", ["NKX2-2"]),
        ("CD3|CD3E|AHS0033|pAbO", ["CD3E"]),  # BD's antibody.
        ("AC011841.1", ["AC011841.2"]),
    ],
)
def test_match_genes_keeps_valid_and_ambiguous_names(name, other_symbols):
    assert get_matches([name, *HUMAN], [*HUMAN, *other_symbols])[name] == []


def test_match_genes_groups_duplicate_names():
    matches = get_matches(["TBCE", *HUMAN], ["TBCE", "TBCE.1", "TBCE-2", "TBCE", *HUMAN])
    assert matches["TBCE"] == ["TBCE", "TBCE.1", "TBCE-2", "TBCE"]


def test_match_genes_maps_mouse_orthologs():
    mouse = ["Ins1", "Ins2", "Lyz2", "H2-Aa", "Ctgf", "X0610010K14Rik", *MOUSE]
    matches = get_matches(["INS", "LYZ", "HLA-DQA1", "CCN2", "C17orf49", *HUMAN], mouse)
    assert matches["INS"] == ["Ins1", "Ins2"]
    assert matches["LYZ"] == ["Lyz2"]
    assert matches["HLA-DQA1"] == ["H2-Aa"]
    assert matches["CCN2"] == ["Ctgf"]
    assert matches["C17orf49"] == ["X0610010K14Rik"]
    assert matches["TP53"] == ["Trp53"]
    assert matches["MALAT1"] == ["Malat1"]
    assert matches["GNLY"] == []


def test_match_genes_separates_paralogs_within_species():
    assert get_matches(["Ins1", "Ins2", *MOUSE], ["Ins2", "Ins1", *MOUSE])["Ins1"] == ["Ins1"]


def test_match_genes_prefers_ids_and_falls_back_to_names():
    query = make_genes(
        ["OLD", "INS", "RP11-1A1.1", "A"], [IDS["CD3E"], None, "ENSG09999999991", IDS["LYZ"]]
    )
    assert get_matches(query, ["CD3E", "INS", "RP11-1A1.1", *HUMAN]) == {
        "OLD": ["CD3E"],
        "INS": ["INS"],
        "RP11-1A1.1": ["RP11-1A1.1"],
        "A": [],
    }
    assert get_matches(query, ["ENSG09999999991.2"])["RP11-1A1.1"] == ["ENSG09999999991.2"]


def test_match_genes_distinguishes_entrez_ids_from_indices():
    assert get_matches(["916", "3630", "100423062"], ["INS", "CD3E"])["916"] == ["CD3E"]
    assert match_genes(make_genes(range(50)), make_genes(range(50))).names == []


def test_match_genes_uses_only_names_for_other_species():
    zebrafish = ["cd74a", "hbba1", "mpx", "si:dkey-5n18.1", "lyz", "zgc:158463"]
    match = match_genes(make_genes(zebrafish), make_genes(["LYZ", "CD74", *HUMAN]))
    assert (match.query_species, match.names) == (None, ["LYZ"])
    assert all(get_matches(zebrafish, [name.replace(":", ".") for name in zebrafish]).values())


@pytest.mark.parametrize(
    ("names", "species"),
    [
        (HUMAN, "human"),
        ([name.lower() for name in HUMAN], "human"),
        (MOUSE, "mouse"),
        ([name.upper() for name in MOUSE], "mouse"),
        (["Cd3e", "Ms4a1"], "mouse"),
        (["CD20", "CD56", "CD3E"], "human"),
        (IDS.values(), "human"),
        (["ENSMUSG00000000001.4"], "mouse"),
        (["ENSDARG00000000001"], None),
        ([f"gene{number}" for number in range(20)], None),
        ([], None),
    ],
)
def test_detect_species(names, species):
    assert detect_species(make_genes(names)) == species


def test_match_genes_is_invariant_to_gene_order():
    rng = np.random.default_rng(0)
    query = rng.choice(sorted(tables.read_valid_symbols("human")), 3000)
    reference = rng.choice(sorted(tables.read_mapping("orthologs")), 3000)
    query_order, reference_order = rng.permutation(3000), rng.permutation(3000)
    match = match_genes(make_genes(query), make_genes(reference))
    shuffled = match_genes(make_genes(query[query_order]), make_genes(reference[reference_order]))
    assert len(match.names) > 100
    assert (shuffled.names, shuffled.summary) == (match.names, match.summary)
    assert np.array_equal(shuffled.query_groups, match.query_groups[query_order])
    assert np.array_equal(shuffled.reference_groups, match.reference_groups[reference_order])


def test_summary_counts_matches_by_method():
    match = match_genes(
        make_genes(["IL8", IDS["INS"], *HUMAN]), make_genes(["CXCL8", "INS", "ACTB"])
    )
    assert match.summary == (
        "Of 8 human and 3 human genes, 3 matched: "
        "1 by name, 1 by a previous symbol or alias, 1 by id."
    )
    previous_symbol_match = match_genes(make_genes(["IL8", *HUMAN]), make_genes(["IL8", "ACTB"]))
    assert previous_symbol_match.summary.endswith("2 by name.")


def test_too_few_shared_genes_raises_with_examples():
    match = match_genes(make_genes(["ACTB", "probe_1"]), make_genes(HUMAN))
    match.require_shared_genes(1, "mine.h5ad", "the reference")
    with pytest.raises(InputError, match=r"mine.h5ad has 'probe_1'; the reference has 'GAPDH'"):
        match.require_shared_genes(2, "mine.h5ad", "the reference")


def test_display_names_replace_ids_with_symbols():
    assert get_display_names(make_genes([IDS["INS"] + ".7", "ENSG09999999991"])) == [
        "INS",
        "ENSG09999999991",
    ]
    assert get_display_names(make_genes(IDS.values(), ["T3E", None, IDS["LYZ"]])) == [
        "T3E",
        "INS",
        "LYZ",
    ]
    assert get_display_names(make_genes(["IL8", "hla.dra"])) == ["IL8", "hla.dra"]


def test_known_fraction_excludes_barcodes_and_indices():
    assert (
        compute_known_gene_fraction(["Actb", "HLA.DRA", "ENSDARG00000000001", "AAACATACAACCAC-1"])
        == 0.75
    )
    assert compute_known_gene_fraction(range(100)) == compute_known_gene_fraction([]) == 0


def test_match_genes_reads_no_mapping_for_current_symbols():
    tables.read_mapping.cache_clear()
    match_genes(make_genes(HUMAN), make_genes(HUMAN))
    assert tables.read_mapping.cache_info().currsize == 0
