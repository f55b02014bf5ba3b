"""Files into exchanges with no Spark, for as many as fit in memory."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from ml.data.corpus import SIDES
from ml.data.exchanges import EXCHANGES, Exchanges
from spark_jobs.cleaning.rules import Rules, screen
from spark_jobs.readers import PairFile
from spark_jobs.readers.formats import FORMATS
from spark_jobs.readers.shapes import Dialogue, Message, Row


def exchanges_of(files: Iterable[PairFile], rules: Rules) -> Exchanges:
    """Cleaned as a home's are, in the files' order. All are held out, and duplicates stay."""
    talks = defaultdict[tuple[object, ...], list[dict[str, Any]]](list)
    for file in files:
        for batch in file.batches():
            for raw, pair in zip(batch.to_pylist(), screen(batch, rules).to_pylist(), strict=True):
                if pair["whole_id"] is not None:
                    talk = raw["place"] if raw["dialogue"] is None else raw["dialogue"]
                    sides = {side: pair[f"whole_{side}"] or pair[side] for side in SIDES}
                    talks[file, talk, raw["branch"]].append(raw | pair | sides)
    rows = [
        row | {"split": "test", "stretch": number, "opens": not place}
        for number, talk in enumerate(talks.values())
        for place, row in enumerate(sorted(talk, key=lambda row: row["turn"]))
    ]
    return Exchanges(pa.Table.from_pylist(rows, EXCHANGES))


def names_speakers(file: PairFile) -> bool:
    """By its first item that is whole."""
    for item in FORMATS[file.format].read(file.source):
        if isinstance(item, Row) and item.context is not None:
            break
        turns = [item.turn] if isinstance(item, Message) else []
        if turns := [*item.turns] if isinstance(item, Dialogue) else turns:
            return any(turn.speaker or turn.role for turn in turns)
    return False
