"""Versions scored side by side, on validation pairs that none of them has seen."""

import json
from contextlib import ExitStack, suppress
from typing import Any

import mlflow
import pyarrow.compute as pc

from assets.build import Graph
from assets.build.judge import judge_of
from assets.registry import versions
from assets.registry.versions import CHAMPION, Version
from ml.data.corpus import Corpus
from ml.evaluation.comparison import paired_test
from ml.evaluation.metrics import COMPARED
from ml.evaluation.replies import answer_pairs, held_out_pairs
from ml.evaluation.statistics import Ratio, estimate
from ml.model_folder import seen_pair_ids
from ml.responder import Responder
from ml.runtime import UserError

_MOST_PAIRS = 1000


def score_beside_champion(graph: Graph, version: Version) -> dict[int, dict[str, Any]]:
    """Each one's standing by number, which is saved with it too.

    Choosing between versions is tuning, so the test split stays out of it.
    """
    champion = versions.look_up(CHAMPION) or version
    rivals = {each.number: each for each in (champion, version)}
    corpus, settings = graph.store.require("corpus"), graph.settings
    pairs = held_out_pairs(Corpus(corpus.folder), "validation")
    with ExitStack() as stack:
        folders = {
            n: stack.enter_context(versions.downloaded(each.uri, graph.home))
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
        if (other := champion.number) != number:
            tests = {key: paired_test(key, found[number, key], found[other, key]) for key in keys}
            standings[number] |= {"against": other, "tests": tests}
        versions.set_tag(each, "standing", json.dumps(standings[number]))
        with suppress(mlflow.MlflowException):  # its run has been deleted
            mlflow.log_metrics(scores, run_id=each.run)  # which is what MLflow's Compare shows
    return standings
