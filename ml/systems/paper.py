"""What the paper's systems share: batches of contexts, token ids, and beam search."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor

from ml.data.vocabulary import END, Vocabulary
from ml.models.beam import beam_search
from ml.models.decoder import Decoder, Source
from ml.models.layers import encode_together
from ml.systems.answerer import Candidate, Conversation, Model
from ml.systems.drafts import Draft, distinct, tokens_of
from ml.text.tokens import is_word

_BEAMS_AT_ONCE = {"cpu": 640, "mps": 640, "cuda": 10_240}
Groups = list[list[Draft]]  # for each context, best first


class PapersAnswerer(ABC):
    batches_sorted = 1  # together, by the length of their contexts

    def __init__(self, model: Model) -> None:
        self.model, self.decoding = model, model.decoding

    @abstractmethod
    def drafts(self, contexts: list[str], top: int) -> Groups:
        """For tokenised contexts."""

    def beams(self, top: int) -> int:
        """How many one context needs."""
        return self.decoding.beam

    def propose(
        self, conversations: Sequence[Conversation], top: int
    ) -> Iterator[Iterable[Candidate]]:
        size = max(1, _BEAMS_AT_ONCE[self.model.device.type] // self.beams(top))
        for start in range(0, len(conversations), window := size * self.batches_sorted):
            some = conversations[start : start + window]
            contexts = [tokens_of(self.model, each.message) for each in some]
            order = sorted(range(len(contexts)), key=lambda place: contexts[place].count(" "))
            groups: dict[int, list[Draft]] = {}
            with torch.inference_mode():
                for places in (order[first : first + size] for first in range(0, len(order), size)):
                    found = self.drafts([contexts[at] for at in places], top)
                    groups.update(zip(places, found, strict=True))
            for place, context in enumerate(contexts):
                drafts = distinct(groups[place] if context else ())
                yield (draft.finished(self.model) for draft in drafts)

    def encode(self, *columns: list[str]) -> list[Tensor]:
        return encode_together(self._vocabulary, columns, self.model.device)

    def search(self, decoder: Decoder, source: Source, width: int) -> Groups:
        limits, tokens = (self.decoding.max_tokens, self.decoding.length_penalty), self._vocabulary
        groups = (
            (Draft(" ".join(tokens.tokens[id_] for id_ in ids), score) for score, ids in beam)
            for beam in beam_search(decoder, source, width, *limits, self._barred, self._marks)
        )
        return [[each for each in beam if self.model.guard.allows(each.tokens)] for beam in groups]

    @property
    def _vocabulary(self) -> Vocabulary:
        return self.model.parts["vocabulary"].vocabulary

    @cached_property
    def _barred(self) -> list[int]:
        ids = self._vocabulary.ids.items()
        return [id_ for token, id_ in ids if id_ > END and not self.model.guard.allows_word(token)]

    @cached_property
    def _marks(self) -> list[int]:
        return [id_ for token, id_ in self._vocabulary.ids.items() if not is_word(token)]
