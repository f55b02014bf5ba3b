"""Versions scored side by side, on validation pairs that none of them has seen."""

from contextlib import ExitStack
from typing import Any

import pyarrow.compute as pc

from assets import registry
from assets.graph import Graph
from assets.judging import judge_of
from assets.registry import Version
from ml.corpus import Corpus
from ml.errors import UserError
from ml.evaluation.comparison import COMPARED, paired_test
from ml.evaluation.replies import answer_pairs, held_out_pairs
from ml.evaluation.statistics import Ratio, estimate
from ml.model_folder import seen_pair_ids
from ml.responder import Responder

_MOST_PAIRS = 1000


def score_beside_champion(graph: Graph, version: Version) -> dict[int, dict[str, Any]]:
    """Each one's standing by number, which is saved with it too.

    Choosing between versions is tuning, so the test split stays out of it.
    """
    champions = [each for each in registry.versions() if registry.CHAMPION in each.aliases]
    rivals = {each.number: each for each in (*champions, version)}
    corpus, settings = graph.store.require("corpus"), graph.settings
    pairs = held_out_pairs(Corpus(corpus.folder), "validation")
    with ExitStack() as stack:
        folders = {
            n: stack.enter_context(registry.downloaded(each.uri, graph.home))
            for n, each in rivals.items()
        }
        for folder in folders.values():
            pairs = pairs.filter(~pc.field("pair_id").isin(seen_pair_ids(folder)))
        if not (pairs := pairs[: min(_MOST_PAIRS, settings.evaluation.contexts)]):
            raise UserError("These versions have seen every validation pair. Add more data.")
        judge, ratios = judge_of(graph, pairs)[0], dict[tuple[int, str], Ratio]()
        for number, folder in folders.items():
            responder = Responder.load(folder, settings.training.device)
            replies = answer_pairs(responder, responder.default_system, pairs)["reply"].to_pylist()
            ratios |= {(number, key): ratio for key, ratio in judge.measure(replies).items()}
    found = estimate(ratios, judge.dialogues)
    keys = [key for key in COMPARED if (version.number, key) in found]
    standings: dict[int, dict[str, Any]] = {}
    for number, each in rivals.items():
        scores = {key: found[number, key].value for key in keys}
        standings[number] = {"scores": scores, "pairs": len(pairs), "scored_on": corpus.version}
        for other in {champion.number for champion in champions} - {number}:
            tests = {key: paired_test(found[number, key], found[other, key]) for key in keys}
            standings[number] |= {"against": other, "tests": tests}
        registry.save_standing(each, standings[number])
    return standings
