"""Quadruples for every training and validation pair."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
from pyspark import SparkFiles
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ml.corpus import Corpus
from ml.retrieval.engines import open_search
from ml.retrieval.index import Index
from ml.retrieval.mining import QUADRUPLES, mine
from ml.settings import MiningSettings, RetrievalSettings
from spark_jobs.session import read_parquet, ship


def mine_quadruples(
    targets: DataFrame, shipped: str, mining: MiningSettings, retrieval: RetrievalSettings
) -> DataFrame:
    """Quadruples of `targets` (`row`, `response_tokens`), from the index named `shipped`."""

    def mine_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        folder = Path(SparkFiles.get(shipped))
        index, search = Index.load(folder), open_search(folder, "response", retrieval)
        for batch in batches:
            yield mine(batch["row"].to_numpy(), batch["response_tokens"], index, search, mining)

    # Equal responses meet in one batch, where they are searched once.
    tasks = 2 * targets.sparkSession.sparkContext.defaultParallelism
    grouped = targets.repartition(tasks, "response_tokens").sortWithinPartitions("response_tokens")
    return grouped.mapInArrow(mine_all, from_arrow_schema(QUADRUPLES))


def with_rows(spark: SparkSession, corpus: Corpus) -> DataFrame:
    """The corpus with each pair's row: its place in its part, after the rows of earlier parts."""
    starts, start = [], 0
    for part in ds.dataset(corpus.path).get_fragments():
        starts += [F.lit(Path(part.path).name), F.lit(start)]
        start += part.count_rows()
    row = F.create_map(*starts)[F.col("_metadata.file_name")] + F.col("_metadata.row_index")
    return read_parquet(spark, [corpus.path]).withColumn("row", row.cast("int"))


def build_quadruples(
    spark: SparkSession,
    corpus: Corpus,
    index: Path,
    mining: MiningSettings,
    retrieval: RetrievalSettings,
    folder: Path,
) -> None:
    targets = with_rows(spark, corpus).where(F.col("split") != "test")
    shipped = ship(spark, index)
    quadruples = mine_quadruples(
        targets.select("row", "response_tokens"), shipped, mining, retrieval
    )
    quadruples.write.parquet(str(folder), mode="append")
