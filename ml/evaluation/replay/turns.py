"""The table of a replay: a row for each system and agent turn."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ml.data.exchanges import Exchanges
from ml.evaluation.replay.foreign import ForeignDetails
from ml.evaluation.replay.search import SEARCH, SemanticSearch
from ml.responder import Responder
from ml.runtime import Progress, TooLittle, log
from ml.systems import PLUS

TOP = 3
_TEXTS = pa.list_(pa.string())
TURNS = pa.schema(
    {
        "system": pa.string(),
        "pair_id": pa.string(),
        "turn": pa.int64(),  # its row among the exchanges
        "conversation": pa.int64(),
        "history": _TEXTS,  # the turns before the context
        "context": pa.string(),
        "response": pa.string(),  # what was sent
        "reply": pa.string(),  # empty if there is none
        "alternatives": _TEXTS,
        "blanks": _TEXTS,
        "confidence": pa.float64(),
        "foreign": _TEXTS,  # the reply's foreign details
        "seconds": pa.float64(),
    }
)
Answer = Callable[[Sequence[str]], dict[str, Any]]  # from the turns so far to columns of the table


def replay(responder: Responder, exchanges: Exchanges) -> pa.Table:
    """By edit-plus, and by semantic search among the same training exchanges."""
    if not (plus := responder.past):
        raise TooLittle(
            "This model has approved answers alone, and no conversations to replay beside. "
            "`protoedit gaps FILE` shows which of a file's messages they leave unanswered."
        )
    known = pc.is_in(exchanges.table["pair_id"], plus.skeletons.pairs["pair_id"]).to_numpy()
    held = [known[rows].all() for rows in exchanges.conversations]
    if sum(held) > len(held) / 2:
        log.warning(f"The model holds {sum(held):,} of these conversations, which flatters it.")
    search = SemanticSearch(plus.skeletons, plus.choose.vectors, plus.choose.encoder)
    answers: dict[str, Answer] = {
        PLUS: partial(answer_by, responder, PLUS),
        SEARCH: lambda turns: ranked(search(turns, TOP)),
    }
    return answer_turns(answers, exchanges, ForeignDetails(plus.skeletons.exchanges))


def answer_by(responder: Responder, system: str, turns: Sequence[str]) -> dict[str, Any]:
    replies = responder.suggest(turns[-1], TOP, system, history=turns[:-1])
    more = {"blanks": replies[0].blanks, "confidence": replies[0].confidence}
    if replies[0].source == "approved":  # whose details are nobody's own
        more["foreign"] = []
    return ranked([each.reply for each in replies]) | more


def answer_turns(
    answers: Mapping[str, Answer], exchanges: Exchanges, foreign: ForeignDetails | None = None
) -> pa.Table:
    """One turn at a time, as a desk would ask, so that each can be timed."""
    ids, histories = exchanges.table["pair_id"].to_pylist(), [*exchanges.histories()]
    numbers = [number for number, rows in enumerate(exchanges.conversations) for _ in rows]
    asked = [*zip(numbers, histories, exchanges.contexts, exchanges.responses, strict=True)]
    rows = []
    for system, answer in answers.items():
        progress = Progress(f"turns answered by {system}", len(asked))
        for turn, (number, history, context, response) in enumerate(asked):
            started, turns = time.perf_counter(), [*history, context]
            row = answer(turns)
            row["seconds"] = time.perf_counter() - started
            row.setdefault("foreign", foreign(row["reply"], turns) if foreign else [])
            row |= {"system": system, "pair_id": ids[turn], "turn": turn, "conversation": number}
            rows.append(row | {"history": history, "context": context, "response": response})
            progress.advance(1)
    return pa.Table.from_pylist(rows, TURNS)


def ranked(replies: Sequence[str]) -> dict[str, Any]:
    best, *others = replies or [""]
    return {"reply": best, "alternatives": others, "blanks": []}
