"""Training and answering, alone and beside one busy process.

usage: python -m benchmarks.busy HOME
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from assets.responders import open_responder
from benchmarks.bench import ROUNDS
from benchmarks.clients import exchanges_of, questions_of
from ml.models.editor import Editor, Quadruples
from ml.settings import ModelSettings
from ml.training.steps import Steps

WORDS, SECONDS = 10_000, 3


def rate(work: Callable[[], object]) -> float:
    started, count = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < SECONDS:
        work()
        count += 1
    return count / spent


def compare(what: str, work: Callable[[], object]) -> None:
    work()
    alone, beside = [], []
    for _ in range(ROUNDS):
        alone.append(rate(work))
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            beside.append(rate(work))
            busy.kill()
    own, shared = median(alone), median(beside)
    print(
        f"{what} a second: {own:.1f} alone, {shared:.1f} beside it: {own / shared:.1f} times slower"
    )


def main(home: str) -> None:
    import torch

    batch = Quadruples(*(WORDS ** torch.rand(4, 128, 12)).long().clamp(4, WORDS - 1))
    steps = Steps(Editor(WORDS, ModelSettings()), torch.device("cpu"))
    compare("the editor's steps", partial(steps.take, batch))
    responder, asked = (
        open_responder(Path(home), None),
        iter(questions_of(exchanges_of(home, "train"))),
    )
    compare(
        "replies", lambda: responder.reply((own := next(asked))["context"], history=own["history"])
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
