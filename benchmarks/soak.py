"""32 clients mix single messages, batches and feedback, across a promotion.

usage: python -m benchmarks.soak HOME VERSION [SECONDS]

It runs on a copy of the home, whose champion must be another version.
"""

import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from assets.home import Home
from benchmarks.bench import PROTOEDIT, require
from benchmarks.clients import Client, Server, batch_of, exchanges_of, questions_of, serving

CLIENTS, SAMPLES, BATCHES = 32, 10, 0.05


def mix(server: Server, questions: list[dict], until: float, seed: int) -> Counter:
    """Any error ends the run."""
    client, chance, seen = Client(server), random.Random(seed), Counter()
    while time.monotonic() < until:
        if chance.random() < BATCHES:
            batch = batch_of(chance.sample(questions, chance.randint(2, 64)))
            seen["replies"] += len(client.post("/reply", **batch)["replies"])
            continue
        reply = client.post("/reply", **chance.choice(questions))
        sent = chance.choice([reply["reply"], f"{reply['reply']} Thank you.", None])
        for _ in range(chance.choice([1, 1, 2])):
            client.post("/feedback", id=reply["id"], sent=sent)
        seen.update(["replies", "feedback", f"version {reply['version']}"])
    return seen


def main(original: str, version: str, seconds: str = "300") -> None:
    questions, megabytes = questions_of(exchanges_of(original, "test")), []
    with TemporaryDirectory() as folder:
        home = shutil.copytree(original, Path(folder, "home"))
        shutil.rmtree((store := Home(home).feedback).folder, ignore_errors=True)
        with (
            serving(PROTOEDIT, "serve", "--home", home) as server,
            ThreadPoolExecutor(CLIENTS + 1) as pool,
        ):
            until = time.monotonic() + float(seconds)
            clients = [pool.submit(mix, server, questions, until, n) for n in range(CLIENTS)]
            for sample in range(SAMPLES):
                time.sleep(float(seconds) / SAMPLES)
                megabytes.append(psutil.Process(server.pid).memory_info().rss // 10**6)
                if sample == SAMPLES // 3:
                    command = PROTOEDIT, "models", "promote", version, "--home", home
                    pool.submit(subprocess.run, command)
            seen = sum((each.result() for each in clients), Counter())
        stored = sum(each.total() for each in store.counts().values())
    print(f"no errors; {dict(seen)}; resident MB: {megabytes}")
    require(len(seen) == 4, "two versions should have answered")
    require(stored == seen["feedback"], f"{stored:,} of {seen['feedback']:,} feedbacks are stored")


if __name__ == "__main__":
    main(*sys.argv[1:])
