"""Which pairs are held out. It goes by ids alone, which fit in the driver's memory."""

from binascii import unhexlify

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.data.corpus import SPLITS
from spark_jobs.settings import COMMONPLACE, CorpusSettings

_MAX_GROWN_SHARE = 0.1


def held_out_shares(settings: CorpusSettings, pairs: int) -> tuple[float, float]:
    """For validation and for testing. Neither grows when pairs are added."""
    least = min(settings.min_held_out / max(pairs, 1), _MAX_GROWN_SHARE)
    return max(settings.validation, least), max(settings.test, least)


def _numbers(pair_ids: pa.ChunkedArray) -> np.ndarray:
    digits = (each.cast(pa.binary(16)) for each in pair_ids.chunks if len(each))
    joined = (each.buffers()[1][16 * each.offset :][: 16 * len(each)] for each in digits)
    return np.frombuffer(b"".join(map(unhexlify, joined)), ">u8").astype(np.uint64)


def held_out(copies: pa.Table, earlier: pa.Table | None, settings: CorpusSettings) -> pa.Table:
    """The `pair_id`, `stretch` and `rank`, which is the place in SPLITS, of each that is.

    `copies` are the cleaned pairs' `pair_id`, `stretch` and `place`, duplicates included.

    A stretch of dialogue keeps the split that its pairs have in the `earlier` corpus. A new one's
    is drawn from its first pair, which later turns do not change. A commonplace pair, such as a
    greeting, decides neither, or it would take all of its dialogues one way.

    A pair that falls in several splits, or was in another before, takes the one nearest training.
    """
    ids, firsts, pair = np.unique(_numbers(copies["pair_id"]), True, True)
    labels, stretch = np.unique(copies["stretch"].to_numpy(), return_inverse=True)
    sayings = np.sort(pair * len(labels) + stretch)
    sayers = np.bincount(sayings[np.diff(sayings, prepend=-1) > 0] // len(labels))
    common, was = sayers[pair] > COMMONPLACE, np.full(len(ids), -1, np.int8)
    if earlier:
        _, here, there = np.intersect1d(ids, _numbers(earlier["pair_id"]), True, True)
        was[here] = pc.index_in(earlier["split"], pa.array(SPLITS)).to_numpy()[there]

    # The least of these is the first pair that is no commonplace, with half of its id to draw by.
    order = common.astype(np.int64) << 62 | copies["place"].to_numpy() << 32
    first, known = np.full(len(labels), 2**63 - 1), np.full(len(labels), -1, np.int8)
    np.minimum.at(first, stretch, order | ids.astype(np.uint32)[pair])
    np.maximum.at(known, stretch[~common], was[pair[~common]])
    validation, test = held_out_shares(settings, len(copies))
    draws = first % 2**32 / 2**32
    drawn = np.select([known >= 0, draws < test, draws < test + validation], [known, 2, 1])

    ranks = np.where(was < 0, 2, was).astype(drawn.dtype)
    np.minimum.at(ranks, pair, drawn[stretch])
    chosen = copies.select(["pair_id", "stretch"]).take(firsts[ranks > 0])
    return chosen.append_column("rank", pa.array(ranks[ranks > 0], pa.int32()))
