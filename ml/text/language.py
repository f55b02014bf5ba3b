"""A corpus's language, and how usual each word is in it."""

import math
from collections import Counter
from collections.abc import Sequence

from ml.text.tokens import tokenize, words

_ONLY_ENGLISH = frozenset(
    ("the", "you", "and", "it", "of", "that", "what", "this", "with", "have", "your", "my", "how")
)
_TELLING = 200  # of a language's commonest words


def is_english(texts: Sequence[str]) -> bool:
    said = words(tokenize(" ".join(texts)))
    latin, english = sum(map(str.isascii, said)), sum(word in _ONLY_ENGLISH for word in said)
    return latin >= 0.95 * len(said) and english >= 0.03 * len(said)


def language_of(texts: Sequence[str]) -> str:
    """Its code among wordfreq's."""
    if is_english(texts):
        return "en"
    import wordfreq

    said = Counter(tokenize(" ".join(texts)))
    return max(
        sorted(wordfreq.available_languages("small")),
        key=lambda code: sum(said[word] for word in wordfreq.top_n_list(code, _TELLING, "small")),
    )


def dictionary(language: str, least: float) -> dict[str, float]:
    """Each word's Zipf value: 3 for once in a million words, 6 for once in a thousand."""
    import wordfreq

    shares, rarest = wordfreq.get_frequency_dict(language).items(), 10 ** (least - 9)
    return {word: 9 + math.log10(share) for word, share in shares if share >= rarest}
