"""From crawl files to the corpus and its quadruples, in Spark."""

from collections import Counter
from contextlib import AbstractContextManager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyspark.sql import SparkSession

from assets.build import Build, Facts
from assets.checks import within_jaccard_bounds
from assets.stored_asset import stored_asset
from ml.corpus import Side
from ml.retrieval.mining import require_quadruples
from ml.text import TOKENIZER
from spark_jobs.cleaning import clean_file
from spark_jobs.mining import build_quadruples
from spark_jobs.session import spark_session
from spark_jobs.splitting import build_corpus

_SAMPLE = 10


def _spark(build: Build) -> AbstractContextManager[SparkSession]:
    return spark_session(build.settings.spark, build.graph.home.data / "spark.log")


@stored_asset("data", kinds={"spark", "parquet"})
def cleaned_pairs(build: Build) -> Facts:
    """One crawl file's pairs, cleaned, masked and tokenised, with a reason for each one dropped."""
    file, rules = build.graph.crawl_file(str(build.key.partition)), build.graph.rules()
    with _spark(build) as spark:
        return clean_file(spark, file, rules, build.folder)


@stored_asset("data", kinds={"spark", "parquet"})
def corpus(build: Build) -> Facts:
    """Every file's pairs, deduplicated and split into training, validation and test."""
    build.graph.require_files()
    files = build.partitions_of("cleaned_pairs").values()
    read, kept = (sum(file.facts[name] for file in files) for name in ("pairs", "kept"))
    with _spark(build) as spark:
        folders = [file.folder for file in files]
        sizes = build_corpus(spark, folders, kept, build.settings.corpus, build.folder).sizes
    dropped = sum((Counter(file.facts["dropped"]) for file in files), Counter[str]())
    dropped["duplicate"] = kept - sum(sizes.values())
    sample = ds.dataset(build.folder).head(_SAMPLE, columns=["context", "response"]).to_pylist()
    return {
        "pairs": read,
        "dropped": dict(dropped),
        "rows": sum(sizes.values()),
        **sizes,
        "tokenizer": TOKENIZER,
        "sample": sample,
    }


@stored_asset("data", within_jaccard_bounds, kinds={"spark", "parquet"})
def quadruples(build: Build) -> Facts:
    """For each pair, the training pairs whose response is similar enough to edit into its own."""
    return _mine(build, "response")


@stored_asset("ablations", kinds={"spark", "parquet"})
def context_quadruples(build: Build) -> Facts:
    """For each pair, the training pairs with a context like its own, for one ablation."""
    return _mine(build, "context")


def _mine(build: Build, side: Side) -> Facts:
    settings, index = build.settings, build.input(f"{side}_index")
    with _spark(build) as spark:
        build_quadruples(
            spark, build.corpus, index, settings.mining, settings.retrieval, build.folder, side
        )
    table, pairs = ds.dataset(build.folder), build.corpus.sizes["train"]
    training = table.count_rows(filter=pc.field("row") < pairs)
    validation = table.count_rows() - training
    require_quadruples(training, validation)
    first = table.scanner(filter=pc.field("row") < pairs).head(_SAMPLE)
    responses = build.corpus.read(["response"], "train")["response"]
    sample = [responses.take(first[column]) for column in ("row", "prototype_row")]
    return {
        "rows": training + validation,
        "training": training,
        "validation": validation,
        "per_pair": training / pairs,
        "sample": pa.table(sample, ["response", "prototype"]).to_pylist(),
    }
