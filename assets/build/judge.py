"""The judge that a home's corpus, vectors and settings make."""

import pyarrow as pa

from assets.build.graph import Graph
from ml.data.corpus import Corpus
from ml.evaluation.judge import Judge
from ml.evaluation.relevance import SAMPLE, Relevance
from ml.evaluation.vectors import WordVectors
from ml.runtime import UserError, log


def judge_of(graph: Graph, pairs: pa.Table) -> tuple[Judge, str]:
    """For held-out pairs, with what a report says of its sentence encoder."""
    corpus = Corpus(graph.store.require("corpus").folder)
    relevance, encoder = _relevance(
        graph, corpus.first(SAMPLE, ["response"])["response"].to_pylist()
    )
    judge = Judge(
        pairs["response"].to_pylist(),
        pairs["stretch"].to_numpy(),
        WordVectors.load(graph.store.require("word_vectors").folder),
        corpus.tokens("response", "train"),
        pairs["context"].to_pylist(),
        relevance,
    )
    return judge, encoder


def _relevance(graph: Graph, responses: list[str]) -> tuple[Relevance | None, str]:
    """The measure, and what the report says of it. Only an encoder asked for by name must load."""
    name = graph.settings.evaluation.encoder
    if name == "none":
        return None, 'none. For relevance, set evaluation.encoder to "auto".'
    try:
        relevance = Relevance.load(name, responses, graph.settings.training.device)
    except UserError as error:
        if name != "auto":
            raise
        log.warning(f"{error} Relevance is left out until evaluation.encoder names one.")
        return None, f"none. {error}"
    return relevance, relevance.name
