"""Tokens back into text, as people write it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ml.text.tokens import HAN, PLAIN_QUOTES, UNSPACED, fold, is_word, pattern

_SENTENCE_ENDS = frozenset(".!?。")
_JOINS_LEFT = frozenset(".,!?;:%)]}/'_。、》」』】")
_JOINS_RIGHT = frozenset("([{/$£€#@¿¡_《「『【")
_FULL_WIDTH = str.maketrans(",!?;:", "，！？；：")


def learn_casing(texts: Iterable[str], tokenised: Iterable[str]) -> dict[str, str]:
    """Each word's usual spelling inside a sentence, where that is not its token.

    A word that only starts sentences has one if folding changed more than its case, as in "Straße".
    """
    inside, first = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for text, tokens in zip(texts, tokenised, strict=True):
        starts = True
        for token, written in _as_written(text.translate(PLAIN_QUOTES), tokens):
            if is_word(token):
                if not starts or written.lower() != token:
                    (first if starts else inside)[token, written] += 1
                starts = False
            elif token[0] in _SENTENCE_ENDS:
                starts = True
    usual = dict(spelling for spelling, _ in reversed(inside.most_common() + first.most_common()))
    return {token: written for token, written in usual.items() if written != token}


def _as_written(text: str, tokens: str) -> Iterator[tuple[str, str]]:
    """Each token, with its spelling in the text, unless normalising changed it."""
    folded, end = fold(text), 0
    places: Sequence[int] = range(len(text))
    if not text.isascii():  # one letter may fold to two
        places = [place for place, letter in enumerate(text) for _ in fold(letter)]
    for token in tokens.split():
        if (start := folded.find(token, end)) >= 0:
            end = start + len(token)
            yield token, text[places[start] : places[end - 1] + 1]


def write(tokens: Sequence[str], casing: Mapping[str, str]) -> str:
    """Restore letter case, and leave no space before punctuation or where a script has none."""
    chinese = [bool(pattern(HAN).match(token)) for token in tokens]
    unspaced = [bool(pattern(f"[{HAN}{UNSPACED}]").match(token)) for token in tokens]
    text, starts, joins, quoted = "", True, True, False
    for place, token in enumerate(tokens):
        if token == '"':
            quoted = not quoted
        opens = token in _JOINS_RIGHT or (token == '"' and quoted)
        closes = token[0] in _JOINS_LEFT or (token == '"' and not quoted)
        written = casing.get(token, token)
        if is_word(token):
            if starts and written == written.lower():
                written = written[0].title() + written[1:]
            starts = False
        elif token in _SENTENCE_ENDS:
            starts = True
        if any(chinese[:place]) and not is_word(token):
            written, opens = written.translate(_FULL_WIDTH), True
        text += written if joins or closes or unspaced[place] else " " + written
        joins = opens or unspaced[place]
    return text
