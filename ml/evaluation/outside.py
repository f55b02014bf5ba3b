"""Scores for any system's replies, from files with a sentence a line."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ml.data.corpus import Corpus
from ml.evaluation.judge import Judge
from ml.evaluation.relevance import SAMPLE, Relevance
from ml.evaluation.vectors import WordVectors
from ml.runtime import UserError, log
from ml.text.tokens import clean, tokenize


def read_sentences(path: Path) -> list[str]:
    """An empty line is an empty sentence, so that files stay aligned."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return [clean(line) for line in file]
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_aligned(*paths: Path) -> list[list[str]]:
    first, *others = columns = [*map(read_sentences, paths)]
    for path, other in zip(paths[1:], others, strict=True):
        if len(other) != len(first):
            raise UserError(
                f"{paths[0]} has {len(first)} lines and {path} has {len(other)}. They must match "
                "line for line, and an empty line counts as an empty sentence."
            )
    if not first:
        raise UserError(f"{paths[0]} is empty. Give a file with a sentence a line.")
    return columns


def score_sentences(
    replies: list[str],
    references: list[str],
    contexts: list[str],
    vectors: WordVectors | None,
    corpus: Corpus | None,
    encoder: str,
) -> dict[str, float]:
    """Originality needs the `corpus`, and relevance the `contexts`."""
    if vectors is None:
        log.warning("With no --vectors and no home, vectors are trained on the references.")
        vectors = WordVectors.train(pa.chunked_array([[" ".join(tokenize(r)) for r in references]]))
    relevance, training = None, corpus.tokens("response", "train") if corpus else None
    if contexts and encoder != "none":
        usual = corpus.read(["response"], "train")["response"] if corpus else pa.array(references)
        relevance = Relevance.load(encoder, usual[:SAMPLE].to_pylist())
    judge = Judge(references, np.arange(len(references)), vectors, training, contexts, relevance)
    return {key: ratio.value for key, ratio in judge.measure(replies).items()} | judge.counts
