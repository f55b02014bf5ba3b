"""Builds what is stale, through Dagster, in this process and with no daemon."""

import time
from collections.abc import Sequence
from typing import Any

from assets.graph import Graph
from assets.home import Home
from assets.store import Key, Store
from ml.errors import UserError
from ml.progress import log
from pipeline.console import working

# Of an asset's facts, those that are worth a place on the terminal.
_SHOWN = (
    *("pairs", "kept", "dropped", "train", "training", "validation", "test", "per_pair", "terms"),
    *("tokens", "coverage", "words", "perplexity", "kl", "recall_at_1", "examples_per_second"),
    *("registered", "alias", "contexts"),
)
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run(home: Home, assets: Sequence[str] = (), flags: Sequence[str] = ()) -> None:
    with home.writing():
        graph = Graph(home)
        plan = graph.plan(graph.select(assets, flags))
        if not plan:
            log.info("Everything is up to date.")
            return
        if Key("word_vectors") in plan and (file := graph.vectors_file()) and not file.is_file():
            raise UserError(f"There is no file {file}. Mend evaluation.vectors, or leave it empty.")
        _build(home, plan)
        graph.store.keep_partitions("cleaned_pairs", graph.partitions["cleaned_pairs"])


def _build(home: Home, plan: list[Key]) -> None:
    with working("loading Dagster, Spark and torch"):
        import dagster as dg

        from assets.stored_asset import HomeResource
        from pipeline.definitions import ALL_ASSETS
        from pipeline.instance import open_instance
        from spark_jobs.session import stop_spark

        instance = open_instance(home)
    try:
        for number, key in enumerate(plan, 1):
            step, started = f"[{number}/{len(plan)}] {key}", time.monotonic()
            if Graph(home).status(key).state == "fresh":  # its inputs came out as they were
                log.info(f"{step}: unchanged")
                continue
            with working(step):
                dg.materialize(
                    ALL_ASSETS,
                    selection=[key.asset],
                    partition_key=key.partition,
                    resources={"home": HomeResource(path=str(home.path))},
                    instance=instance,
                    run_config=_QUIET,
                )
            output = Store(home).current(key)
            assert output is not None
            facts = [_fact(name, output.facts[name]) for name in _SHOWN if name in output.facts]
            log.info("; ".join([f"{step}: {time.monotonic() - started:.0f} s", *facts]))
            for check in output.failed_checks:
                log.warning(f"{key} failed its check {check}. Dagster's history has the details.")
    except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
        log.info("Stopped. What was built is kept, and `protoedit run` carries on from there.")
        raise KeyboardInterrupt from None
    finally:
        stop_spark()
        instance.dispose()


def _fact(name: str, value: Any) -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{count:,} {reason}" for reason, count in value.items()) or "none"
    elif isinstance(value, int | float):
        value = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    return f"{name} {value}".replace("_", " ")
