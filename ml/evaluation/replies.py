"""A system's replies to the test split."""

import pyarrow as pa

from ml.corpus import Corpus
from ml.progress import Progress
from ml.responder import Responder

_WEIGHTS = pa.map_(pa.string(), pa.float64())
REPLIES = pa.schema(
    {
        **dict.fromkeys(("pair_id", "context", "response", "reply", "system"), pa.string()),
        "score": pa.float64(),
        "fallback": pa.bool_(),
        "prototype": pa.struct(dict.fromkeys(("pair_id", "context", "response"), pa.string())),
        "inserted": _WEIGHTS,
        "deleted": _WEIGHTS,
    }
)


def answer_test_split(responder: Responder, system: str, corpus: Corpus, limit: int) -> pa.Table:
    """Pairs are in order of their ids, which are hashes, so the first are a fair sample."""
    pairs = corpus.read(["pair_id", "context", "response"], "test")[:limit].to_pylist()
    progress = Progress(f"{system} replies", len(pairs))
    answers = responder.answer([pair["context"] for pair in pairs], system)
    for pair, (reply,) in zip(pairs, answers, strict=True):
        pair.update(reply.to_dict())
        progress.advance(1)
    return pa.Table.from_pylist(pairs, REPLIES)
