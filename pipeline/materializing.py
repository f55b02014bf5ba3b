"""Builds in this process, each as a Dagster run of its own, so that no daemon is needed."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import dagster as dg

from assets import data, evaluation, indexes, networks, reporting, versions
from assets.events import changed_freshness, materialization
from assets.graph import Graph
from assets.home import Home
from assets.resources import HomeResource
from assets.store import Key, Store
from ml.errors import UserError, all_of
from ml.progress import log
from pipeline.console import working
from pipeline.instance import fail_killed_runs
from spark_jobs.session import stop_spark

ALL_ASSETS = [
    asset
    for asset in dg.load_assets_from_modules([data, indexes, networks, evaluation, reporting])
    if isinstance(asset, dg.AssetsDefinition)
]
# Of an asset's facts, those that are worth a place on the terminal.
_SHOWN = (
    *(
        "pairs",
        "kept",
        "dropped",
        "masked",
        "train",
        "training",
        "validation",
        "test",
        "per_pair",
        "terms",
    ),
    *("tokens", "coverage", "words", "perplexity", "kl", "recall_at_1", "examples_per_second"),
    *("registered", "alias", "contexts"),
)
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_UNDER_THE_LOCK = {"protoedit/holds_the_home": "true"}


def build(
    home: Home, instance: dg.DagsterInstance, plan: Sequence[Key], forced: Collection[Key] = ()
) -> None:
    """The caller holds the home's lock. A failed partition stops only what needs it."""
    fail_killed_runs(instance, _UNDER_THE_LOCK)  # this process has the lock, so theirs are dead
    failures: dict[Key, UserError] = {}
    try:
        for number, key in enumerate(plan, 1):
            step, graph = f"[{number}/{len(plan)}] {key}", Graph(home)
            if failures and graph.unbuilt(graph.inputs(key)):
                continue
            if key not in forced and graph.status(key).state == "fresh":
                log.info(f"{step}: unchanged")  # its inputs came out as they were
                continue
            try:
                _materialize(home, instance, key, step)
            except UserError as error:
                failures[key] = error
                if not key.partition:
                    break
                log.warning(f"{step} failed")
    finally:
        stop_spark()
    graph = Graph(home)
    graph.store.keep_partitions("cleaned_pairs", graph.partitions["cleaned_pairs"])
    _report_freshness(home, instance)
    if failures:
        raise all_of([*failures.values()])


def refresh_responder(home: Home, instance: dg.DagsterInstance) -> None:
    with working("registering the new prototypes"):
        if output := versions.refresh(Graph(home)):
            instance.report_runless_asset_event(materialization(versions.RESPONDER, output))
    _report_freshness(home, instance)


def _materialize(home: Home, instance: dg.DagsterInstance, key: Key, step: str) -> None:
    started = time.monotonic()
    with working(step):
        dg.materialize(
            ALL_ASSETS,
            selection=[key.asset],
            partition_key=key.partition,
            resources={"home": HomeResource(path=str(home.path))},
            instance=instance,
            run_config=_QUIET,
            tags=_UNDER_THE_LOCK,
        )
    output = Store(home).require(key)
    facts = [_fact(name, output.facts[name]) for name in _SHOWN if name in output.facts]
    log.info("; ".join([f"{step}: {time.monotonic() - started:.0f} s", *facts]))
    for check in output.failed_checks:
        log.warning(f"{key} failed its check {check}. Dagster's history has the details.")


def _report_freshness(home: Home, instance: dg.DagsterInstance) -> None:
    for each in changed_freshness(Graph(home), instance):
        instance.report_runless_asset_event(each)


def _fact(name: str, value: Any) -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{count:,} {reason}" for reason, count in value.items()) or "none"
    elif isinstance(value, int | float):
        value = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    return f"{name} {value}".replace("_", " ")
