"""Whose turn it is to be answered.

A request has one conversation in a lane at a time. So a lone message waits for one of a batch's,
and not for all of them, and a request that is cancelled leaves nothing behind.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ml.systems import PLUS, system_named
from pipeline.serving.refusals import Refusal

MAX_WAITING = 2048  # conversations


class Lanes:
    """Each system has its own, so that a language model holds up no other. The paper's share
    their networks and their search, and so a lane."""

    def __init__(self) -> None:
        self.waiting = 0
        self._threads = defaultdict[str, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1))
        self._threads[PLUS] = ThreadPoolExecutor(2)  # half of its work is outside Python's lock

    async def run[T](self, system: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
        if self.waiting + len(jobs) > MAX_WAITING:
            raise Refusal(503, "Too many contexts are waiting.", {"Retry-After": "1"})
        thread = self._threads[system if system_named(system).confident else ""]
        self.waiting += len(jobs)
        try:
            return [await asyncio.wrap_future(thread.submit(job)) for job in jobs]
        finally:
            self.waiting -= len(jobs)
