"""Cleaned pairs into one deduplicated corpus, split for training, validation and testing."""

from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ml.corpus import PAIR_COLUMNS, SPLITS, Corpus
from ml.errors import UserError
from spark_jobs.session import read_parquet, write_parquet
from spark_jobs.settings import CorpusSettings

_MAX_GROWN_SHARE = 0.1


def held_out_shares(settings: CorpusSettings, pairs: int) -> tuple[float, float]:
    """For validation and for testing. Neither grows when pairs are added."""
    least = min(settings.min_held_out / max(pairs, 1), _MAX_GROWN_SHARE)
    return max(settings.validation, least), max(settings.test, least)


def split_pairs(cleaned: DataFrame, validation: float, test: float) -> DataFrame:
    """Each pair once, in the corpus's order.

    Of a pair's copies the highest draw stays, and high draws are training. So a pair that occurs
    on both sides is in training alone, and new data never makes a training pair a held-out one.
    """
    copy = F.struct("draw", *PAIR_COLUMNS[1:])
    pairs = (
        cleaned.where(F.col("dropped").isNull()).groupBy("pair_id").agg(F.max(copy).alias("kept"))
    )
    draw = F.col("kept.draw")
    rank = F.when(draw < test, 2).when(draw < test + validation, 1).otherwise(0)
    split = F.array(*map(F.lit, SPLITS))[F.col("rank")].alias("split")
    ordered = pairs.select("pair_id", "kept.*", rank.alias("rank")).orderBy("rank", "pair_id")
    return ordered.select("pair_id", split, *PAIR_COLUMNS[1:])


def build_corpus(
    spark: SparkSession, cleaned: list[Path], kept: int, settings: CorpusSettings, folder: Path
) -> Corpus:
    """`kept` is how many pairs the `cleaned` folders hold, duplicates included."""
    pairs = split_pairs(read_parquet(spark, cleaned), *held_out_shares(settings, kept))
    write_parquet(pairs, folder)
    corpus = Corpus(folder)
    if not all(corpus.sizes.values()):
        sizes = ", ".join(f"{size:,} {split}" for split, size in corpus.sizes.items())
        raise UserError(
            f"The corpus is too small to split: cleaning leaves {sizes} pairs, and a dialogue "
            "stays in one split. Add more conversations, or raise corpus.validation and "
            "corpus.test."
        )
    return corpus
