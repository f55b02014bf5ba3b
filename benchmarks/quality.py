"""What each part of edit-plus adds, and whether its confidences are true.

usage: python -m benchmarks.quality HOME [SPLIT [CONTEXTS [PART…]]]
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from ml.plus.parts import are_good
from ml.plus.plan import Plan

from assets.build import Graph
from assets.build.judge import judge_of
from assets.home import Home
from ml.data.corpus import Corpus
from ml.evaluation.replies import held_out_pairs
from ml.evaluation.statistics import estimate
from ml.plus.answerer import MAX_HISTORY
from ml.responder import Reply, Responder
from ml.text.tokens import tokenize

WITHOUT = {
    "vectors": Plan(near=0),
    "bm25": Plan(matching=0),
    "consensus": Plan(agreement=0),
    "echo": Plan(echo=0),
    "likeness": Plan(likeness=0),
    "leftovers": Plan(leftovers=0),
    "penalties": Plan(blandness=0, repeats=0, rambling=0),
    "editing": Plan(edited=0),
    "joiner": Plan(checked=False),
    "renaming": Plan(renaming=0),
}
HISTORY, WHOLE = "history", "edit-plus"
SHOWN = ("relevance", "distinct_2", "length", "repetition")
BINS = 5


def histories(graph: Graph, pairs: pa.Table) -> list[list[str]]:
    """The turns before each pair's context, as far back as they were kept."""
    files = [ds.dataset(graph.store.require(key).folder) for key in graph.keys("cleaned_pairs")]
    cleaned = ds.dataset(files).to_table(["pair_id", "stretch", "context", "response"])
    own = cleaned.filter(pc.field("pair_id").isin(pairs["pair_id"]))
    stretches = dict(zip(own["pair_id"].to_pylist(), own["stretch"].to_pylist(), strict=True))
    rows = cleaned.filter(pc.field("stretch").isin(own["stretch"])).to_pylist()
    before: dict[tuple[int, str], str | None] = {}
    for row in rows:  # a turn that a dialogue has twice could lead forwards, so it leads nowhere
        key = row["stretch"], row["response"]
        before[key] = None if key in before else row["context"]
    found = []
    for pair in pairs.to_pylist():
        turns = [pair["context"]]
        while len(turns) <= MAX_HISTORY and (
            turn := before.get((stretches[pair["pair_id"]], turns[0]))
        ):
            if turn == pair["response"]:
                break
            turns.insert(0, turn)
        found.append(turns[:-1])
    return found


def show_confidence(
    responder: Responder, replies: list[Reply], truths: list[str], relevance: np.ndarray
) -> None:
    said = [reply.reply for reply in replies]
    tokens = ([" ".join(tokenize(text)) for text in texts] for texts in (said, truths))
    good, claimed = (
        are_good(responder.answerers[WHOLE].plus, *tokens),
        np.array([r.confidence for r in replies]),
    )
    print("\nconfidence  good  relevance")
    for part in np.array_split(claimed.argsort(), BINS):
        print(
            f"{claimed[part].mean():10.2f}  {good[part].mean():.2f}  {relevance[part].mean():.3f}"
        )


def main(home: str, split: str = "validation", most: str = "3000", *parts: str) -> None:
    graph = Graph(Home.open(Path(home)))
    pairs = held_out_pairs(Corpus(graph.store.require("corpus").folder), split)[: int(most)]
    responder = Responder.load(graph.store.require("responder").folder)
    judge, replies, ratios = judge_of(graph, pairs)[0], {}, {}
    for name in (WHOLE, *(parts or (*WITHOUT, HISTORY))):
        responder.answerers[WHOLE].plus.plan = WITHOUT.get(name, Plan())
        earlier = histories(graph, pairs) if name == HISTORY else None
        replies[name] = [best for (best,) in responder.answer(judge.contexts, histories=earlier)]
        measured = judge.measure([reply.reply for reply in replies[name]])
        ratios |= {(name, key): measured[key] for key in SHOWN}
    found = estimate(ratios, judge.dialogues)
    print(f"{len(pairs):,} {split} contexts: {', '.join(SHOWN)}, edited, change in relevance")
    for name, own in replies.items():
        label = f"without {name}" if name in WITHOUT else name
        change = found[name, "relevance"] - found[WHOLE, "relevance"]
        edited = np.mean([bool(reply.inserted or reply.deleted) for reply in own])
        values = "  ".join(f"{found[name, key].value:.4f}" for key in SHOWN)
        print(f"{label:18} {values}  {edited:.2f}  {change.value:+.4f}, p = {change.p:.4f}")
    assert judge.relevance
    said = [reply.reply for reply in replies[WHOLE]]
    relevance = judge.relevance(said, judge.references, judge.contexts)
    show_confidence(responder, replies[WHOLE], [*judge.references], relevance)


if __name__ == "__main__":
    main(*sys.argv[1:])
