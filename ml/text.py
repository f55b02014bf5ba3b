"""The one tokenizer, which serves cleaning, search, training, replies and metrics."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

HAN = r"\p{Han}"
MASKS = EMAIL, PHONE, CARD, IP, KEY = "<email>", "<phone>", "<card>", "<ip>", "<key>"
ANY_MASK = "|".join(MASKS)


def _token(first: str, later: str, others: str) -> str:
    """An apostrophe or hyphen inside a word, and a separator inside a number, do not end it."""
    letters = f"{first}{later}*+"
    word = rf"{letters}(?:(?:['\-]|(?<=\d)[.,:](?=\d)){letters})*+"
    return rf"{word}|(?i:{ANY_MASK})|\.{{2,}}+|{others}"


_TOKEN = _token(
    rf"[[\p{{L}}\p{{N}}]--{HAN}]",
    rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--{HAN}]",
    rf"{HAN}++|(?=\S)\X",
)
_ASCII_TOKEN = re.compile(_token("[A-Za-z0-9]", "[A-Za-z0-9]", r"\S"))  # the same, and quicker
# Terminal colour codes, control characters, halves of surrogate pairs, and marks of no width.
_INVISIBLE = (
    r"\x1b\[[0-9;]*+[A-Za-z]"
    r"|[[\p{Cc}\p{Cs}\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]--\s]"
)
PLAIN_QUOTES = str.maketrans("‘’ʼ´“”", "''''\"\"")


@cache
def pattern(source: str) -> Any:
    """A compiled pattern. `regex` loads late: training on stored tokens does without it."""
    import regex

    return regex.compile(source, regex.VERSION1)


def clean(text: str) -> str:
    """The text as written, on one line and without invisible characters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", pattern(_INVISIBLE).sub("", text))
    return " ".join(text.split())


def _split(text: str) -> list[str]:
    """The tokens of cleaned text, in the letter case that they were written in."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    tokens = []
    text = unicodedata.normalize("NFKC", text.translate(PLAIN_QUOTES))
    for token in pattern(_TOKEN).findall(text):
        if len(token) > 1 and pattern(HAN).match(token):
            import rjieba

            tokens.extend(rjieba.cut(token))
        else:
            tokens.extend(token.split())  # a few graphemes hold a space
    return tokens


def tokenize(text: str) -> list[str]:
    """Lower-case words, punctuation and emoji. No token holds white space."""
    return tokenize_clean(clean(text))


def tokenize_clean(text: str) -> list[str]:
    """The same, of what `clean` gave."""
    if text.isascii():
        return _split(text.lower())
    return " ".join(_split(text)).lower().split()


def is_word(token: str) -> bool:
    """A word holds a letter or digit. Only words are search terms."""
    return token.isalnum() or any(character.isalnum() for character in token)


def words(tokens: Iterable[str]) -> list[str]:
    return [token for token in tokens if is_word(token)]
