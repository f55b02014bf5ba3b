"""Cleaned pairs into one deduplicated corpus, split for training, validation and testing."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ml.data.corpus import PAIR_COLUMNS, SPLITS, Corpus
from ml.runtime import TooLittle
from spark_jobs.held_out import held_out
from spark_jobs.session import read_parquet, write_parquet

_SMALL, _GATHERED = 250_000, 100_000  # bytes of a part that is gathered; pairs in the new ones


def split_pairs(cleaned: DataFrame, ranks: DataFrame) -> DataFrame:
    """Each pair once, in the corpus's order. `ranks` are of the held-out ones."""
    texts = F.max(F.struct(*PAIR_COLUMNS[1:])).alias("text")
    pairs = cleaned.where(F.col("dropped").isNull()).groupBy("pair_id").agg(texts)
    ordered = pairs.join(ranks, "pair_id", "left").fillna({"rank": 0}).orderBy("rank", "pair_id")
    split = F.array(*map(F.lit, SPLITS))[F.col("rank")].alias("split")
    return ordered.select("pair_id", split, "text.*", "stretch")


def _few(parts: Sequence[Path], scratch: Path) -> list[Path]:
    """Spark is far slower than Arrow to open a file, so the small ones are gathered."""
    if len(small := [part for part in parts if part.stat().st_size < _SMALL]) < 2:
        return [*parts]
    limits = "min_rows_per_group", "max_rows_per_group", "max_rows_per_file"
    options = {"format": "parquet", **dict.fromkeys(limits, _GATHERED)}
    ds.write_dataset(ds.dataset([*map(str, small)]), scratch, **options)
    return [*sorted({*parts} - {*small}), *sorted(scratch.iterdir())]


def build_corpus(
    spark: SparkSession,
    parts: Sequence[Path],
    exchanges: Path,
    folder: Path,
    earlier: Corpus | None = None,
) -> Corpus:
    """From the files of cleaned pairs, with the splits of their exchanges."""
    folder.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:  # inside, so that it goes with a killed build
        cleaned, kept = _few(parts, Path(scratch)), ds.field("dropped").is_null()
        if any_kept := bool(ds.dataset([*map(str, cleaned)]).head(1, ["dropped"], kept)):
            drawn = pq.read_table(exchanges, columns=["pair_id", "split", "stretch"])
            before = earlier and earlier.read(["pair_id", "split"])
            pq.write_table(held_out(drawn, before), ranks := Path(scratch, "ranks"))
            del drawn, before  # Java needs the memory now
            tables = read_parquet(spark, cleaned), read_parquet(spark, [ranks])
            write_parquet(split_pairs(*tables), folder)
    corpus = Corpus(folder)
    sizes = corpus.sizes if any_kept else dict.fromkeys(SPLITS, 0)
    if not all(sizes.values()):
        listed = ", ".join(f"{size:,} {split}" for split, size in sizes.items())
        raise TooLittle(
            f"The corpus is too small to split: cleaning leaves {listed} pairs within "
            "corpus.max_words, and a dialogue stays in one split. Add more conversations, raise "
            "that limit, or raise corpus.validation and corpus.test above 0.1."
        )
    return corpus
