"""Which of a corpus's words are names.

The recogniser is slow, so it reads each word in a few of its sentences, and its verdict holds for
the rest. Its work then grows with the vocabulary, and not with the corpus.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ml.details.finder import Finder, chinese_names, opens_sentence, plain
from ml.details.patterns import NAME, Detail
from ml.text.tokens import ASCII_WORD, word_spans

Recognize = Callable[[Sequence[str]], list[list[Detail]]]
KNOWN, COMMON, VERY_COMMON = 2.5, 4.0, 5.7  # Zipf values: of "glitchy", "refund" and "well"
KNOWN_TO_ALL = 3.3
_SENTENCE = re.compile(
    r"\S.*?(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?]+(?=\s)|[。！？]+|$)", re.MULTILINE
)
_LOOKS, _LOOKS_IN_DOUBT = 2, 30  # at a word; at one that is a name only at times, as Will is
_ALL_READ = 8000  # words: so small a corpus is read whole
_OFTEN = 3  # conversations


def sentences(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _SENTENCE.finditer(text)]


def words_of(text: str) -> list[str]:
    if text.isascii():
        return ASCII_WORD.findall(text.lower())
    return [plain(text[start:end]) for start, end in word_spans(text)]


@dataclass
class Lexicon:
    zipf: Mapping[str, float]  # the language's dictionary
    sayers: Counter[str]  # in how many conversations each word is said
    recognized: dict[str, list[Detail]] = field(default_factory=dict)  # by sentence
    _looks: Counter[str] = field(default_factory=Counter)
    _named: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _cased: dict[bool, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def read(
        self, replies: Sequence[str], messages: Sequence[str], recognize: Recognize | None
    ) -> None:
        """A word of the messages alone is read only if it is said often. Else it is hidden."""
        for text in (*replies, *messages):
            self._count_capitals(text)
        ours, theirs = (_distinct_sentences(texts) for texts in (replies, messages))
        if not recognize:
            return
        if sum(map(len, (ours | theirs).values())) <= _ALL_READ:
            self._look([*ours | theirs], recognize)
            return
        often = {s: [w for w in said if self._is_often(w)] for s, said in theirs.items()}
        self._look(self._cover(ours, lambda word: _LOOKS), recognize)
        self._look(self._cover(often, lambda word: 1), recognize)
        self._look(self._cover(ours, self._looks_in_doubt), recognize)

    def entities(self, text: str) -> list[Detail]:
        """What the recognisers found in it."""
        found = [
            Detail(start + each.start, start + each.end, each.kind)
            for start, end in (sentences(text) if self.recognized else ())
            for each in self.recognized.get(text[start:end], ())
        ]
        return found + chinese_names(text)

    def finder(self, strict: bool = False) -> Finder:
        """A `strict` one is for showing a message, and hides what only one customer said."""
        names = {word: kind for word in self.sayers if (kind := self._kind(word))}
        known = {
            word
            for word in self.sayers.keys() - names.keys()
            if self._is_ordinary(word) and (not strict or self._is_shared(word))
        }
        cleared = {word for word in known if self._looks[word] and word not in self._named}
        very_common = {word for word in known if self.zipf.get(word, 0) >= VERY_COMMON}
        return Finder(names, known, (), very_common) if strict else Finder(names, known, cleared)

    def _kind(self, word: str) -> str | None:
        named, capitals, small = (
            self._named.get(word),
            *(self._cased[c][word] for c in (True, False)),
        )
        if self.zipf.get(word, 0) >= VERY_COMMON:
            return None
        if named and 2 * named.total() >= self._looks[word] and not 0 < 3 * capitals < small:
            return named.most_common(1)[0][0]
        return NAME if capitals > 3 * small and (named or not self._looks[word]) else None

    def _is_ordinary(self, word: str) -> bool:
        if word not in self.zipf and len(word) > 1:
            return False
        return bool(self._looks[word] or not self.recognized or self.zipf.get(word, 0) > 5.5)

    def _is_often(self, word: str) -> bool:
        return self.sayers[word] >= _OFTEN or self.zipf.get(word, 0) >= COMMON + 0.5

    def _is_shared(self, word: str) -> bool:
        return self.sayers[word] > 1 or self.zipf.get(word, 0) >= COMMON

    def _count_capitals(self, text: str) -> None:
        end_before = 0
        for start, end in word_spans(text) if not (text.islower() or text.isupper()) else ():
            if not opens_sentence(text, end_before, start):
                self._cased[text[start].isupper()][plain(text[start:end])] += 1
            end_before = end

    def _looks_in_doubt(self, word: str) -> int:
        in_doubt = word in self._named and not self._kind(word)
        return _LOOKS_IN_DOUBT if in_doubt and self.zipf.get(word, 0) < VERY_COMMON else 0

    def _cover(self, said: Mapping[str, list[str]], wanted: Callable[[str], int]) -> list[str]:
        """Sentences in which each word gets the looks that it wants."""
        looks, chosen = self._looks.copy(), []
        wants = {word: wanted(word) for word in {w for words in said.values() for w in words}}
        for sentence, words in said.items():
            if sentence not in self.recognized and any(looks[w] < wants[w] for w in words):
                chosen.append(sentence)
                looks.update(words)
        return chosen

    def _look(self, chosen: Sequence[str], recognize: Recognize) -> None:
        for sentence, found in zip(chosen, recognize(chosen), strict=True):
            self.recognized[sentence] = found
            kinds = {each.start: each.kind for each in found}
            for start, end in word_spans(sentence):
                self._looks[word := plain(sentence[start:end])] += 1
                if start in kinds:
                    self._named[word][kinds[start]] += 1


def _distinct_sentences(texts: Iterable[str]) -> dict[str, list[str]]:
    """With their words of letters alone."""
    every = dict.fromkeys(text[start:end] for text in texts for start, end in sentences(text))
    return {each: [w for w in words_of(each) if not any(map(str.isdigit, w))] for each in every}
