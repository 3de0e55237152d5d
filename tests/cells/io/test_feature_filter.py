"""Control probes, antibodies and guides are excluded from the genes."""

import numpy as np
import pandas as pd
import pytest
from matrix_files import COUNTS, assert_values_equal, make_anndata, read_counts


@pytest.mark.parametrize(
    "names",
    [
        "CD4|CD4|AHS0032|pAbO CD4.CD4.AHS0032.pAbO SampleTag01_hs|stAbO SampleTag02_mm CMO301",
        "Blank-7 Blank.8 blank0009 BLANK_0006",
        "NegPrb3 Negative10 SystemControl101 FalseCode7 NegProbe-WTX",
        "NegControlProbe_00042 NegControlCodeword-0500 UnassignedCodeword_0003",
        "DeprecatedCodeword_0321 antisense_PROKR2 Intergenic_Region_100",
        "sgRNA_TP53_1 TP53-gRNA2 Non-Targeting_5 guide12",
        "sgTP53_1 sgNT1 TP53_sg1 TP53_guide2 NTC_1",
        "CD3_prot HLA-DR_protein prot_CD4 CD8a_Ab AB_CD19 anti-CD3 IgG1_control Isotype_IgG2a",
    ],
)
def test_non_gene_features_are_excluded_by_name(tmp_path, names):
    extra = pd.DataFrame(np.arange(30)[:, None] % 4 + np.zeros(len(names.split()), int))
    extra = extra.set_axis(COUNTS.index).set_axis(names.split(), axis=1)
    table = pd.concat([COUNTS.iloc[:, :70], extra, COUNTS.iloc[:, 70:]], axis=1)
    table.to_csv(tmp_path / "rows.csv")
    table.T.to_csv(tmp_path / "columns.csv")
    for source in (make_anndata(table), *tmp_path.iterdir()):
        assert_values_equal(read_counts(source), COUNTS)


def test_genes_with_similar_names_are_kept():
    names = ["NEGR1", "BLNK", "FP671120.4", "GRN", "HLA-DQB1/2", "IL6|NM_000600.4|Reference_end"]
    names += ["Sgk1", "sgk1", "H2-Ab", "hypothetical_protein", "PROT", "ntc-1"]
    counts = COUNTS.rename(columns=dict(zip(COUNTS.columns[70:], names, strict=False)))
    assert_values_equal(read_counts(make_anndata(counts)), counts)


@pytest.mark.parametrize(
    ("column", "gene_type", "other_type", "is_kept"),
    [
        ("feature_types", "Gene.Expression", "Custom", False),
        ("feature_type", "mRNA", "AbSeq", False),
        ("codeword_category", "predesigned_gene", "negative_control_probe", False),
        ("feature_type", "mRNA", "lncRNA", True),
    ],
)
def test_feature_type_column_selects_genes(column, gene_type, other_type, is_kept):
    adata = make_anndata()
    adata.var[column] = [gene_type] * 148 + [other_type] * 2
    assert_values_equal(read_counts(adata), COUNTS if is_kept else COUNTS.iloc[:, :148])


def test_rhapsody_table_has_cells_in_rows(tmp_path):
    counts = COUNTS.set_axis([str(7919 * number + 5) for number in range(30)])
    table = counts.rename_axis("Cell_Index")
    table.insert(0, "CD4|CD4|AHS0032|pAbO", 900)
    preamble = "####################\n## BD Rhapsody Analysis Pipeline\n####################\n"
    (path := tmp_path / "RSEC_MolsPerCell.csv").write_text(preamble + table.to_csv())
    assert_values_equal(read_counts(path), counts)
