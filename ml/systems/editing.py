"""The paper's five systems that start from a prototype: retrieve, rerank, and edit."""

from dataclasses import replace
from itertools import chain
from typing import Literal

from ml.systems.answerer import Model
from ml.systems.drafts import Draft, ranked
from ml.systems.paper import Groups, PapersAnswerer


class Editing(PapersAnswerer):
    def __init__(
        self, model: Model, editor: str = "", reranks: Literal["prototypes", "edits"] | None = None
    ) -> None:
        """With no `editor`, the prototype's response stands."""
        super().__init__(model)
        self.editor, self.reranks = editor, reranks

    def beams(self, top: int) -> int:
        every = self.decoding.prototypes * self.decoding.rerank_beam
        return every if self.reranks == "edits" else self.decoding.beam

    def drafts(self, contexts: list[str], top: int) -> Groups:
        groups = [
            [Draft(prototype.response_tokens, prototype.score, prototype) for prototype in found]
            for found in self.model.parts["prototypes"].find(contexts, self.decoding.prototypes)
        ]
        if self.reranks == "prototypes":
            groups = self._rerank(contexts, groups)
        if not (self.editor and any(groups)):
            return groups
        if self.reranks == "edits":
            edits = self._edit(contexts, groups, self.decoding.rerank_beam)
            return self._rerank(contexts, [[*chain(*(e[:1] for e in each))] for each in edits])
        edits = self._edit(contexts, [group[:1] for group in groups], self.decoding.beam)
        return [[*chain(*each)] for each in edits]

    def _edit(self, contexts: list[str], groups: Groups, width: int) -> list[Groups]:
        """For each context, each of its prototypes' edits."""
        owners = [owner for owner, group in enumerate(groups) for _ in group]
        prototypes = [each.prototype for each in chain(*groups) if each.prototype]
        context, prototype_context, prototype_response = self.encode(
            contexts,
            [prototype.context_tokens for prototype in prototypes],
            [prototype.response_tokens for prototype in prototypes],
        )
        editor = self.model.parts[self.editor]
        edit = editor.edit(context[owners], prototype_context, prototype_response)
        beams = self.search(editor.decoder, edit.source, width)
        edited: list[Groups] = [[] for _ in groups]
        for owner, prototype, beam, inserted, deleted in zip(
            owners, prototypes, beams, edit.inserted.tolist(), edit.deleted.tolist(), strict=True
        ):
            gained = _weights(contexts[owner], inserted)
            lost = _weights(prototype.context_tokens, deleted)
            edited[owner].append([Draft(e.tokens, e.score, prototype, gained, lost) for e in beam])
        return edited

    def _rerank(self, contexts: list[str], groups: Groups) -> Groups:
        """Each group, in the matcher's order and with its scores."""
        if not any(groups):
            return groups
        matcher = self.model.parts["matcher"]
        owners = [owner for owner, group in enumerate(groups) for _ in group]
        # Equal drafts are encoded once, so they tie exactly and the better prototype wins.
        different: dict[str, int] = {}
        places = [different.setdefault(each.tokens, len(different)) for each in chain(*groups)]
        asked, offered = map(matcher.encode, self.encode(contexts, list(different)))
        logits = matcher.logits(asked, offered[None])[owners, places]
        scores = iter(logits.cpu().double().sigmoid().tolist())
        return [ranked([replace(each, score=next(scores)) for each in group]) for group in groups]


def _weights(tokens: str, weights: list[float]) -> dict[str, float]:
    weighed = [pair for pair in zip(tokens.split(), weights, strict=False) if pair[1] > 0]
    return dict(sorted(weighed, key=lambda pair: -pair[1]))
