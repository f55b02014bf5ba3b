"""Latency from Python, and throughput, latency and memory of `protoedit serve` under load.

usage: python -m benchmarks.serving HOME [CLIENTS [SECONDS]]
"""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil

from assets.build.store import Store
from assets.home import Home
from benchmarks.bench import PROTOEDIT
from ml.data.corpus import Corpus
from ml.responder import Responder

SAMPLES = 10  # of the server's memory
ALONE = 300  # replies from Python


def client(address: str, contexts: list[str], until: float) -> list[tuple[float, int]]:
    """Each request's seconds and status. It sends the next as soon as one is answered."""
    connection, results = HTTPConnection(address), []
    while (started := time.perf_counter()) < until:
        connection.request("POST", "/reply", json.dumps({"context": random.choice(contexts)}))
        (answer := connection.getresponse()).read()
        results.append((time.perf_counter() - started, answer.status))
    return results


def time_python(responder: Responder, contexts: list[str]) -> None:
    times = []
    for context in contexts[:ALONE]:
        started = time.perf_counter()
        responder.reply(context)
        times.append(time.perf_counter() - started)
    median, slow = np.percentile(times[1:], [50, 99]) * 1000
    print(f"from Python: median {median:.0f} ms, 99th {slow:.0f} ms")


def main(home: str, clients: str = "32", seconds: str = "300") -> None:
    store = Store(Home.open(Path(home)))
    pairs = Corpus(store.require("corpus").folder).read(["context"], "validation")
    contexts = pairs["context"].to_pylist()
    time_python(Responder.load(store.require("responder").folder), contexts)
    command = [str(PROTOEDIT), "serve", "--home", home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().removeprefix("http://")
            until, megabytes = time.perf_counter() + float(seconds), []
            with ThreadPoolExecutor(int(clients)) as pool:
                futures = [
                    pool.submit(client, address, contexts, until) for _ in range(int(clients))
                ]
                for _ in range(SAMPLES):
                    time.sleep(float(seconds) / SAMPLES)
                    megabytes.append(psutil.Process(server.pid).memory_info().rss // 10**6)
        finally:
            server.terminate()
    times, statuses = np.array([each for future in futures for each in future.result()]).T
    median, slow = np.percentile(times, [50, 99]) * 1000
    print(f"{clients} clients: {len(times):,} requests, {np.sum(statuses != 200)} failed")
    print(f"{len(times) / float(seconds):.1f} a second; median {median:.0f} ms, 99th {slow:.0f} ms")
    print(f"resident MB: {megabytes}")


if __name__ == "__main__":
    main(*sys.argv[1:])
