"""Every core, for pure Python work outside Spark."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice

WORKERS = min(os.cpu_count() or 1, 8)  # one reader can feed no more


def in_parallel[In, Out](
    work: Callable[[In], Out], items: Iterable[In], alone: int = 3
) -> Iterator[Out]:
    """As `map`, with only a few items in hand at a time.

    The first `alone` are done here, so that a small job never waits for workers to start.
    """
    yield from map(work, islice(items := iter(items), alone))
    waiting = deque[Future[Out]]()
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), _start) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * WORKERS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _start() -> None:
    """A worker leaves Ctrl-C to its parent, and ends when that does, even if it is killed."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
