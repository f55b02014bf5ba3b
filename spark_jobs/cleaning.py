"""One crawl file into cleaned pairs."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ml.corpus import PAIR_COLUMNS
from spark_jobs.readers import RAW_PAIRS, PairFile
from spark_jobs.screening import SCREENED, Rules, screen, tally
from spark_jobs.session import read_parquet, write_parquet

STRETCH = 100  # pairs: a longer dialogue is split in stretches


def clean_pairs(raw: DataFrame, rules: Rules) -> DataFrame:
    """Screened pairs, each with the `draw` in [0, 1) that decides its split.

    The draw is a hash of the text of the pair's dialogue, or of its context if it has none. Ids
    play no part, so a conversation that is exported twice falls on the same side both times.
    """

    def screen_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (screen(batch, rules) for batch in batches if len(batch))

    alone = F.col("dialogue").isNull()
    # A pair with no dialogue is a group of its own, so that such pairs spread over the workers.
    group = Window.partitionBy("dialogue", F.when(alone, F.col("place")))
    pairs = raw.mapInArrow(screen_all, from_arrow_schema(SCREENED)).withColumn(
        "stretch", F.floor((F.row_number().over(group.orderBy("place")) - 1) / STRETCH)
    )
    stretch = group.orderBy("stretch").rangeBetween(Window.currentRow, Window.currentRow)
    text = F.when(alone, F.array("context_tokens")).otherwise(
        F.collect_list("pair_id").over(stretch)
    )
    draw = F.shiftrightunsigned(F.xxhash64(F.sort_array(text)), 11) / 2**53
    return pairs.select("place", "dropped", *PAIR_COLUMNS, draw.alias("draw"))


def clean_file(spark: SparkSession, file: PairFile, rules: Rules, folder: Path) -> dict[str, Any]:
    """Write the file's cleaned pairs to `folder`, and return their counts."""
    folder.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:  # inside, so that it goes with a killed build
        pq.write_table(RAW_PAIRS.empty_table(), Path(scratch, "empty.parquet"))  # for its schema
        for number, batch in enumerate(file.batches()):  # a part each, so every core gets some
            pq.write_table(pa.table(batch, schema=RAW_PAIRS), Path(scratch, f"{number}.parquet"))
        cleaned = clean_pairs(read_parquet(spark, [Path(scratch)]), rules)
        write_parquet(cleaned, folder)
    counts = tally(
        ds.dataset(folder).to_batches(columns=["dropped", "context", "response"]), [file]
    )
    return {"format": file.format, **counts, "malformed_lines": file.malformed_lines}
