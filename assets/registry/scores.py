"""Versions scored side by side, on validation data that none of them has seen."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from assets.build import Graph, Key
from assets.build.judge import judge_of
from assets.registry import versions
from assets.registry.versions import CHAMPION, Version
from ml.data.corpus import Corpus
from ml.data.exchanges import Exchanges
from ml.evaluation.comparison import paired_test
from ml.evaluation.metrics import COMPARED
from ml.evaluation.relevance import shares_encoder
from ml.evaluation.replay.measures import HITS, MEASURES
from ml.evaluation.replay.turns import answer_by, answer_turns
from ml.evaluation.replay.unseen import unseen_conversations
from ml.evaluation.replies import answer_pairs, held_out_pairs
from ml.evaluation.statistics import Estimate, Ratio, estimate
from ml.manifest import Manifest
from ml.model_folder import seen_pair_ids
from ml.responder import Responder
from ml.runtime import TooLittle, UserError
from ml.systems import LM

_MOST = 1000  # pairs, and turns
_Estimates = dict[tuple[int, str], Estimate]  # by version and measure


def score_beside_champion(graph: Graph, version: Version) -> dict[int, dict[str, Any]]:
    """Each one's standing by number, which is saved with it too.

    Choosing between versions is tuning, so the test split stays out of it.
    """
    champion = versions.look_up(CHAMPION) or version
    rivals = {each.number: each for each in (champion, version)}
    with ExitStack() as stack:
        folders = {
            n: stack.enter_context(versions.downloaded(each.uri, graph.home))
            for n, each in rivals.items()
        }
        found, standings = _score(graph, folders)
    keys = [key for key in (*HITS, *COMPARED) if (version.number, key) in found]
    for number, each in rivals.items():
        standings[number]["scores"] = scores = {key: found[number, key].value for key in keys}
        if (other := champion.number) != number:
            tests = {key: paired_test(key, found[number, key], found[other, key]) for key in keys}
            standings[number] |= {"against": other, "tests": tests}
        versions.set_tag(each, "standing", json.dumps(standings[number]))
        with suppress(mlflow.MlflowException):  # its run has been deleted
            mlflow.log_metrics(scores, run_id=each.run)  # which is what MLflow's Compare shows
    return standings


def _score(
    graph: Graph, folders: Mapping[int, Path]
) -> tuple[_Estimates, dict[int, dict[str, Any]]]:
    """The estimates, and what each version's rest on."""
    exchanges, corpus = graph.store.require("exchanges"), graph.output(Key("corpus"))
    settings = graph.settings
    is_slow = any(Manifest.read(folder).system == LM for folder in folders.values())
    most = min(settings.lm.turns if is_slow else _MOST, settings.evaluation.contexts)
    seen = pa.concat_arrays([*map(seen_pair_ids, folders.values())])
    pairs = held_out_pairs(Corpus(corpus.folder), "validation") if corpus else None
    pairs = pairs and pairs.filter(~pc.field("pair_id").isin(seen))[:most]
    every = ds.dataset(exchanges.folder).to_table(["pair_id"])["pair_id"]
    if not (held_out := Exchanges.read(exchanges.folder, "validation")):
        raise TooLittle("There are too few conversations to hold any out for validation.")
    talks = unseen_conversations(held_out, seen, every)
    has_history = len(talks) > len(talks.conversations)
    talks = Exchanges(talks.table[: most if has_history or not pairs else 0])
    if not (pairs or talks):
        raise UserError("These versions have seen every validation pair. Add more data.")

    basis = {"pairs": len(pairs or ()), "scored_on": graph.data_version}
    standings = {n: basis | ({"turns": len(talks)} if talks else {}) for n in folders}
    judge, encoder = judge_of(graph, pairs) if pairs else (None, "")
    scores, hits = dict[tuple[int, str], Ratio](), dict[tuple[int, str], Ratio]()
    for number, folder in folders.items():
        responder = Responder.load(
            folder, graph.settings.training.device, lm=graph.settings.served_lm
        )
        system = responder.default_system
        if judge:
            replies = answer_pairs(responder, system, pairs)["reply"].to_pylist()
            scores |= {(number, key): ratio for key, ratio in judge.measure(replies).items()}
            if shares_encoder(system, responder.model.folders, encoder):
                standings[number]["shares_encoder"] = True
        if talks:
            turns = answer_turns({system: partial(answer_by, responder, system)}, talks).to_pylist()
            hits |= {(number, key): MEASURES[key].of(turns) for key in HITS}
    found = estimate(hits, np.cumsum(talks.table["opens"].to_numpy())) if talks else {}
    return found | (estimate(scores, judge.dialogues) if judge else {}), standings
