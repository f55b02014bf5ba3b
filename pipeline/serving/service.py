"""Answering, whichever protocol asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

from fastapi import Request

from ml.responder import Reply
from ml.text.diff import pieces, word_diff
from pipeline.serving.feedback import Listener
from pipeline.serving.follower import Follower
from pipeline.serving.lanes import Lanes
from pipeline.serving.monitoring import Metrics, note
from pipeline.serving.refusals import while_wanted


class Asked(NamedTuple):
    turns: Sequence[str]  # the message is the last
    facts: Mapping[str, object]


class Answered(NamedTuple):
    id: str
    version: int | None
    turns: Sequence[str]
    replies: list[Reply]


@dataclass
class Service:
    follower: Follower
    listener: Listener
    metrics: Metrics
    min_confidence: float  # for the requests that give none
    lanes: Lanes = field(default_factory=Lanes)

    async def answer(
        self,
        request: Request,
        asked: Sequence[Asked],
        system: str | None,
        top: int,
        min_confidence: float | None,
    ) -> list[Answered]:
        """One version answers all of a request."""
        responder, version = self.follower.served
        system = responder.default_system if system is None else system
        least = self.min_confidence if min_confidence is None else min_confidence
        suggest = partial(responder.suggest, top=top, system=system, min_confidence=least)
        jobs = [partial(suggest, turns[-1], history=turns[:-1], facts=f) for turns, f in asked]
        found = await while_wanted(request, self.lanes.run(system, jobs))
        note(request, system=system, version=version)
        return [
            Answered(uuid4().hex, version, each.turns, replies)
            for each, replies in zip(asked, found, strict=True)
        ]

    def give(self, request: Request, answers: Sequence[Answered]) -> None:
        """Counts them as the client gets them, and waits for their feedback."""
        for each in answers:
            self.metrics.count(each.replies[0])
            self.listener.expect(*each)
        abstained = sum(each.replies[0].abstained for each in answers)
        note(request, ids=[each.id for each in answers], abstained=abstained)


def shown(reply: Reply) -> dict[str, Any]:
    if not reply.prototype:
        return vars(reply) | {"diff": [], "edit": []}
    texts = reply.prototype["response"], reply.reply
    diff, edit = (
        [each._asdict() for each in word_diff(*texts)],
        [e._asdict() for e in pieces(*texts)],
    )
    return vars(reply) | {"diff": diff, "edit": edit}
