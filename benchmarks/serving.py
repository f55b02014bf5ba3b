"""`protoedit serve` beside a semantic search server, and a lone message behind a batch.

usage: python -m benchmarks.serving HOME

Each test turn is asked of each server once, so no answer comes from a cache.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.bench import PROTOEDIT, ROUNDS, show
from benchmarks.clients import Client, Server, batch_of, exchanges_of, questions_of, serving
from ml.pretrained.hub import ENGLISH

CLIENTS, ALONE, BATCH, MOST = 32, 150, 256, 3000
PEER = "sentence-transformers and FAISS"


def rate(server: Server, questions: list[dict]) -> float:
    """Each client sends its next as soon as one is answered."""

    def ask(own: list[dict]) -> None:
        client = Client(server)
        for question in own:
            client.post("/reply", **question)

    size, started = -(-len(questions) // CLIENTS), time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        [*pool.map(ask, (questions[at : at + size] for at in range(0, len(questions), size)))]
    return len(questions) / (time.perf_counter() - started)


def milliseconds(server: Server, questions: list[dict]) -> float:
    client = Client(server)
    return 1000 * median(client.timed("/reply", **question) for question in questions)


def behind_a_batch(server: Server, batch: list[dict], questions: list[dict]) -> float:
    with ThreadPoolExecutor() as pool:
        running, client = (
            pool.submit(Client(server).post, "/reply", **batch_of(batch)),
            Client(server),
        )
        times = [client.timed("/reply", **each) for each in questions if not running.done()]
        running.result()
    return 1000 * median(times)


def main(home: str) -> None:
    questions, train = questions_of(exchanges_of(home, "test"))[:MOST], exchanges_of(home, "train")
    alone, beside, rest = questions[:ALONE], questions[ALONE : 2 * ALONE], questions[2 * ALONE :]
    batch, rest = rest[:BATCH], rest[BATCH:]
    rounds = [rest[n * len(rest) // ROUNDS : (n + 1) * len(rest) // ROUNDS] for n in range(ROUNDS)]
    script = Path(__file__).with_name("peers") / "semantic_server.py"
    with TemporaryDirectory() as folder:
        (pairs := Path(folder, "pairs")).write_text(json.dumps([train.contexts, train.responses]))
        with (
            serving(sys.executable, script, ENGLISH, pairs) as peer,
            serving(PROTOEDIT, "serve", "--home", home) as ours,
        ):
            own, theirs = milliseconds(ours, alone), milliseconds(peer, alone)
            print(f"one client's median: protoedit {own:.1f} ms, {PEER} {theirs:.1f} ms")
            waited = behind_a_batch(ours, batch, beside)
            print(f"behind a batch of {BATCH}: {waited:.1f} ms, {waited / own:.1f} times")
            rates = zip(*((rate(ours, some), rate(peer, some)) for some in rounds), strict=True)
            show(f"replies a second to {CLIENTS} clients", PEER, *rates)


if __name__ == "__main__":
    main(*sys.argv[1:])
