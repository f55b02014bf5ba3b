"""Cleaned pairs into the table of exchanges. Their ids fit in the driver's memory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from ml.data.corpus import SIDES, SPLITS
from ml.data.exchanges import EXCHANGES, FROM_FEEDBACK, MAX_WORDS
from ml.runtime import UserError
from spark_jobs.held_out import drawn_ranks
from spark_jobs.settings import CorpusSettings

_PART = 500_000  # rows: their text is in memory at once
_ODD = np.uint64(0x9E3779B97F4A7C15)
_KEPT = ds.field("whole_id").is_valid()
_COPIED = {name: ds.field(name) for name in ("pair_id", "stretch", "asker")} | {
    side: pc.coalesce(ds.field(f"whole_{side}"), ds.field(side)).cast(pa.large_string())
    for side in SIDES
}


def build_exchanges(
    files: Sequence[Path], settings: CorpusSettings, folder: Path, earlier: pa.Table | None = None
) -> dict[str, int]:
    """From each file's folder of cleaned pairs. Returns the counts. `earlier` gives the splits."""
    parts = [(at, part) for at, file in enumerate(files) for part in sorted(file.glob("*.parquet"))]
    cleaned = ds.dataset([str(part) for _, part in parts])
    columns = ["pair_id", "whole_id", "stretch", "branch", "turn", "place", "asker"]
    if not (ids := cleaned.to_table([*columns, "__fragment_index"], _KEPT)):
        raise UserError(
            f"Cleaning leaves no pair: each is empty, withheld, or over {MAX_WORDS:,} words a "
            "side. `protoedit inspect FILE` says which. Add other conversations."
        )
    file = np.array([at for at, _ in parts], np.int32)[ids["__fragment_index"].to_numpy()]
    rows, opens = _conversations(ids, file)
    ranks = drawn_ranks(ids.select(["pair_id", "stretch", "place"]).take(rows), earlier, settings)
    # Feedback is given to be learnt from, and was swayed by the replies that it would score.
    ranks[ids["asker"].fill_null(0).to_numpy()[rows] == FROM_FEEDBACK] = 0
    order = np.argsort(ranks, kind="stable")
    for number, start in enumerate(range(0, len(order), _PART)):
        some = order[start : start + _PART]
        table = cleaned.take(rows[some], columns=_COPIED, filter=_KEPT)
        table = table.append_column("split", pa.array(SPLITS).take(ranks[some]))
        table = table.append_column("opens", pa.array(opens[some])).select(EXCHANGES.names)
        pq.write_table(table.combine_chunks(), folder / f"{number:05}.parquet", compression="zstd")
    sizes = dict(zip(SPLITS, np.bincount(ranks, minlength=len(SPLITS)).tolist(), strict=True))
    counts = {"rows": len(rows), "conversations": int(opens.sum()), **sizes}
    return counts | {"duplicates": len(ids) - len(rows)}


def _conversations(ids: pa.Table, file: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, in order, and whether each opens a conversation."""
    stretch, turn, said = (ids[name].to_numpy() for name in ("stretch", "turn", "whole_id"))
    branch = ids["branch"].fill_null(-1).to_numpy()
    rows = np.lexsort((turn, branch, file, stretch))
    opens = lone = branch[rows] < 0
    for column in (stretch[rows], file[rows], branch[rows]):
        opens = opens | (np.diff(column, prepend=~column[:1]) != 0)
    kept = ~_in_another_file(said[rows], opens, file[rows])
    alone = np.flatnonzero(kept & lone)
    kept[np.delete(alone, np.unique(said[rows[alone]], return_index=True)[1])] = False
    return rows[kept], opens[kept]


def _in_another_file(said: np.ndarray, opens: np.ndarray, file: np.ndarray) -> np.ndarray:
    """Of each row, whether its conversation goes on in another file, or is in an earlier one."""
    talk, starts, closes = opens.cumsum() - 1, np.flatnonzero(opens), np.roll(opens, -1)
    terms = said * _ODD ** (np.arange(len(said)) - starts[talk]).astype(np.uint64)
    sums = terms.cumsum()
    so_far = sums - (sums - terms)[starts][talk]  # a hash of the conversation up to each row
    order = np.lexsort((file, closes, so_far))
    best = order[so_far[order].searchsorted(so_far[closes])]
    return (file[best] != file[closes])[talk]
