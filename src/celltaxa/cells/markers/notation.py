"""Parse a field of gene names with their qualifiers, such as `CD4+CD8A-` or `CD8A (neg)`."""

import re
from collections.abc import Iterable
from functools import cache

from celltaxa.cells.genes.identifiers import is_known_gene
from celltaxa.cells.markers.signs import LEVEL_WORDS, SIGN_SYMBOLS, SIGN_WORDS, normalize_text
from celltaxa.errors import InputError
from celltaxa.io.number_format import MISSING_VALUES

_PREFIX_WORDS = dict.fromkeys(
    ("not", "no", "non", "without", "lacks", "lack", "lacking", "absence", "except"), -1
)
_QUALIFIERS: dict[str, int] = SIGN_SYMBOLS | SIGN_WORDS | LEVEL_WORDS | _PREFIX_WORDS
_QUALIFIERS |= dict.fromkeys(("upregulated", "highly"), 1) | {"downregulated": -1, "null": -1}
# An intermediate level is neither a positive nor a negative marker.
_AMBIGUOUS_QUALIFIERS = {"dim", "int", "intermediate", "mid", "medium", "weak", "variable"}
_AMBIGUOUS_QUALIFIERS |= {"\u00b1", "+/-", "-/+"}
_STOP_WORDS = {"and", "or", "&", "but", "for", "of", "marker", "markers", "expression"}
_PLACEHOLDERS = {*MISSING_VALUES, "-", "--", "---", "none", "None"}
_MAX_ACRONYM_LENGTH = 4

_SUFFIX_WORDS = "|".join(
    sorted(filter(str.isalpha, {*SIGN_WORDS, *LEVEL_WORDS, *_AMBIGUOUS_QUALIFIERS, "null"}))
)
# Quotes, R's c(...), and the transcript in BD Rhapsody's IL6|NM_000600.4|Reference_end.
_IGNORED_TEXT = re.compile(r"['\"]|^c(?=\()|\|[\w.]+\|(?:Reference_end|PolyA_\d+)")
_PARENTHETICAL = re.compile(r"(?<=[\w+-]) *[(\[]([^()\[\]]*)[)\]]")
_CITATION = re.compile(r"(?:pmid|doi|https?:).*|.*\bet al\b.*", re.IGNORECASE)
_ITEM_SEPARATOR = re.compile(r"[,;|\n]")
_TOKEN = re.compile(
    r"\+/-|-/\+|[+-]ve\b|\++|[\u00b1\u2191\u2193]|[^\s/+()\[\]{}\u00b1\u2191\u2193]+\+*"
)
_NUMBERED_SYMBOL = re.compile(r"[A-Z]+\d+")
_CD_ANTIGEN = re.compile(r"CD\d+[A-Za-z]{0,2}")
_NEGATING_PREFIX = re.compile(r"(?:[-!~\u00ac]|no[nt]?[-_]|(?i:neg(?:ative)?|low)[_:])(\w.*)")
_QUALIFYING_SUFFIX = re.compile(rf"(.+?)([-_^:=.]?)({_SUFFIX_WORDS})", re.IGNORECASE)
_CONCATENATED_SUFFIX = re.compile(rf"(?<=\d)({_SUFFIX_WORDS})(?=[A-Z])")
# A footnote mark, a threshold, a number that is no Entrez id, or an unknown negation in capitals.
_UNKNOWN_NOTATION = re.compile(
    r".*\w[*?\u2020\u2021]+|.*[<>]=?[\d.]+|(?:.*[:=])?(?:-?\d*\.\d+|-\d+|\d)"
    r"|NEGATI[FV]|EXCL\w*|NONE|FALSE|MINUS"
)


class _NotationError(Exception):
    """The sign of a gene cannot be determined."""


def parse_genes(field: str) -> list[tuple[str, int]]:
    """Return the (gene, sign) pairs of `field`. Raise InputError for an unknown qualifier."""
    try:
        text = _IGNORED_TEXT.sub("", normalize_text(field))
        text = _PARENTHETICAL.sub(_replace_parenthetical, text)
        markers: list[tuple[str, int]] = []
        has_open_negation = False
        for item in map(str.strip, _ITEM_SEPARATOR.split(text)):
            if item in _PLACEHOLDERS:
                continue
            signed_genes, has_negating_prefix = _parse_item(item)
            # In "not CD4, CD8A", the scope of "not" is ambiguous.
            if has_open_negation and not all(sign for _, sign in signed_genes):
                raise _NotationError
            has_open_negation = has_negating_prefix
            markers += [(gene, sign or 1) for gene, sign in signed_genes]
    except _NotationError:
        raise InputError(
            f"cannot determine which genes of {field[:200]!r} are positive or negative markers. "
            "Write only gene names, separated by commas, with - after each negative marker "
            "(CD3D, CD4-). If this is not the gene column, set --marker-gene-column."
        ) from None
    return markers


def extract_gene_names(fields: Iterable[str]) -> list[str]:
    """Return the names in `fields` without their qualifiers, for detecting gene columns."""
    texts = (_PARENTHETICAL.sub(" ", _IGNORED_TEXT.sub("", normalize_text(f))) for f in fields)
    tokens = (token for text in texts for token in _TOKEN.findall(_ITEM_SEPARATOR.sub(" ", text)))
    return [
        name
        for token in tokens
        for name in _split_token(token)
        if name not in _PLACEHOLDERS and not _is_qualifier(name) and any(map(str.isalnum, name))
    ]


def _is_qualifier(token: str) -> bool:
    return token.casefold() in _QUALIFIERS or token.casefold() in _AMBIGUOUS_QUALIFIERS


def _is_identifier(word: str) -> bool:
    """Return whether `word` can be a gene or protein name, as opposed to a natural word."""
    if _is_qualifier(word) or _split_token(word) != (word,) or not any(map(str.isalpha, word)):
        return False
    if _UNKNOWN_NOTATION.fullmatch(word):
        return False
    is_acronym = word.isupper() and 1 < len(word) <= _MAX_ACRONYM_LENGTH
    return is_acronym or any(map(str.isdigit, word)) or (not word.islower() and is_known_gene(word))


def _replace_parenthetical(match: re.Match[str]) -> str:
    """Keep a qualifier, as in CD8A (neg), and remove an alias, as in MS4A1 (CD20)."""
    content = match[1].strip().rstrip(".")
    if content in SIGN_SYMBOLS:
        return f"{content} "
    words = [word for word in re.split(r"[\s,;]+|(?<=\w)/", content) if word]
    if words and all(_is_qualifier(word) or word in _STOP_WORDS for word in words):
        return f" {' '.join(words)} "
    if match.string[match.end() :][:1].isalnum() and len(words) == 1:  # Gt(ROSA)26Sor
        return f"-{content}-"
    if all(map(_is_identifier, words)) or _CITATION.fullmatch(content):
        return ""
    raise _NotationError


@cache
def _split_token(token: str) -> tuple[str, ...]:
    """Separate genes from attached qualifiers: CD14hi gives ("CD14", "+")."""
    token = token.rstrip(".:") or token
    if _is_qualifier(token) or _NUMBERED_SYMBOL.fullmatch(token):
        return (token,)
    if (word := re.sub("[-_]regulated$", "", token)) != token:
        return _split_token(word)
    if (stem := token.rstrip("+-")) and stem != token:
        parts = stem.rstrip(":=^").split("-")
        if not all(_CD_ANTIGEN.fullmatch(part) or is_known_gene(part) for part in parts) or (
            is_known_gene(stem)
        ):
            parts = [stem.rstrip(":=^")]
        # In CD4-CD8A+, the inner hyphen is the sign of CD4.
        negatives = (name for part in parts[:-1] for name in (part, "-"))
        suffix = token[len(stem) :]
        return (*negatives, *_split_token(parts[-1]), suffix[0] if len(set(suffix)) == 1 else "+/-")
    if (match := _NEGATING_PREFIX.fullmatch(token)) and not match[1][0].isdigit():
        return (match[1], "-")
    if len(parts := _CONCATENATED_SUFFIX.sub(r"\1 ", token).split()) > 1:
        return tuple(name for part in parts for name in _split_token(part))
    if (match := _QUALIFYING_SUFFIX.fullmatch(token)) and not is_known_gene(token):
        stem, separator, suffix = match.groups()
        if separator or (suffix.islower() and not stem[-1].islower()) or is_known_gene(stem):
            return (stem, {1: "+", -1: "-"}.get(_QUALIFIERS.get(suffix.casefold(), 0), suffix))
    return (token,)


def _parse_item(item: str) -> tuple[list[tuple[str, int]], bool]:
    """Parse the text between two commas.

    Returns:
        The (gene, sign) pairs, with sign 0 for an unqualified gene, and whether a negative
        qualifier precedes its gene.
    """
    if _NUMBERED_SYMBOL.fullmatch(item) or (
        item.isalpha() and item.isupper() and is_known_gene(item)
    ):
        return [(item, 0)], False
    tokens = _TOKEN.findall(_CONCATENATED_SUFFIX.sub(r"\1 ", re.sub(r"^\+(?=\w)", "", item)))
    if "-" in tokens[:-1] or "+/-" in item or "-/+" in item:  # A bullet, a dash or a range.
        raise _NotationError
    tokens = [name for token in tokens if token not in _STOP_WORDS for name in _split_token(token)]
    genes: list[str] = []
    signs: list[int] = []
    prefix_sign, has_negating_prefix, has_negating_word = 0, False, False
    is_prefix_notation = bool(tokens) and _is_qualifier(tokens[0])
    for token in tokens:
        key = token.casefold()
        if key in _AMBIGUOUS_QUALIFIERS or _UNKNOWN_NOTATION.fullmatch(token):
            raise _NotationError
        if key not in _QUALIFIERS:
            if token not in _PLACEHOLDERS and any(map(str.isalnum, token)):
                genes.append(token)
                signs.append(prefix_sign)
                prefix_sign = 0
            continue
        sign = _QUALIFIERS[key]
        has_negating_word |= sign < 0 and key not in SIGN_SYMBOLS
        if not genes or key in _PREFIX_WORDS or (is_prefix_notation and key not in SIGN_SYMBOLS):
            if prefix_sign:
                raise _NotationError
            prefix_sign = sign
            has_negating_prefix |= sign < 0
        elif signs[-1] == -sign:
            raise _NotationError
        else:
            signs[-1] = sign
    # "CD4 CD8A negative" may negate one gene or both; "CD3D but not CD4" is unambiguous.
    first_scoped = signs.index(-1) if has_negating_prefix and -1 in signs else 0
    if prefix_sign or (has_negating_word and 0 in signs[first_scoped:]) or _has_prose(genes):
        raise _NotationError
    return list(zip(genes, signs, strict=True)), has_negating_prefix


def _has_prose(names: list[str]) -> bool:
    """Return whether a natural word, which may be an unknown qualifier, stands beside a gene."""
    words = [name for name in names if name.isalpha() and name[1:].islower()]
    has_symbol = any(name[0].isupper() and _is_identifier(name) for name in names)
    return has_symbol and any(word.islower() or not is_known_gene(word) for word in words)
