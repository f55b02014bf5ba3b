"""`map`, on Spark's workers, for work whose logic lives in `ml`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from pyspark.sql import SparkSession

FEW = 20_000  # items: they are done before the workers would have started
_AT_ONCE = 200_000  # items: they and their results pass through the driver's heap


def spread(
    session: Callable[[], AbstractContextManager[SparkSession]],
    work: Callable[[Any], Any],
    items: Sequence[Any],
) -> Iterator[Any]:
    """The results, in order. The `session` is opened only if there are many items."""
    if len(items) <= FEW:
        yield from map(work, items)
        return
    for start in range(0, len(items), _AT_ONCE):
        with session() as spark:
            context, some = spark.sparkContext, items[start : start + _AT_ONCE]
            done = context.parallelize(some, 2 * context.defaultParallelism).map(work).collect()
        yield from done
