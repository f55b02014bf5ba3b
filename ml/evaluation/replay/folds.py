"""A replay for a home that holds nothing out: each fifth is answered by a model of the rest."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.data.exchanges import Exchanges
from ml.evaluation.replay.turns import replay
from ml.manifest import Manifest
from ml.model_folder import stored_withheld
from ml.parts import PartBuild
from ml.responder import Responder
from ml.runtime import TooLittle
from ml.settings import MethodSettings

_FOLDS, _MOST = 5, 2000  # the second is of exchanges
_REBUILT = ("skeletons", "vector_index", "selector")


def replay_in_turn(
    exchanges: Exchanges, parts: Mapping[str, Path], settings: MethodSettings, scratch: Path
) -> pa.Table:
    labels, stretches = np.unique(exchanges.table["stretch"].to_numpy(), return_inverse=True)
    if len(labels) < 2 or len(exchanges) > _MOST:
        raise TooLittle("There are too few conversations to hold any out for testing.")
    manifest, tables = Manifest(settings.decoding), []
    withheld = stored_withheld(parts, manifest)
    for fold in range(min(_FOLDS, len(labels))):
        own = {name: scratch / f"{name}-{fold}" for name in ("exchanges", *_REBUILT)}
        is_asked = pa.array(stretches % _FOLDS == fold)
        pq.write_table(exchanges.table.filter(pc.invert(is_asked)), own["exchanges"])
        for name in _REBUILT:
            PartBuild(name, own[name], {**parts, **own}, settings, withheld, parts).run()
        responder = Responder({**parts} | {name: own[name] for name in _REBUILT}, manifest, "cpu")
        table = replay(responder, Exchanges(exchanges.table.filter(is_asked)))
        for name in "turn", "conversation":  # so that no two folds share a number
            numbers = pc.add(table[name], fold * len(exchanges))
            table = table.set_column(table.column_names.index(name), name, numbers)
        tables.append(table)
    return pa.concat_tables(tables)
