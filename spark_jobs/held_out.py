"""What is held out. It goes by ids alone, which fit in the driver's memory."""

from binascii import unhexlify

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.data.corpus import SPLITS
from spark_jobs.settings import COMMONPLACE, CorpusSettings

_MAX_GROWN_SHARE = 0.1
_FEW_STRETCHES, _FEW_PAIRS = 50, 1000


def held_out_shares(settings: CorpusSettings, pairs: int) -> tuple[float, float]:
    """For validation and for testing. Neither grows when pairs are added."""
    least = min(settings.min_held_out / max(pairs, 1), _MAX_GROWN_SHARE)
    return max(settings.validation, least), max(settings.test, least)


def _numbers(pair_ids: pa.ChunkedArray) -> np.ndarray:
    digits = (each.cast(pa.binary(16)) for each in pair_ids.chunks if len(each))
    joined = (each.buffers()[1][16 * each.offset :][: 16 * len(each)] for each in digits)
    return np.frombuffer(b"".join(map(unhexlify, joined)), ">u8").astype(np.uint64)


def _ranks(table: pa.Table) -> np.ndarray:
    return pc.index_in(table["split"], pa.array(SPLITS)).to_numpy().astype(np.int8)


def _least_ranks(wanted: np.ndarray, keys: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Of each of the `wanted` among the `keys`, or -1."""
    order = np.lexsort((ranks, keys))
    found = order[keys[order].searchsorted(wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, ranks[found], -1)


def drawn_ranks(rows: pa.Table, earlier: pa.Table | None, settings: CorpusSettings) -> np.ndarray:
    """Each row's rank, which is its split's place in SPLITS. A stretch's rows have the same.

    `rows` are the exchanges' `pair_id`, `stretch` and `place`. `earlier` has the `pair_id` and
    `split` of an earlier build, and its `stretch` if that was of exchanges.

    A stretch keeps its own earlier split, or else that of its pairs. A new one's is drawn from its
    first pair, which later turns do not change. A commonplace pair, such as a greeting, decides
    neither, or it would take all of its dialogues one way.
    """
    ids, pair = np.unique(_numbers(rows["pair_id"]), return_inverse=True)
    labels, stretch = np.unique(rows["stretch"].to_numpy(), return_inverse=True)
    sayings = np.sort(pair * len(labels) + stretch)
    sayers = np.bincount(sayings[np.diff(sayings, prepend=-1) > 0] // len(labels))
    common, known = sayers[pair] > COMMONPLACE, np.full(len(labels), -1, np.int8)
    if earlier:
        was = _least_ranks(ids, _numbers(earlier["pair_id"]), _ranks(earlier))
        np.maximum.at(known, stretch[~common], was[pair[~common]])
    if earlier and "stretch" in earlier.column_names:
        own = _least_ranks(labels, earlier["stretch"].to_numpy(), _ranks(earlier))
        known = np.where(own >= 0, own, known)

    # The least of these is the first pair that is no commonplace, with half of its id to draw by.
    order = common.astype(np.int64) << 62 | rows["place"].to_numpy() << 32
    first = np.full(len(labels), 2**63 - 1)
    np.minimum.at(first, stretch, order | ids.astype(np.uint32)[pair])
    few = len(labels) < _FEW_STRETCHES and len(rows) < _FEW_PAIRS
    insists = max(settings.validation, settings.test) > _MAX_GROWN_SHARE
    validation, test = (0, 0) if few and not insists else held_out_shares(settings, len(rows))
    draws = first % 2**32 / 2**32
    drawn = np.select([known >= 0, draws < test, draws < test + validation], [known, 2, 1])
    return (np.zeros_like(drawn) if drawn.all() else drawn)[stretch]  # something must be trained on


def held_out(exchanges: pa.Table, earlier: pa.Table | None) -> pa.Table:
    """The `pair_id`, `stretch` and `rank` of each pair that the corpus holds out.

    One that is in several splits of the `exchanges`, or had another in the `earlier` corpus, takes
    the one nearest training.
    """
    ids, firsts = np.unique(_numbers(exchanges["pair_id"]), return_index=True)
    ranks = _ranks(exchanges)[firsts]  # the least, since training's rows come first
    if earlier:
        was = _least_ranks(ids, _numbers(earlier["pair_id"]), _ranks(earlier))
        ranks = np.where(was < 0, ranks, np.minimum(ranks, was))
    chosen = exchanges.select(["pair_id", "stretch"]).take(firsts[ranks > 0])
    return chosen.append_column("rank", pa.array(ranks[ranks > 0], pa.int32()))
