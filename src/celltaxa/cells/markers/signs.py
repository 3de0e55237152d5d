"""The words and symbols that make a marker positive or negative."""

import re
import unicodedata

_DASHES = str.maketrans("\u2010\u2011\u2013\u2014\u2212", "-----")
_NEGATED_EXPRESSION = re.compile(
    r"\b(?:no[nt][ _-]?(?:expressed|detected|present)|no expression)\b", re.IGNORECASE
)
_REDUNDANT_SUFFIX = re.compile(r"[ _-]?(?:regulated|markers?|genes?|expression)$|[.:]$")
_TRAILING_SIGN = re.compile(r"(?<=[A-Za-z]) *[(\[]?([+-])(?:ve)?[)\]]?$")
_NEGATION = re.compile(r"neg|negativ.*|absen.*|not|down.*|low|exclu.*|lack.*|off|anti|without")


def _map_signs(positive: str, negative: str) -> dict[str, int]:
    return dict.fromkeys(positive.split(), 1) | dict.fromkeys(negative.split(), -1)


SIGN_SYMBOLS = _map_signs("+ ++ +++ \u2191", "- -- --- \u2193")
# These denote a sign under any header.
SIGN_WORDS = _map_signs(
    "pos positive +ve up present expressed", "neg negative -ve down dn absent unexpressed"
)
# These denote a sign only beside a gene or in a sign column: elsewhere they may grade evidence.
LEVEL_WORDS = _map_signs("high hi bright strong", "low lo off")
BOOLEAN_WORDS = _map_signs("yes y true on", "no n false")
SIGNS = SIGN_SYMBOLS | SIGN_WORDS | LEVEL_WORDS | BOOLEAN_WORDS


def normalize_text(text: str) -> str:
    """Apply NFKC, replace dashes by `-`, and replace phrases like "not expressed" by "absent"."""
    text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    return _NEGATED_EXPRESSION.sub("absent", re.sub(r"(?<=\w)([+-])ve\b", r"\1", text))


def get_sign_key(field: str) -> str:
    """Return the key of `field` in the sign tables: "Down-regulated" gives "down"."""
    return _REDUNDANT_SUFFIX.sub("", normalize_text(field).casefold().strip("() "))


def expand_trailing_sign(header: str) -> str:
    """Replace a final sign by a word: "Markers (-)" gives "Markers negative"."""
    return _TRAILING_SIGN.sub(
        lambda match: " positive" if match[1] == "+" else " negative", normalize_text(header)
    )


def has_negation(header: str) -> bool:
    """Return whether `header` has a word such as "absent", as in absent_genes or isNegative."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", f"{header} {expand_trailing_sign(header)}")
    return any(_NEGATION.fullmatch(word.casefold()) for word in words)


def is_negative_phrase(text: str) -> bool:
    """Return whether a title, key or comment declares genes to be negative markers."""
    key = get_sign_key(text.strip("#: ").rstrip("."))
    is_negative_word = key.isalpha() and SIGN_WORDS.get(key) == -1
    return is_negative_word or bool(
        re.match(
            r"[#\s]*(?:negative|down-?regulated|exclusion) (?:marker|gene)|(?:must|should) not",
            text.casefold(),
        )
    )
