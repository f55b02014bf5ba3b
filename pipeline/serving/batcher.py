"""One thread answers every request, in batches of the contexts that are waiting."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import NamedTuple

from ml.responder import Facts, Reply
from pipeline.serving.follower import Follower, Served

MAX_WAITING = 2048  # contexts
_AT_ONCE = 32


class Busy(Exception):
    pass


class Wish(NamedTuple):
    system: str | None
    top: int
    min_confidence: float


class _Job(NamedTuple):
    context: str
    history: Sequence[str]
    facts: Facts
    served: Served  # as its request arrived, so that one version answers all of a request
    wish: Wish
    replies: Future[list[Reply]]


class Batcher:
    def __init__(self, follower: Follower) -> None:
        self.follower, self.waiting = follower, SimpleQueue[_Job]()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(
        self, contexts: Sequence[str], histories: Sequence[Sequence[str]], facts: Facts, wish: Wish
    ) -> tuple[int | None, list[Future[list[Reply]]]]:
        """The version that will answer, and each context's replies."""
        if self.waiting.qsize() + len(contexts) > MAX_WAITING:
            raise Busy
        served = self.follower.served
        jobs = [
            _Job(*turns, facts, served, wish, Future())
            for turns in zip(contexts, histories, strict=True)
        ]
        for job in jobs:
            self.waiting.put(job)
        return served.version, [job.replies for job in jobs]

    def _work(self) -> None:
        while True:
            self._answer(self.waiting.get())

    def _answer(self, first: _Job) -> None:
        more = min(_AT_ONCE - 1, self.waiting.qsize())
        jobs = [first, *(self.waiting.get() for _ in range(more))]
        alike = defaultdict(list)
        for job in jobs:
            if job.replies.set_running_or_notify_cancel():
                alike[job.served, job.wish].append(job)
        for (served, (system, top, least)), batch in alike.items():
            try:
                contexts, histories = [j.context for j in batch], [j.history for j in batch]
                answers = served.responder.answer(
                    contexts,
                    system,
                    top,
                    histories=histories,
                    facts=[j.facts for j in batch],
                    min_confidence=least,
                )
                for job, replies in zip(batch, answers, strict=True):
                    job.replies.set_result(replies)
            except Exception as error:
                for job in batch:
                    if not job.replies.done():
                        job.replies.set_exception(error)
