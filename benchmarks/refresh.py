"""From 1% more pairs until `protoedit serve` answers from them: by `refresh`, and by the sensor.

usage: python -m benchmarks.refresh HOME FILE

It works on a copy of the built HOME. FILE is a TSV of other pairs with a header.
"""

import json
import shutil
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from xopen import xopen

from benchmarks.bench import PROTOEDIT, cost_of
from benchmarks.clients import Server, exchanges_of, serving

SETTLING = 40  # seconds, for Dagster's daemon to start


def seconds_until_served(server: Server, change: Callable[[], object]) -> float:
    def version() -> int:
        with urlopen(f"http://{server.address}/health") as answer:
            return json.load(answer)["version"]

    before, started = version(), time.perf_counter()
    change()
    while version() == before:
        time.sleep(0.2)
    return time.perf_counter() - started


def main(built: str, file: str) -> None:
    count = len(exchanges_of(built, "train")) // 100
    with xopen(file) as lines, TemporaryDirectory() as folder:
        home, header = shutil.copytree(built, Path(folder, "home")), next(lines)

        def drop(name: str) -> None:
            (home / "crawl" / name).write_text("".join([header, *islice(lines, count)]), "utf-8")

        with serving(PROTOEDIT, "serve", "--home", home) as server:
            drop("first.tsv")
            refresh = PROTOEDIT, "refresh", "--home", home
            seconds = seconds_until_served(server, lambda: cost_of(*refresh))
            print(f"{count:,} more pairs, by `refresh`: {seconds:.0f} s", flush=True)
            with serving(PROTOEDIT, "ui", "--home", home):
                time.sleep(SETTLING)
                seconds = seconds_until_served(server, lambda: drop("second.tsv"))
            print(f"by the sensor: {seconds:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
