"""Detect features that are not genes, and metadata among the rows or columns of a matrix."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from celltaxa.array_types import Mask

# A name of cell metadata consists of keywords and modifiers, and has at least one keyword.
_CELL_KEYWORDS = (
    "cluster[0-9]*|clust|subcluster|target|truth|category|"
    "leiden|louvain|kmeans|malignant|tumou?r|"
    "res|resolution|ident|label|class|type|celltype|subtype|"
    "annotation|id|idx|index|barcode|patient|donor|subject|individual|sample|batch|plate|well|lane|"
    "replicate|condition|treatment|genotype|tissue|region|group|age|sex|gender|stage|day|time|"
    "timepoint|pseudotime|phase|score|doublet|count|umi|read|total|sum|depth|libsize|library|"
    "sizefactor|size|detected|percent|percentage|pct|fraction|frac|ratio|mito|ribo|complexity|"
    "fov|slide|area|volume|centroid|center|"
    "n[ ._-]?(?:gene|feature|count|umi|read|cell)|(?:num|number|no)[ ._-]?(?:of.)?(?:gene|feature)"
)
_CELL_MODIFIERS = (
    "n|num|number|of|per|by|in|top|log|log1p|log10|log2|orig|seurat|cell|gene|feature|rna|snn|sct|"
    "adt|hto|mt|rb|hb|ercc|s|g2m|cycle|factor|lib|point|predicted|integrated|mapped|raw|"
    "nucleus|transcript|global|local|px|x|y|z|[0-9]+"
)
_EMBEDDING_AXES = (
    "(?:x[ ._-])?(?:(?:umap|t[ ._-]?sne)[ ._-]?(?:[0-9]+|x|y)|(?:pca?|harmony|dc)[ ._-][0-9]+)|"
    "pc[0-9]+|unnamed: [0-9]+"
)
_GENE_KEYWORDS = (
    "chr|chrom|chromosome|seqname|scaffold|contig|start|end|stop|strand|length|len|width|position|"
    "pos|locus|entrez|entrezgene|ncbi|hgnc|mgi|tax|id|gc|mean|basemean|average|median|variance|tss"
)
_GENE_MODIFIERS = "gene|tx|cds|transcript|exon|exonic|eff|effective|name|bp|kb|content|percent|site"
# R and Seurat rewrite separators, so the patterns accept any.
_SEPARATOR = "[^a-z0-9]"

_UNASSIGNED_READS = (
    "x?[_.-]{2}.*|n[_.-](unmapped|multimapping|nofeature|ambiguous)|(un)?assigned([_.-].*)?|"
    "unmapped|no.feature|ambiguous|too.low.aqual|not.aligned|alignment.not.unique"
)
_PEAKS = "(chr[0-9a-z_.]+[:_-]|[0-9xy]+:)[0-9]{3,}[_-][0-9]{3,}"
# TotalSeq and hashtags; BD's AbSeq (pAbO) and sample tags (stAbO); 10x's multiplexing oligos.
_ANTIBODIES = (
    f".*total.?seq.*|(adt|hto|cite|hashtag|abseq){_SEPARATOR}.*|"
    f".*{_SEPARATOR}(adt|hto|pabo|stabo|abseq)|.* [(]ab[)]|"
    f"(hto|hashtag|sample.?tag){_SEPARATOR}?[0-9]+({_SEPARATOR}.*)?|cmo3[0-9]{{2}}|"
    "(?-i:[A-Z][A-Za-z0-9-]{1,11})[_-]prot(ein)?|prot_.+|cd[0-9]+[a-z]*[_.-]ab|ab[_.-]cd[0-9].*|"
    f"anti{_SEPARATOR}(cd[0-9]|human|mouse).*|(.*{_SEPARATOR})?isotype({_SEPARATOR}.*)?|"
    f".*igg[0-9][ab]?{_SEPARATOR}(.*{_SEPARATOR})?(control|ctrl)"
)
_GUIDES = (
    f"(.*{_SEPARATOR})?(s?grna|non.?targeting)([0-9]*|[0-9]*{_SEPARATOR}.*)|"
    f"(guide|(?-i:NTC)|.+{_SEPARATOR}guide|.+_sg){_SEPARATOR}?[0-9]+|(?-i:sg[A-Z].*)"
)
# The blank barcodes and control probes of MERSCOPE, CosMx, Xenium and Molecular Cartography.
_CONTROL_PROBES = (
    f"(blank|negative|no.?target){_SEPARATOR}?[0-9]+({_SEPARATOR}[0-9]+)?|"
    "(neg(ative)?.?(prb|probe|control|ctrl)|system.?control|false.?code|genomic.?control|"
    "(blank|control|unassigned|deprecated).?codeword|control.?probe|intergenic.?region).*|"
    f"antisense{_SEPARATOR}.+|fp{_SEPARATOR}[0-9]{{1,3}}"
)
_TRANSGENES = ".*(fp|cre|tomato|cherry|red|luc|lacz|neo|puro|wpre|transgene).*"
_GENE_FEATURE_TYPE = "gene.?expression|gex|rna"
# Without the types above, the others may be biotypes, such as mRNA and lncRNA.
_NON_GENE_FEATURE_TYPE = (
    "antibod.*|adt|abseq|hto|(crispr|guide|s?grna)([ ._].*)?|peaks?|blank.*|"
    "(negative|genomic).?control.*|(unassigned|deprecated).?codeword"
)
_FEATURE_TYPE_COLUMN = re.compile(
    r"(.*feature.?)?(types?|class)(-.*)?|modality|assay|codeword.category", re.IGNORECASE
)

_MAX_RARE_FRACTION = 0.05  # A naming style with a lower frequency is not that of the genes.


def find_non_gene_features(genes: pd.DataFrame) -> Iterator[tuple[str, Mask]]:
    """Yield (description, mask) for each category of features that are not genes."""
    is_type_column = [bool(_FEATURE_TYPE_COLUMN.fullmatch(str(key))) for key in genes]
    for _, column in genes.loc[:, is_type_column].items():
        feature_types = pd.Series(column.to_numpy(object, na_value="")).astype(str)
        types = pd.Index(sorted(set(feature_types) - {""}), dtype=object)
        is_gene = _match_pattern(strings := _convert_to_arrow(types), _GENE_FEATURE_TYPE)
        is_excluded = ~is_gene if is_gene.any() else _match_pattern(strings, _NON_GENE_FEATURE_TYPE)
        for feature_type in types[is_excluded]:
            yield f"of type {feature_type!r}", (feature_types == feature_type).to_numpy()
    names = _convert_to_arrow(genes.index)
    yield "unassigned reads", _match_pattern(names, _UNASSIGNED_READS)
    yield "chromatin peaks", _match_pattern(names, _PEAKS)
    yield "antibodies or sample tags", _match_pattern(names, _ANTIBODIES)
    yield "CRISPR guides", _match_pattern(names, _GUIDES)
    yield "blanks or control probes", _match_pattern(names, _CONTROL_PROBES)
    yield "cell metadata", find_cell_metadata(genes.index)


def has_control_probes(names: Sequence[str] | pd.Index) -> bool:
    """Return whether `names` include the control features of an imaging-based assay."""
    return bool(_match_pattern(_convert_to_arrow(names), _CONTROL_PROBES).any())


def find_cell_metadata(names: Sequence[str] | pd.Index) -> Mask:
    """Return the mask of cell metadata (totals, clusters, donors) among mostly gene `names`."""
    strings = _convert_to_arrow(names)
    snake_case = pc.replace_substring_regex(strings, "([a-z])([A-Z])", r"\1_\2")
    keyword, word = f"(?:{_CELL_KEYWORDS})s?", f"(?:{_CELL_KEYWORDS}|{_CELL_MODIFIERS})s?"
    phrase = f"{_SEPARATOR}*(?:{word}{_SEPARATOR}+)*{keyword}(?:{_SEPARATOR}+{word})*{_SEPARATOR}*"
    is_gene = _match_pattern(strings, "ids")  # The only gene symbol that `phrase` matches.
    is_certain = ~is_gene & (
        _match_pattern(snake_case, phrase) | _match_pattern(strings, f"{phrase}|{_EMBEDDING_AXES}")
    )
    # Metadata is contiguous at the start or the end, so weaker evidence is sufficient there.
    has_keyword = _match_pattern(snake_case, f"(.*{_SEPARATOR})?{keyword}({_SEPARATOR}.*)?")
    has_space = _match_pattern(strings, ".* .*")
    is_likely = is_certain | (has_keyword & ~is_gene) | _keep_if_rare(has_space)
    is_word = _match_pattern(strings, r"\D*[a-z]{2}\D*|[a-z]", ignore_case=False)
    is_uncapitalised = _match_pattern(strings, r"[a-z]\D\D+", ignore_case=False)
    is_leading = np.logical_and.accumulate(
        is_likely | _keep_if_rare(is_word) | _keep_if_rare(is_uncapitalised)
    )
    # Transgenes are appended to the genes, often in lowercase.
    is_lowercase = _match_pattern(strings, "[a-z_. ]+", ignore_case=False)
    is_lowercase &= ~_match_pattern(strings, _TRANSGENES)
    is_trailing = np.logical_and.accumulate((is_likely | _keep_if_rare(is_lowercase))[::-1])[::-1]
    is_metadata = is_certain | is_leading | is_trailing
    return is_certain & ~is_certain.all() if is_metadata.all() else is_metadata


def find_gene_metadata(names: Sequence[str]) -> Mask:
    """Return the mask of gene metadata (position, length, id) among mostly cell `names`."""
    words = f"(?:(?:{_GENE_KEYWORDS}|{_GENE_MODIFIERS})s?{_SEPARATOR}*)*"
    phrase = f"{words}(?:{_GENE_KEYWORDS})s?{_SEPARATOR}*{words}"
    return _match_pattern(_convert_to_arrow(names), phrase)


def _convert_to_arrow(names: Sequence[str] | pd.Index) -> pa.Array:
    return pa.array(list(map(str, names)), pa.string())


def _match_pattern(names: pa.Array, pattern: str, ignore_case: bool = True) -> Mask:
    """Match whole names. Arrow's RE2 takes linear time for any number of alternatives."""
    matches = pc.match_substring_regex(names, f"^(?:{pattern})$", ignore_case=ignore_case)
    return matches.to_numpy(zero_copy_only=False)


def _keep_if_rare(mask: Mask) -> Mask:
    return mask & (mask.sum() < _MAX_RARE_FRACTION * len(mask))
