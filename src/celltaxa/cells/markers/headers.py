"""The roles of a marker table's columns, by the headers that people and tools write."""

import re
from functools import cache

from celltaxa.cells.markers.signs import expand_trailing_sign
from celltaxa.labels.columns import normalize_header

_LOG_FOLD_CHANGE = r"(avg|mean)?log[2e]?(fc|foldchanges?)"
_ADJUSTED_P_VALUE = r"((pval(ue)?s?|p)adj(usted)?|adj(usted)?p(val(ue)?)?)"

# For each role, patterns of the normalized header in order of preference. A header that matches
# several roles takes the first that is still unassigned.
_PATTERNS = {
    "label": r"labels? celltypes?(name)? lowhierarchycelltypes cellname annotation types? "
    r"clusters?(name|id)? groups? group1 class population identity term geneset source cells? "
    r"celltypelabels? (cell)?sub(type|class|cluster|set)s?",
    "gene": r"(official)?(gene)?symbols? genes?(names?)? (positive|pos|curated|canonical)?"
    r"(markers?|markergenes?|genes) genesymbolmore1 positive names features?(names?)? target "
    r"(hgnc|mgi)symbol (nsforest|cell)markers? primerid (gene|ensembl|feature)ids? "
    r"(markers?|markergenes?|genes?)(positive|pos)",
    "negative": r"(negative|neg)(markers?|markergenes?|genes?)? genesymbolmore2 absent "
    r"(markers?|markergenes?|genes?)(negative|neg)",
    "sign": r"sign direction polarity regulation markertype expression expressed",
    "weight": r"weights? score mor",
    "tissue": r"tissue(type)? organ tissueclass",
    # CellTypist's column, and that of lists for several tissues: --tissue is optional.
    "optional_tissue": r"tissues groups?",
    "species": r"species(type)? organism",
    "log_fold_change": rf"{_LOG_FOLD_CHANGE} avgdiff lfc(mean)? summarylogfc meanlogfccohen",
    "fold_change": r"(avg|mean)?(fc|foldchanges?)",
    "statistic": r"scores",
    "signed_effect": r"[tz](stat(istic)?|score|value)? coef",
    "auc": r"(my|mean|summary)?(auc|auroc)",
    "p_value": rf"{_ADJUSTED_P_VALUE} fdr pval(ue)?s? qval(ue)?s?",
    "fraction_in": r"pct1 pctnzgroup pts pctin",
    "fraction_out": r"pct2 pctnzreference ptsrest pctout",
    "canonical": r"canonical(marker)?",
    "sensitivity_human": r"sensitivityhuman",
    "sensitivity_mouse": r"sensitivitymouse",
    "specificity_human": r"specificityhuman",
    "specificity_mouse": r"specificitymouse",
}
_ANY_ROLE = re.compile("|".join(" ".join(_PATTERNS.values()).split()))
# A role that several columns share, one for each condition, comparison or gene.
_REPEATED_PATTERNS = {
    "gene": r"(genes?|markers?|markergenes?)\d+",
    "log_fold_change": rf"(?!abs|se|sd|std).+{_LOG_FOLD_CHANGE}|log2?fc(?!se$|sd$|std$).+",
    "p_value": rf".+{_ADJUSTED_P_VALUE}",
}
_COMMENT = re.compile(r".*(notes?|comments?|remarks?|descriptions?)|info")
# Columns that describe a gene, a cell type or their provenance, whatever their values are.
_METADATA = re.compile(
    r"(gene|entrez|ensembl|ncbi|ncbitax|hgnc|mgi|uniprot|protein|feature|marker|row|pubmed|cl)?ids?"
    r"|.*(onto|ongo)logy(term)?(id)?|(entrez|ensembl|uniprot|hgnc).*|.*(pmid|doi|url|link)s?"
    r"|.*(references?|citations?|sources?|evidence)|refs?|.*(paper|publication)s?|stud(y|ies)"
    r"|datasets?|databases?|methods?|assay|platform|lab|reviewer|.*figure|catalog.*|evidencelevel"
    r"|authors?|curator|(added|curated)(by|on)|title|journal|year|date|version|company|technology.*"
    r"|.*(alias(es)?|synonyms?|nicknames?)|(short|full|gene|protein)name|protein|antibody|clone"
    r"|function|gene(bio)?type|biotype|chr(omosome)?|strand|start|end|colou?r|confidence|rank|index"
    r"|ubiquit.*|germlayer|tissueclass|cancertype|(human|mouse)(sensitivity|specificity)"
    r"|binarygenes|top\d+importantgenes.*"
)
# Properties of a gene or of its evidence, which are independent of the marker's sign.
_GENE_PROPERTY = re.compile(
    r"(cell)?surface|(trans|plasma)?membrane|(intra|extra)cellular|secreted|nucle(ar|us)|cytoplasm(ic)?"
    r"|tf|(transcriptionfactor|receptor|ligand|cytokine|chemokine|enzyme|effector)s?|proteincoding"
    r"|lncrna|(non)?canonical|known|novel|literature|other|\*+"
)

EFFECT_ROLES = ("log_fold_change", "fold_change", "statistic", "signed_effect", "auc")
STATISTIC_ROLES = frozenset((*EFFECT_ROLES, "p_value", "score"))


@cache
def _rank_roles(header: str) -> dict[str, int]:
    """Return the index of the first pattern that `header` matches, for each role."""
    key = re.sub("[()]", "", normalize_header(expand_trailing_sign(header)))
    if not _ANY_ROLE.fullmatch(key):  # Most candidates are the gene names of a headerless file.
        return {}
    return {
        role: index
        for role, patterns in _PATTERNS.items()
        for index, pattern in reversed(list(enumerate(patterns.split())))
        if re.fullmatch(pattern, key)
    }


def has_role(header: str, *roles: str) -> bool:
    return not _rank_roles(header).keys().isdisjoint(roles)


def match_roles(
    headers: dict[int, str], assigned: dict[str, list[int]] | None = None
) -> dict[str, list[int]]:
    """Extend `assigned`, the column indices by role, from `headers`. No column gets two roles."""
    roles = dict(assigned or {})
    used = {index for indices in roles.values() for index in indices}
    unused = {index: header for index, header in headers.items() if index not in used}
    for role in _PATTERNS:
        candidates = [index for index, header in unused.items() if has_role(header, role)]
        if candidates and role not in roles:
            roles[role] = [min(candidates, key=lambda index: _rank_roles(unused[index])[role])]
            del unused[roles[role][0]]
    for role, pattern in _REPEATED_PATTERNS.items():
        indices = [
            index
            for index, header in unused.items()
            if re.fullmatch(pattern, normalize_header(header))
        ]
        if indices and (role not in roles or role == "gene"):
            roles[role] = [*roles.get(role, []), *indices]
    return roles


def is_comment_header(header: str) -> bool:
    return bool(_COMMENT.fullmatch(normalize_header(header)))


def is_gene_property(text: str) -> bool:
    return bool(_GENE_PROPERTY.fullmatch(normalize_header(text)))


def is_metadata_header(header: str) -> bool:
    return is_comment_header(header) or bool(_METADATA.fullmatch(normalize_header(header)))
