"""A reply's words without its details, by a fixed rule that owes nothing to any skeleton."""

import re

from ml.details.finder import plain
from ml.text.tokens import ANY_MASK, BLANK, word_spans

_LEFT_OUT = re.compile(rf"{BLANK.pattern}|{ANY_MASK}")
_ENDS_SENTENCE = re.compile(r"[.!?\n]")


def wording(text: str) -> tuple[str, ...]:
    """Less blanks, numbers, and words with a capital in mid-sentence. A *hit* has the agent's."""
    words, end_before, text = [], 0, _LEFT_OUT.sub("0", text)
    for start, end in word_spans(text):
        word, opens = (
            text[start:end],
            not end_before or _ENDS_SENTENCE.search(text, end_before, start),
        )
        if not any(map(str.isdigit, word)) and (opens or not word[0].isupper()):
            words.append(plain(word))
        end_before = end
    return tuple(words)
