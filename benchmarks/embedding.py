"""Embedding a home's messages, beside sentence-transformers.

usage: python -m benchmarks.embedding HOME
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.bench import ROUNDS, require, show
from benchmarks.clients import exchanges_of
from ml.pretrained.encoder import Encoder
from ml.pretrained.hub import ENGLISH

TEXTS = 4000


def timed(encode: Callable[[list[str]], np.ndarray], texts: list[str]) -> tuple[float, np.ndarray]:
    started, vectors = time.perf_counter(), encode(texts)
    return len(texts) / (time.perf_counter() - started), vectors


def main(home: str) -> None:
    texts = [*dict.fromkeys(exchanges_of(home, "train").contexts)][:TEXTS]
    sides = Encoder.named(ENGLISH).all, SentenceTransformer(ENGLISH, device="cpu").encode
    ours, theirs = zip(
        *([timed(side, texts) for side in sides] for _ in range(ROUNDS)), strict=True
    )
    cosine = np.vecdot(ours[0][1], theirs[0][1]).mean()
    require(cosine > 0.95, f"the mean cosine of a text's two vectors is {cosine:.3f}")
    show("texts a second", "sentence-transformers", *([r for r, _ in s] for s in (ours, theirs)))


if __name__ == "__main__":
    main(*sys.argv[1:])
