"""From crawl files to the exchanges and the corpus, its quadruples and its indexes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from assets.build import FILES, Build, Key
from assets.build.specs import SHARES
from assets.defs import checks
from assets.defs.factory import stored_asset
from assets.home.crawl import file_states
from assets.step import Body
from ml.data.corpus import PAIR_COLUMNS, SIDES, Corpus, Side
from ml.evaluation.vectors import WordVectors
from ml.parts import Facts
from ml.retrieval.engines import build_index
from ml.retrieval.mining import require_quadruples
from ml.retrieval.whoosh_index import WhooshIndex
from ml.runtime import Progress, TooLittle, UserError
from ml.text.tokens import TOKENIZER, tokenize
from spark_jobs.cleaning.job import clean, stage
from spark_jobs.cleaning.rules import TALLIED, tally
from spark_jobs.conversations import build_exchanges
from spark_jobs.mining import build_quadruples
from spark_jobs.readers import PairFile
from spark_jobs.session import spark_session
from spark_jobs.splitting import build_corpus

_SAMPLE = 10
_BRIEF = 40_000_000  # bytes of crawl files: gzipped, about a million pairs


def spark_of(build: Build) -> AbstractContextManager[SparkSession]:
    home = build.graph.home
    is_brief = sum(size for size, _ in file_states(home).values()) < _BRIEF
    return spark_session(build.settings.spark, home.data / "spark.log", is_brief)


@stored_asset("data", "spark", together=True)
def cleaned_pairs(builds: Sequence[Build]) -> Body:
    """One crawl file's pairs, cleaned, masked and tokenised, with a reason for each one dropped."""
    files, parts = dict[Key, PairFile | UserError](), list[Path]()
    rules = builds[0].graph.rules()
    with spark_of(builds[0]) as spark:
        progress = Progress("files read", len(builds))
        for build in builds:
            try:
                files[build.key] = file = build.graph.crawl_file(build.key.name)
                parts += stage(file, build.folder)
            except UserError as error:  # it fails its own partition, and no other
                files[build.key] = error
            progress.advance(1)
        clean(spark, parts, rules)

    def counts(build: Build) -> Facts:
        if isinstance(file := files[build.key], UserError):
            raise file
        batches = ds.dataset(build.folder).to_batches(TALLIED)
        found = tally(batches, [file])
        return {"format": file.format, **found, "malformed_lines": file.malformed_lines}

    return counts


def _splits_in(build: Build, asset: str) -> Path | None:
    """The last build, whose splits stand unless other shares have been asked for."""
    before, now = build.graph.output(Key(asset)), build.recipe.settings
    same = before and all(before.recipe.settings[key] == now[key] for key in SHARES)
    return before.folder if before and same else None


@stored_asset("data")
def exchanges(build: Build) -> Facts:
    """Every file's conversations, with each reply as it was written, and their splits."""
    build.graph.require_files()
    if not build.inputs:
        raise TooLittle("There are no conversations, so replies are the approved answers alone.")
    files, earlier = [file.folder for file in build.partitions_of(FILES).values()], None
    if before := _splits_in(build, "exchanges"):
        earlier = pq.read_table(before, columns=["pair_id", "split", "stretch"])
    elif before := _splits_in(build, "corpus"):  # as in a home of an earlier release
        earlier = Corpus(before).read(["pair_id", "split"])
    return {**build_exchanges(files, build.settings.corpus, build.folder, earlier)}


@stored_asset("data", "spark", version=lambda folder: Corpus(folder).digest())
def corpus(build: Build) -> Facts:
    """Every file's short pairs, deduplicated and split into training, validation and test."""
    files, before = build.partitions_of(FILES).values(), _splits_in(build, "corpus")
    read, kept = (sum(file.facts[name] for file in files) for name in ("pairs", "kept"))
    parts = [part for file in files for part in sorted(file.folder.glob("*.parquet"))]
    with spark_of(build) as spark:
        earlier = Corpus(before) if before else None
        sizes = build_corpus(spark, parts, build.input("exchanges"), build.folder, earlier).sizes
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


@stored_asset("data", "spark", checks=[checks.within_jaccard_bounds])
def quadruples(build: Build) -> Facts:
    """For each pair, the training pairs whose response is similar enough to edit into its own."""
    return _mine(build, "response")


@stored_asset("ablations", "spark")
def context_quadruples(build: Build) -> Facts:
    """For each pair, the training pairs with a context like its own, for one ablation."""
    return _mine(build, "context")


def _mine(build: Build, side: Side) -> Facts:
    settings, index = build.settings, build.input(f"{side}_index")
    with spark_of(build) as spark:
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


@stored_asset("indexes", checks=[checks.no_held_out_pair_is_indexed])
def response_index(build: Build) -> Facts:
    """BM25 over training responses, which finds the prototypes to train on."""
    index = build_index(build.corpus, "response", build.settings.retrieval, build.folder)
    return {"pairs": len(index), "terms": len(index.terms)}


@stored_asset(
    "indexes", checks=[checks.no_held_out_pair_is_indexed], warnings=[checks.agrees_with_whoosh]
)
def search_index(build: Build) -> Facts:
    """The Whoosh index of training pairs, long ones too, which serves `protoedit search`."""
    only, count = pc.field("split") == "train", 0
    if build.has("corpus"):  # apart, so that its scores can be checked
        pairs = build.corpus.read(PAIR_COLUMNS, "train")
        WhooshIndex.build(pairs, build.folder / "corpus")
        only, count = only & ~pc.field("pair_id").isin(pairs["pair_id"]), len(pairs)
    others = ds.dataset(build.input("exchanges")).to_table(["pair_id", *SIDES], only)
    if others:
        ids = others["pair_id"].combine_chunks()
        others = others.take(pc.index_in(ids.unique(), ids))
        for side in SIDES:
            tokens = (" ".join(tokenize(text)) for text in others[side].to_pylist())
            others = others.append_column(f"{side}_tokens", pa.array(tokens, pa.large_string()))
        WhooshIndex.build(others, build.folder / "exchanges")
    return {"pairs": count + len(others)}


@stored_asset("indexes")
def word_vectors(build: Build) -> Facts:
    """The vectors behind the embedding metrics: the user's, or trained on training responses."""
    if file := build.graph.vectors_file():
        vectors, source = WordVectors.read(file), file.name
    else:
        vectors, source = WordVectors.train(build.corpus.tokens("response", "train")), "skip-gram"
    vectors.save(build.folder)
    return {"source": source, "words": len(vectors.words), "width": vectors.vectors.shape[1]}
