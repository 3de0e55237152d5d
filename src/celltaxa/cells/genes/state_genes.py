"""Genes whose expression reflects sample handling or cell state rather than cell type.

Ribosomal and mitochondrial fractions depend on the protocol, stress genes on dissociation,
interferon-stimulated genes on infection or treatment, and a few genes on the donor's sex. Label
transfer down-weights these genes instead of removing them, so a class that they define can still
be predicted. The list is model-written, in upper case for both human and mouse.
"""

import re
from collections.abc import Sequence

import numpy as np

from celltaxa.array_types import Mask

_FAMILY_PATTERNS = {
    "protocol": r"RP[LS]\d+[AXYL]?\d?|RPLP\d|RPSA|MT-?(ND|CO|ATP|CYB|RNR).*|MALAT1|NEAT1",
    "stress": r"FOSB?|JUN[BD]?|EGR1|ATF3|IER[23]|DUSP1|ZFP36|"
    r"HSP(A1[AB]|A8|B1|E1|H1|90A[AB]1)|DNAJ[AB]1",
    "interferon": r"ISG\d+|IFI\d+L?|IFIT[1-5]|IFITM[1-3]|IFIH1|MX[12]|OAS[1-3L]\w?|RSAD2|GBP[1-5]|"
    r"CXCL(9|10|11)|IRF7|STAT[12]|LY6E|BST2|XAF1|HERC5|USP18|PLSCR1|SAMD9L?|EPSTI1|TNFSF10",
    "sex": r"XIST|DDX3Y|EIF1AY|KDM5D|UTY",
}
_STATE_GENE_PATTERN = re.compile("|".join(_FAMILY_PATTERNS.values()))


def flag_state_genes(symbols: Sequence[str]) -> Mask:
    return np.array(
        [_STATE_GENE_PATTERN.fullmatch(symbol) is not None for symbol in symbols], dtype=bool
    )
