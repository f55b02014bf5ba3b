"""How each of the paper's systems comes by its candidates: retrieving, writing and reranking."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ml.beam import Hypothesis, beam_search
from ml.candidate import Candidate, ranked
from ml.models.cvae import CVAE, LATENT
from ml.models.decoder import Decoder, Source
from ml.models.editor import Editor
from ml.models.layers import encode_together
from ml.models.matcher import Matcher
from ml.models.network import Network, Pairs
from ml.models.seq2seq import Seq2Seq
from ml.retrieval.prototypes import Prototypes
from ml.settings import DecodingSettings
from ml.systems import ABLATIONS, System
from ml.text import MASKS
from ml.training.encoded import VOCABULARY
from ml.vocabulary import END, Vocabulary

_MOST_DRAWS = 50  # of the CVAE's latent, for one context
NETWORKS: dict[str, type[Network]] = {
    "editor": Editor,
    "matcher": Matcher,
    "s2sa": Seq2Seq,
    "reverse": Seq2Seq,
    "cvae": CVAE,
    **dict.fromkeys(ABLATIONS, Editor),
}


Groups = list[list[Candidate]]  # for each context, best first


class Proposer:
    def __init__(
        self,
        parts: Mapping[str, Path],
        prototypes: Prototypes,
        decoding: DecodingSettings,
        device: torch.device,
        seed: int | None,
    ) -> None:
        self.prototypes, self.decoding, self.device = prototypes, decoding, device
        self.rng = np.random.default_rng(seed)
        self.networks: dict[str, Any] = {
            name: kind.load(parts[name]).to(device)
            for name, kind in NETWORKS.items()
            if name in parts
        }
        if self.networks:
            self.vocabulary = Vocabulary.load(parts["vocabulary"] / VOCABULARY)
            withheld = prototypes.withheld
            self.never = [
                id_
                for token, id_ in self.vocabulary.ids.items()
                if token in MASKS or (withheld and id_ > END and withheld.within(token))
            ]

    def beams(self, system: System, top: int) -> int:
        """How many one context needs."""
        if system.reranks == "edits":
            return self.decoding.prototypes * self.decoding.rerank_beam
        if system.reranks == "beams":
            return self.decoding.mmi_beam
        return self.decoding.beam * (min(top, _MOST_DRAWS) if system.writer == "cvae" else 1)

    @torch.inference_mode()
    def propose(self, contexts: list[str], system: System, top: int) -> Groups:
        """For tokenised contexts. `top` is how many replies the caller wants for each."""
        if system.retrieves:
            return self._from_prototypes(contexts, system, top)
        if system.writer == "cvae":
            groups = self._sample(contexts, min(top, _MOST_DRAWS))
        else:
            groups = self._generate(contexts, self.beams(system, top))
        if system.reranks:
            groups = [*map(self._by_mutual_information, contexts, groups)]
        return [group if context else [] for context, group in zip(contexts, groups, strict=True)]

    def _from_prototypes(self, contexts: list[str], system: System, top: int) -> Groups:
        groups = [
            [
                Candidate(prototype.response_tokens, prototype.score, prototype)
                for prototype in found
            ]
            for found in self.prototypes.find(contexts, self.decoding.prototypes)
        ]
        if not any(groups):
            return groups
        if system.reranks == "prototypes":
            groups = self._rerank(contexts, groups)
        if not system.writer:
            return groups
        editor, decoding = self.networks[system.writer], self.decoding
        if system.reranks == "edits":
            edits = self._edit(editor, contexts, groups, decoding.rerank_beam, 1)
            return self._rerank(contexts, edits)
        return self._edit(editor, contexts, [group[:1] for group in groups], decoding.beam, top)

    def _edit(
        self, editor: Editor, contexts: list[str], groups: Groups, width: int, keep: int
    ) -> Groups:
        """Each candidate, replaced by the `keep` best edits of its prototype."""
        owners = [owner for owner, group in enumerate(groups) for _ in group]
        prototypes = [each.prototype for each in chain(*groups) if each.prototype]
        context, prototype_context, prototype_response = self._encode(
            contexts,
            [prototype.context_tokens for prototype in prototypes],
            [prototype.response_tokens for prototype in prototypes],
        )
        edit = editor.edit(context[owners], prototype_context, prototype_response)
        beams = self._search(editor.decoder, edit.source, width)
        edited: Groups = [[] for _ in groups]
        for owner, prototype, beam, inserted, deleted in zip(
            owners, prototypes, beams, edit.inserted.tolist(), edit.deleted.tolist(), strict=True
        ):
            weights = (
                _weights(contexts[owner], inserted),
                _weights(prototype.context_tokens, deleted),
            )
            for score, ids in beam[:keep]:
                edited[owner].append(Candidate(self._decode(ids), score, prototype, *weights))
        return edited

    def _rerank(self, contexts: list[str], groups: Groups) -> Groups:
        """Each group, in the matcher's order and with its scores."""
        if not any(groups):
            return groups
        matcher: Matcher = self.networks["matcher"]
        owners = [owner for owner, group in enumerate(groups) for _ in group]
        # Equal candidates are encoded once, so they tie exactly and the better prototype wins.
        different: dict[str, int] = {}
        places = [different.setdefault(each.tokens, len(different)) for each in chain(*groups)]
        asked, offered = map(matcher.encode, self._encode(contexts, list(different)))
        logits = matcher.logits(asked, offered[None])[owners, places]
        scores = iter(logits.cpu().double().sigmoid().tolist())
        return [ranked([replace(each, score=next(scores)) for each in group]) for group in groups]

    def _generate(self, contexts: list[str], width: int) -> Groups:
        s2sa: Seq2Seq = self.networks["s2sa"]
        beams = self._search(s2sa.decoder, s2sa.source(*self._encode(contexts)), width)
        return [[Candidate(self._decode(ids), score) for score, ids in beam] for beam in beams]

    def _by_mutual_information(self, context: str, group: list[Candidate]) -> list[Candidate]:
        """Ranked by log p(R | C) and log p(C | R), each a mean over its tokens (Li et al. 2016)."""
        if not group:
            return group
        weight, penalty = self.decoding.mmi_weight, self.decoding.length_penalty
        replies = [each.tokens for each in group]
        loss = self.networks["reverse"](Pairs(*self._encode(replies, [context] * len(group))))
        forwards = [each.score * (len(each.tokens.split()) + 1) ** (penalty - 1) for each in group]
        scores = np.dot([1 - weight, weight], [forwards, (-loss.total / loss.units).tolist()])
        return ranked([*map(Candidate, replies, scores.tolist())])

    def _sample(self, contexts: list[str], draws: int) -> Groups:
        """The best reply for each of `draws` latents, in the order drawn."""
        cvae: CVAE = self.networks["cvae"]
        context = self._encode(contexts)[0].repeat_interleave(draws, 0)
        noise = torch.from_numpy(self.rng.standard_normal((len(context), LATENT), np.float32))
        source = cvae.source(context, noise.to(self.device))
        beams = self._search(cvae.decoder, source, self.decoding.beam)
        best = [[Candidate(self._decode(ids), score) for score, ids in beam[:1]] for beam in beams]
        return [[*chain(*best[start : start + draws])] for start in range(0, len(best), draws)]

    def _search(self, decoder: Decoder, source: Source, width: int) -> list[list[Hypothesis]]:
        limits = self.decoding.max_tokens, self.decoding.length_penalty
        beams = beam_search(decoder, source, width, *limits, self.never)
        if not (withheld := self.prototypes.withheld):
            return beams
        return [
            [each for each in beam if not withheld.match(self._decode(each.ids))] for beam in beams
        ]

    def _encode(self, *columns: list[str]) -> list[Tensor]:
        return encode_together(self.vocabulary, columns, self.device)

    def _decode(self, ids: list[int]) -> str:
        return " ".join(self.vocabulary.tokens[id_] for id_ in ids)


def _weights(tokens: str, weights: list[float]) -> dict[str, float]:
    weighed = [pair for pair in zip(tokens.split(), weights, strict=False) if pair[1] > 0]
    return dict(sorted(weighed, key=lambda pair: -pair[1]))
