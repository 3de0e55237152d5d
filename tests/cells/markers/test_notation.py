import re

import pytest

from celltaxa.cells.markers.notation import parse_genes
from celltaxa.errors import InputError


def format_genes(field):
    return " ".join(gene + "-" * (sign < 0) for gene, sign in parse_genes(field))


@pytest.mark.parametrize(
    "field",
    [
        *("CD8A-", "CD8A -", "CD8A\u207b", "CD8A (-)", "CD8A(\u2212)", "CD8A\u2193", "CD8A:-"),
        *("CD8A (neg)", "CD8A (Neg.)", "CD8A [NEGATIVE]", "CD8A (absent)", "CD8A (not expressed)"),
        *("CD8A low", "CD8A negative", "CD8A -ve", "CD8A-ve", "CD8A: negative", "CD8A-/low"),
        *("CD8Alo", "CD8Aneg", "CD8A_neg", "CD8A-negative", "CD8A^low", "CD8A down-regulated"),
        *("not CD8A", "NOT CD8A", "no CD8A", "low CD8A", "negative for CD8A", "non-CD8A"),
        *("-CD8A", "!CD8A", "~CD8A", "CD8A (CD8)-", "CD8A (negative marker)", "lacks CD8A"),
        *("CD8Anull", "CD8A null", "neg:CD8A", "NEG_CD8A", "low_CD8A"),
    ],
)
def test_parse_genes_recognizes_negative_qualifiers(field):
    assert parse_genes(field) == [("CD8A", -1)]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("CD4+CD8A-", "CD4 CD8A-"),
        ("CD4-CD8A+", "CD4- CD8A"),
        ("CD3-CD19-CD56+", "CD3- CD19- CD56"),
        ("HLA-DRA-", "HLA-DRA-"),
        ("INS-IGF2+", "INS-IGF2"),
        ("CD14hiCD16lo", "CD14 CD16-"),
        ("CD14++ CD16-", "CD14 CD16-"),
        ("CD14 high CD16 low", "CD14 CD16-"),
        ("high CD14 low CD16", "CD14 CD16-"),
        ("CD3D but not CD4", "CD3D CD4-"),
        ("CD3D, not CD4, not CD8A", "CD3D CD4- CD8A-"),
        ("CD3D and CD3E", "CD3D CD3E"),
        ("Cd3d Cd3e Ins", "Cd3d Cd3e Ins"),
        ("MS4A1 (CD20), CD79A (PMID: 123456)", "MS4A1 CD79A"),
        ('c("CD3D", "CD3E")', "CD3D CD3E"),
        ("[CD3D, CD3E], CD4", "CD3D CD3E CD4"),
        ("IL6|NM_000600.4|Reference_end", "IL6"),
        ("Gulo, Pclo, DIABLO, ZWINT, NO66", "Gulo Pclo DIABLO ZWINT NO66"),
        ("AC011841.1, si:dkey-5n18.1, 916, 2-Sep", "AC011841.1 si:dkey-5n18.1 916 2-Sep"),
        ("-", ""),
    ],
)
def test_parse_genes_splits_fields(field, expected):
    assert format_genes(field) == expected


@pytest.mark.parametrize(
    "field",
    [
        *("CD56dim", "CD16+/-", "CD16 (+/-)", "CD16\u00b1", "CD4 (weak)", "CD4 (fehlt)", "CD4?"),
        *("CD4 (not in naive cells)", "CD4 rarely", "CD4 (0.5)", "CD4:-1", "CD4 (CD8A-)"),
        *("not CD4, CD8A", "Negative: CD4, CD8A", "CD4/CD8A negative", "no CD4 or CD8A"),
        *("CD4, negative", "CD4 high low", "- CD4", "CD4 (mouse)", "CD4 (FEHLT)"),
        *("CD4 (EXCL)", "CD4 (NONE)", "CD4 (N)", "CD4 EXCLUDE", "CD4 NEGATIV", "CD4<1"),
    ],
)
def test_parse_genes_rejects_ambiguous_qualifiers(field):
    with pytest.raises(InputError, match=re.escape(field)):
        parse_genes(field)
