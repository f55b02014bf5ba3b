"""Cleaned pairs into one deduplicated corpus, split for training, validation and testing."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.dataset as ds
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from ml.data.corpus import PAIR_COLUMNS, SPLITS, Corpus
from ml.runtime.errors import UserError
from spark_jobs.session import read_parquet, write_parquet
from spark_jobs.settings import COMMONPLACE, CorpusSettings

_MAX_GROWN_SHARE = 0.1
_SMALL, _GATHERED = 250_000, 100_000  # bytes of a part that is gathered; pairs in the new ones


def held_out_shares(settings: CorpusSettings, pairs: int) -> tuple[float, float]:
    """For validation and for testing. Neither grows when pairs are added."""
    least = min(settings.min_held_out / max(pairs, 1), _MAX_GROWN_SHARE)
    return max(settings.validation, least), max(settings.test, least)


def split_pairs(
    cleaned: DataFrame, earlier: DataFrame | None, validation: float, test: float
) -> DataFrame:
    """Each pair once, in the corpus's order. A split goes by its `rank`, its place in SPLITS.

    A stretch of dialogue keeps the split that its pairs have in the `earlier` corpus. A new one's
    is drawn from its first pair, which later turns do not change. A commonplace pair, such as a
    greeting, decides neither, or it would take all of its dialogues one way.

    A pair that falls in several splits, or was in another before, takes the one nearest training.
    """
    splits, kept = F.array(*map(F.lit, SPLITS)), cleaned.where(F.col("dropped").isNull())
    copies = kept.select("pair_id", "stretch", "place")
    if earlier:
        was = F.array_position(splits, F.col("split")) - 1
        copies = copies.join(earlier.select("pair_id", was.alias("was")), "pair_id", "left")
    else:
        copies = copies.withColumn("was", F.lit(None).cast("long"))
    pair, stretch = Window.partitionBy("pair_id"), Window.partitionBy("stretch")
    copies = copies.withColumn("sayers", F.dense_rank().over(pair.orderBy("stretch")))
    copies = copies.withColumn("common", F.max("sayers").over(pair) > COMMONPLACE)
    first = F.min(F.struct("common", "place", "pair_id")).over(stretch)["pair_id"]
    draw = F.shiftrightunsigned(F.xxhash64(first), 11) / 2**53
    drawn = F.when(draw < test, 2).when(draw < test + validation, 1).otherwise(0)
    rank = F.coalesce(F.max(F.when(~F.col("common"), F.col("was"))).over(stretch), drawn)
    ranked = copies.select("pair_id", "stretch", F.least(rank, "was").alias("rank"))
    # As one table, so that a single shuffle both drops the duplicates and brings each its rank.
    texts = kept.select("pair_id", F.struct(*PAIR_COLUMNS[1:]).alias("text"))
    both = ranked.select("pair_id", F.struct("rank", "stretch").alias("side"))
    both = both.unionByName(texts, allowMissingColumns=True)
    pairs = both.groupBy("pair_id").agg(F.min("side").alias("side"), F.max("text").alias("text"))
    split = splits[F.col("side.rank").cast("int")].alias("split")
    return pairs.orderBy("side.rank", "pair_id").select("pair_id", split, "text.*", "side.stretch")


def _few(parts: Sequence[Path], scratch: Path) -> list[Path]:
    """Spark takes ten times as long as Arrow to open a file, so the small ones are gathered."""
    if not (small := {part for part in parts if part.stat().st_size < _SMALL}):
        return [*parts]
    sizes = dict.fromkeys(
        ("min_rows_per_group", "max_rows_per_group", "max_rows_per_file"), _GATHERED
    )
    ds.write_dataset(ds.dataset([*map(str, small)]), scratch, format="parquet", **sizes)
    return [*{*parts} - small, scratch]


def build_corpus(
    spark: SparkSession,
    parts: Sequence[Path],
    kept: int,
    settings: CorpusSettings,
    folder: Path,
    earlier: Path | None = None,
) -> Corpus:
    """`kept` is how many pairs the cleaned `parts` hold, duplicates included."""
    folder.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:  # inside, so that it goes with a killed build
        if kept:
            cleaned = read_parquet(spark, _few(parts, Path(scratch)))
            before = read_parquet(spark, [earlier]) if earlier else None
            write_parquet(split_pairs(cleaned, before, *held_out_shares(settings, kept)), folder)
    corpus = Corpus(folder)
    sizes = corpus.sizes if kept else dict.fromkeys(SPLITS, 0)
    if not all(sizes.values()):
        listed = ", ".join(f"{size:,} {split}" for split, size in sizes.items())
        raise UserError(
            f"The corpus is too small to split: cleaning leaves {listed} pairs, and a dialogue "
            "stays in one split. Add more conversations, or raise corpus.validation and "
            "corpus.test."
        )
    return corpus
