"""Tokens back into text, as people write it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ml.text import HAN, PLAIN_QUOTES, is_word, pattern

_SENTENCE_ENDS = frozenset(".!?。")
_JOINS_LEFT = frozenset(".,!?;:%)]}/'_。、》」』】")
_JOINS_RIGHT = frozenset("([{/$£€#@¿¡_《「『【")
_FULL_WIDTH = str.maketrans(",!?;:", "，！？；：")


def learn_casing(texts: Iterable[str], tokenised: Iterable[str]) -> dict[str, str]:
    """Each word's usual spelling inside a sentence, where that is not lower case."""
    counts: Counter[str] = Counter()
    for text, tokens in zip(texts, tokenised, strict=True):
        text = text.translate(PLAIN_QUOTES)
        lower, end, starts = text.lower(), 0, True
        for token in tokens.split():
            start = lower.find(token, end)
            if start < 0 or len(lower) != len(text):  # normalising changed it
                continue
            end = start + len(token)
            if is_word(token):
                if not starts:
                    counts[text[start:end]] += 1
                starts = False
            elif token[0] in _SENTENCE_ENDS:
                starts = True
    usual = {token.lower(): token for token, _ in reversed(counts.most_common())}
    return {lower: token for lower, token in usual.items() if token != lower}


def write(tokens: Sequence[str], casing: Mapping[str, str]) -> str:
    """Restore letter case, and leave no space before punctuation or between Chinese words."""
    chinese = [bool(pattern(HAN).match(token)) for token in tokens]
    text, starts, joins, quoted = "", True, True, False
    for place, token in enumerate(tokens):
        if token == '"':
            quoted = not quoted
        opens = token in _JOINS_RIGHT or (token == '"' and quoted)
        closes = token[0] in _JOINS_LEFT or (token == '"' and not quoted)
        written = casing.get(token, token)
        if is_word(token):
            if starts and written == token:
                written = token[0].title() + token[1:]
            starts = False
        elif token in _SENTENCE_ENDS:
            starts = True
        if any(chinese[:place]) and not is_word(token):
            written, opens = written.translate(_FULL_WIDTH), True
        text += written if joins or closes or chinese[place] else " " + written
        joins = opens or chinese[place]
    return text
