"""A system's replies to held-out pairs."""

import pyarrow as pa

from ml.data.corpus import Corpus
from ml.responder import Responder
from ml.runtime import Progress

_WEIGHTS = pa.map_(pa.string(), pa.float64())
REPLIES = pa.schema(
    {
        **dict.fromkeys(("pair_id", "context", "response", "reply", "system"), pa.string()),
        "score": pa.float64(),
        "fallback": pa.bool_(),
        "prototype": pa.struct(dict.fromkeys(("pair_id", "context", "response"), pa.string())),
        "inserted": _WEIGHTS,
        "deleted": _WEIGHTS,
        "confidence": pa.float64(),
    }
)


def held_out_pairs(corpus: Corpus, split: str) -> pa.Table:
    """In order of their ids, which are hashes, so the first few are a fair sample."""
    return corpus.read(["pair_id", "context", "response", "stretch"], split)


def answer_pairs(responder: Responder, system: str, asked: pa.Table) -> pa.Table:
    pairs = asked.to_pylist()
    progress = Progress(f"{system} replies", len(pairs))
    answers = responder.answer([pair["context"] for pair in pairs], system)
    for pair, (reply,) in zip(pairs, answers, strict=True):
        pair.update(reply.to_dict())
        progress.advance(1)
    return pa.Table.from_pylist(pairs, REPLIES)
