"""The one tokenizer, which serves cleaning, search, training, replies and metrics."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

HAN = r"\p{Han}"
# The other scripts that put no space between words.
UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hiragana}\p{Katakana}"
LONG_VOWEL = "\u30fc"
MASKS = ("<email>", "<phone>", "<card>", "<iban>", "<ip>", "<key>")
EMAIL, PHONE, CARD, IBAN, IP, KEY = MASKS
ANY_MASK = "|".join(MASKS)
BLANK = re.compile(r"(\{\w+\})")  # a slot that has no value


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
ASCII_WORD = re.compile(r"[A-Za-z0-9]++(?:'(?![sS]\b)[A-Za-z0-9]++)*+")
# Japanese runs on through its kanji. Characters with no kana beside them are taken for Chinese.
_IN_RUN = f"[{HAN}{UNSPACED}{LONG_VOWEL}]"
_RUN = rf"(?<!{_IN_RUN})([{HAN}{LONG_VOWEL}]*+[{UNSPACED}]{_IN_RUN}*+)"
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


def fold(text: str) -> str:
    """One spelling for every letter case, in any language.

    This is Unicode's case folding, except that Turkish's four i's are one letter, because a text
    does not say whether it is Turkish, and that a Greek word keeps its final sigma.
    """
    return text.casefold().upper().lower().replace("i\u0307", "i")


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(PLAIN_QUOTES))


def _split(text: str) -> list[str]:
    """The tokens of normal text, in the letter case that they were written in."""
    tokens = []
    for token in pattern(_TOKEN).findall(text):
        if len(token) > 1 and pattern(HAN).match(token):
            import rjieba

            tokens.extend(rjieba.cut(token))
        else:
            tokens.append(token)
    return tokens


def _split_run(run: str) -> Iterable[str]:
    from icu4py.breakers import WordBreaker

    # Normalising takes Thai's and Lao's vowel "am" apart, and ICU's dictionaries have it whole.
    return WordBreaker(run.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3"), "")


def tokenize(text: str) -> list[str]:
    """Words, punctuation and emoji, with their case folded. No token holds white space."""
    return tokenize_clean(clean(text))


def tokenize_clean(text: str) -> list[str]:
    """The same, of what `clean` gave."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text.lower())
    tokens, text = list[str](), normal(text)
    parts = pattern(_RUN).split(text) if pattern(f"[{UNSPACED}]").search(text) else [text]
    for place, part in enumerate(parts):
        tokens += _split_run(part) if place % 2 else _split(part)
    return fold(" ".join(tokens)).split()


def _first_tokenize(text: str) -> list[str]:
    return " ".join(_split(normal(clean(text)))).lower().split()


# A model folder names the one that it was trained with. The first broke no run of Thai or kana,
# and lowered letters without folding them.
Tokenizer = Callable[[str], list[str]]
TOKENIZERS: dict[int, Tokenizer] = {1: _first_tokenize, 2: tokenize}
TOKENIZER = max(TOKENIZERS)


def is_word(token: str) -> bool:
    """A word holds a letter or digit. Only words are search terms."""
    return token.isalnum() or any(character.isalnum() for character in token)


def words(tokens: Iterable[str]) -> list[str]:
    return [token for token in tokens if is_word(token)]


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where the words of a text as written start and end. A possessive's s is a word of its own."""
    if text.isascii():
        return [found.span() for found in ASCII_WORD.finditer(text)]
    spans, letter = list[tuple[int, int]](), rf"[[\p{{L}}\p{{N}}\p{{M}}]--{HAN}]"
    for found in pattern(rf"({HAN}++)|{letter}++(?:['’](?![sS]\b){letter}++)*+").finditer(text):
        if found[1]:
            import rjieba

            ends = accumulate(map(len, rjieba.cut(found[1])), initial=found.start())
            spans += pairwise(ends)
        else:
            spans.append(found.span())
    return spans
