"""The test conversations, answered again turn by turn."""

import pyarrow as pa
import pyarrow.parquet as pq

from assets.build import Build
from assets.defs.factory import stored_asset
from assets.home.scratch import scratch
from assets.sheets import REPLAY_FILE
from ml.data.exchanges import Exchanges
from ml.evaluation.replay import turns
from ml.evaluation.replay.folds import replay_in_turn
from ml.evaluation.replay.lm import replay_by_lm
from ml.evaluation.replay.measures import MEASURES
from ml.evaluation.replay.summary import summarize
from ml.manifest import Manifest
from ml.parts import Facts
from ml.responder import Responder
from ml.runtime import TooLittle


@stored_asset("evaluation", tracked=True)
def replay(build: Build) -> Facts:
    """Each agent turn of the test conversations, answered by edit-plus and by semantic search."""
    settings, held_out = build.settings, Exchanges.read(build.input("exchanges"), "test")
    if held_out:
        responder = Responder(build.parts, Manifest(settings.decoding), settings.training.device)
        table = turns.replay(responder, Exchanges(held_out.table[: settings.evaluation.contexts]))
    else:
        with scratch(build.graph.home) as place:
            every = Exchanges.read(build.input("exchanges"), "train")
            table = replay_in_turn(every, build.parts, settings, place)
    return _stored(table, build)


@stored_asset("evaluation", tracked=True)
def lm_replay(build: Build) -> Facts:
    """The first of those turns, by edit-lm and by its language model in two plain prompts."""
    settings, held_out = build.settings, Exchanges.read(build.input("exchanges"), "test")
    if not held_out:
        raise TooLittle("There are too few conversations to hold any out for testing.")
    device, asked = settings.training.device, held_out.table[: settings.evaluation.contexts]
    responder = Responder(build.parts, Manifest(settings.decoding), device, lm=settings.lm)
    return _stored(replay_by_lm(responder, Exchanges(asked), settings.lm.turns), build)


def _stored(table: pa.Table, build: Build) -> Facts:
    pq.write_table(table, build.folder / REPLAY_FILE, compression="zstd")
    found = summarize(table)
    numbers = {name: {key: row[key] for key in MEASURES} for name, row in found["systems"].items()}
    return {"contexts": found["turns"], "systems": numbers}
