"""Crawl files into cleaned pairs. However many there are, they share one Spark job."""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from spark_jobs.cleaning.rules import SCREENED, Rules, screen
from spark_jobs.readers import PairFile

STRETCH = 100  # pairs: a longer dialogue counts as several
_PLACES = ("place", "asker", "branch", "turn", "stretch")  # `branch` is null with no dialogue
_CLEANED = pa.schema([*SCREENED, *((name, "int64") for name in _PLACES)])


def _label(*parts: object) -> int:
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=8).digest(), signed=True)


def stage(file: PairFile, folder: Path) -> list[Path]:
    """Copies its raw pairs into parts, each pair with a label for its `stretch` of dialogue.

    The label is of the dialogue's id and first pair, so it stays the same as the dialogue grows,
    and tells apart the dialogues of two files that use the same ids.
    """
    seen, labels, parts = Counter[str](), dict[str, int](), list[Path]()

    def stretches(batch: pa.RecordBatch) -> Iterator[int | None]:
        for row, dialogue in enumerate(batch["dialogue"].to_pylist()):
            if dialogue is not None:
                if not seen[dialogue] % STRETCH:
                    first = batch["context"][row].as_py(), batch["response"][row].as_py()
                    labels[dialogue] = _label(dialogue, seen[dialogue], first)
                seen[dialogue] += 1
            yield labels.get(dialogue)

    for batch in file.batches():
        parts.append(folder / f"{len(parts):06}.raw")
        labelled = batch.append_column("stretch", pa.array(stretches(batch), pa.int64()))
        pq.write_table(pa.table(labelled), parts[-1])
    if not parts:
        pq.write_table(_CLEANED.empty_table(), folder / "empty.parquet")
    return parts


def _clean_part(part: Path, rules: Rules) -> None:
    """Pairs with no dialogue make a stretch with those that have the same context."""
    raw = pq.ParquetFile(part).read()
    pairs = screen(raw.combine_chunks().to_batches()[0], rules)
    lone = zip(raw["stretch"].to_pylist(), pairs["context_tokens"].to_pylist(), strict=True)
    labels = pa.array([_label(said) if own is None else own for own, said in lone], pa.int64())
    branches = pc.if_else(raw["dialogue"].is_valid(), raw["branch"], None)
    columns = [*pairs.columns, raw["place"], raw["asker"], branches, raw["turn"], labels]
    cleaned = pa.table(columns, schema=_CLEANED)
    pq.write_table(cleaned, part.with_suffix(".parquet"), compression="zstd")


def clean(spark: SparkSession, parts: Sequence[Path], rules: Rules) -> None:
    """Puts a Parquet file in the place of each staged part."""
    tasks = min(len(parts), 8 * spark.sparkContext.defaultParallelism)
    spark.sparkContext.parallelize(parts, tasks or 1).foreach(lambda part: _clean_part(part, rules))
    for part in parts:
        part.unlink()
