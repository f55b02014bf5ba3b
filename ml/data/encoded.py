"""The corpus as token ids, and the vocabulary that they belong to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ml.data.corpus import Corpus
from ml.data.ragged import Ragged
from ml.data.vocabulary import SPECIALS, Vocabulary, commonest_first
from ml.text.spelling import learn_casing

VOCABULARY, CASING = "vocabulary.json", "casing.json"
_CASING_SAMPLE = 100_000  # responses


class Lexicon(NamedTuple):
    """What a model keeps of it."""

    vocabulary: Vocabulary
    casing: dict[str, str]

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Vocabulary.load(folder / VOCABULARY), json.loads((folder / CASING).read_bytes()))


@dataclass(frozen=True)
class EncodedCorpus:
    vocabulary: Vocabulary
    contexts: Ragged  # by row, memory-mapped
    responses: Ragged

    @classmethod
    def build(cls, corpus: Corpus, words: int, folder: Path) -> Self:
        """One vocabulary serves contexts and responses, counted over the training split."""
        folder.mkdir(parents=True, exist_ok=True)
        contexts, responses = corpus.tokens("context"), corpus.tokens("response")
        train = corpus.sizes["train"]
        tokens = commonest_first(contexts[:train], responses[:train])
        vocabulary = Vocabulary([*SPECIALS, *tokens[:words]])
        vocabulary.save(folder / VOCABULARY)
        vocabulary.encode(contexts).save(folder, "contexts")
        vocabulary.encode(responses).save(folder, "responses")
        written = corpus.first(_CASING_SAMPLE, ["response"])["response"].to_pylist()
        usual = learn_casing(written, responses[: len(written)].to_pylist())
        casing = {token: usual[token] for token in vocabulary.tokens if token in usual}
        (folder / CASING).write_text(json.dumps(casing))
        return cls.load(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        sides = Ragged.load(folder, "contexts"), Ragged.load(folder, "responses")
        return cls(Vocabulary.load(folder / VOCABULARY), *sides)
