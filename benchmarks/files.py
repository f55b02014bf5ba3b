"""What it costs to have the same pairs in many small files.

usage: python -m benchmarks.files FILE [COUNT…]

FILE is a TSV of pairs with a header, as text or gzipped. Each home is built up to its indexes.
With the last count, a `tiny` model is then trained, and one more file is refreshed into it.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from xopen import xopen

from assets.home import Home
from benchmarks.bench import PROTOEDIT, cost_of

PAIRS, LAST_DAY = 100_000, 20


def main(file: str, *counts: str) -> None:
    with xopen(file) as opened:
        header, *lines = (opened.readline() for _ in range(1 + PAIRS + LAST_DAY))
    with TemporaryDirectory() as folder:
        for count in map(int, counts or (1, 100, 5000)):
            home, size = Home.create(Path(folder, str(count)), "tiny"), PAIRS // count
            home.override({"replies.details": "keep"})  # or reading for names would take the time
            for day in range(count):
                text = "".join([header, *lines[day * size : (day + 1) * size]])
                (home.crawl / f"day-{day:05}.tsv").write_text(text, "utf-8")
            seconds = cost_of(PROTOEDIT, "refresh", "--home", home.path).seconds
            print(f"{count:,} files: {seconds:.0f} s", flush=True)
        cost_of(PROTOEDIT, "run", "responder", "--home", home.path)
        (home.crawl / "today.tsv").write_text("".join([header, *lines[PAIRS:]]), "utf-8")
        for command in "status", "refresh":
            seconds = cost_of(PROTOEDIT, command, "--home", home.path).seconds
            print(f"{command} with one more: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
