"""Servers on the loopback address, and clients that ask them a home's held-out turns."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

from assets.build.store import Store
from assets.home import Home
from ml.data.exchanges import Exchanges


class Server(NamedTuple):
    address: str
    pid: int
    seconds: float  # until it was ready


@contextmanager
def serving(*command: object) -> Iterator[Server]:
    """It prints its address when it is ready."""
    started, streams = (
        time.perf_counter(),
        {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL},
    )
    with subprocess.Popen([*map(str, command)], text=True, **streams) as process:
        try:
            address = process.stdout.readline().strip().removeprefix("http://")
            yield Server(address, process.pid, time.perf_counter() - started)
        finally:
            process.terminate()


class Client:
    def __init__(self, server: Server) -> None:
        self.connection = HTTPConnection(server.address)

    def post(self, route: str, **body: object) -> dict[str, Any]:
        self.connection.request("POST", route, json.dumps(body).encode())
        content = (answer := self.connection.getresponse()).read()
        if answer.status != 200:
            raise RuntimeError(f"{route} gave {answer.status}: {content!r}")
        return json.loads(content)

    def timed(self, route: str, **body: object) -> float:
        started = time.perf_counter()
        self.post(route, **body)
        return time.perf_counter() - started


def exchanges_of(home: str, split: str) -> Exchanges:
    return Exchanges.read(Store(Home.open(Path(home))).require("exchanges").folder, split)


def questions_of(exchanges: Exchanges) -> list[dict[str, Any]]:
    asked = zip(exchanges.contexts, exchanges.histories(), strict=True)
    return [{"context": context, "history": history} for context, history in asked]


def batch_of(questions: list[dict[str, Any]]) -> dict[str, list]:
    return {
        "contexts": [each["context"] for each in questions],
        "histories": [each["history"] for each in questions],
    }
