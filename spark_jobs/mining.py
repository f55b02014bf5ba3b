"""Quadruples for every training and validation pair."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
from pyspark import SparkFiles
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ml.data.corpus import Corpus, Side
from ml.retrieval.engines import open_search
from ml.retrieval.index import Index
from ml.retrieval.mining import QUADRUPLES, mine, mine_by_context
from ml.settings import MiningSettings, RetrievalSettings
from spark_jobs.session import read_parquet, ship, write_parquet


def mine_quadruples(
    targets: DataFrame,
    shipped: str,
    side: Side,
    mining: MiningSettings,
    retrieval: RetrievalSettings,
) -> DataFrame:
    """Quadruples of `targets` (`row`, `query`), from the index of `side` named `shipped`."""

    def mine_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        folder = Path(SparkFiles.get(shipped))
        index, search = Index.load(folder), open_search(folder, side, retrieval)
        for batch in batches:
            rows, queries = batch["row"].to_numpy(), batch["query"]
            if side == "response":
                yield mine(rows, queries, index, search, mining)
            else:
                yield mine_by_context(rows, queries, search, mining)

    # Equal queries meet in one batch, where they are searched once.
    tasks = 2 * targets.sparkSession.sparkContext.defaultParallelism
    grouped = targets.repartition(tasks, "query").sortWithinPartitions("query", "row")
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
    side: Side = "response",
) -> None:
    targets = with_rows(spark, corpus).where(F.col("split") != "test")
    queries = targets.select("row", F.col(f"{side}_tokens").alias("query"))
    quadruples = mine_quadruples(queries, ship(spark, index), side, mining, retrieval)
    write_parquet(quadruples, folder)
