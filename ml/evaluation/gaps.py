"""What to write next: the messages that get no confident reply, and the commonest past replies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ml.data.approved import as_asked
from ml.data.exchanges import Exchanges
from ml.details.lexicon import words_of
from ml.plus.skeletons import Skeletons
from ml.plus.vectors import Vectors
from ml.pretrained.encoder import Encoder
from ml.responder import Responder
from ml.runtime import Progress
from ml.systems import PLUS
from ml.systems.answerer import Conversation
from ml.text.tokens import BLANK

MAX_MESSAGES = 10_000
_ALIKE = 0.45  # the mean likeness of a group's messages
_EXAMPLES, _FEWEST_WORDS, _READ = 5, 3, 300  # of a group or reply; in a question; of a reply's rows


def _stands_alone(message: str, opens: bool) -> bool:
    """Whether an FAQ could answer it. Most other turns answer a question of the agent's."""
    return opens or "?" in message or "？" in message


def questions_in(exchanges: Exchanges) -> Iterator[Conversation]:
    for message, history in zip(exchanges.contexts, exchanges.histories(), strict=True):
        if _stands_alone(message, not history):
            yield Conversation(message, history)


def gaps(responder: Responder, asked: Sequence[Conversation], least: float) -> dict[str, Any]:
    """Largest first. What is handed over is meant to be, and is no gap."""
    unanswered, progress = Counter[str](), Progress("messages answered", len(asked))
    for message, history, _ in asked:
        reply = responder.reply(message, PLUS, history=history, min_confidence=least)
        if (reply.abstained or reply.fallback) and reply.reason != "hand-over":
            unanswered[message] += 1
        progress.advance(1)
    groups = sorted(_groups(unanswered, responder.encoder), key=lambda group: -group["messages"])
    return {"messages": len(asked), "unanswered": unanswered.total(), "groups": groups}


def _groups(counts: Counter[str], encoder: Encoder) -> Iterator[dict[str, Any]]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    vectors, labels = encoder.all(texts := [*counts]), np.ones(len(counts))
    if len(texts) > 1:
        distances = squareform((1 - encoder.likeness(vectors @ vectors.T)).clip(0), checks=False)
        labels = fcluster(linkage(distances, "average"), 1 - _ALIKE, "distance")
    for rows in (np.flatnonzero(labels == label) for label in np.unique(labels)):
        typical = rows[_by_centrality(vectors[rows])[:_EXAMPLES]]
        size = sum(counts[texts[row]] for row in rows)
        yield {"messages": size, "examples": [texts[row] for row in typical]}


def commonest_replies(skeletons: Skeletons, vectors: Vectors) -> Iterator[dict[str, Any]]:
    """With details as blanks. A question is listed under the reply that it got most often."""
    exchanges, opens = skeletons.exchanges, skeletons.pairs["opens"].to_numpy()
    got = defaultdict[str, Counter[int]](Counter)
    rows_of = defaultdict[int, list[int]](list)
    for row, message in enumerate(exchanges.contexts):
        if _stands_alone(message, opens[row]):
            got[message][skeleton := int(skeletons.of_rows[row])] += 1
            rows_of[skeleton].append(row)
    taken = set[str]()

    def questions(skeleton: int) -> Iterator[str]:
        rows = np.array(rows_of[skeleton][:_READ])
        for row in rows[_by_centrality(vectors.take(vectors.of_contexts[rows]))].tolist():
            text, (usual, _) = (
                skeletons.context(row),
                got[exchanges.contexts[row]].most_common(1)[0],
            )
            is_new = usual == skeleton and as_asked(text) not in taken and skeletons.allows(row)
            if is_new and len(words_of(BLANK.sub(" ", text))) >= _FEWEST_WORDS:
                taken.add(as_asked(text))
                yield text

    for skeleton in sorted(rows_of, key=lambda skeleton: -len(rows_of[skeleton])):
        if (times := len(rows_of[skeleton])) < 2:
            return
        answer = skeletons.get(skeleton).filled()
        if not skeletons.withheld.match(answer) and (
            asked := [*islice(questions(skeleton), _EXAMPLES)]
        ):
            yield {"answer": answer, "times": times, "questions": asked}


def _by_centrality(vectors: np.ndarray) -> np.ndarray:
    return np.argsort(-vectors @ vectors.mean(0), kind="stable")
