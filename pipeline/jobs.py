"""The named jobs. Each has a step for each asset, which builds its stale partitions.

They are made of ops, because Dagster's asset jobs cannot hold both files and systems as partitions.
"""

import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import dagster as dg
from dagster._core.events import AssetMaterializationPlannedData

from assets import history
from assets.build import ASSETS, FILES, REFRESHED, Graph, Key, Output
from assets.build.specs import TABLES, UNTRAINED
from assets.defs import data, evaluation, models, replay, report  # noqa: F401 (they fill STEPS)
from assets.defs.factory import STEPS
from assets.defs.resources import HomeResource
from assets.home import Home
from assets.registry import variants
from ml.runtime import all_of, log
from pipeline.console import working
from spark_jobs.session import stop_spark

# What each is for, and what it asks for unless its launchpad says otherwise: assets, and flags.
JOBS: dict[str, tuple[str, Sequence[str], Sequence[str]]] = {
    "refresh": ("Brings changed files into the replies, with the same weights.", REFRESHED, ()),
    "forget": ("What `protoedit forget` rebuilds.", UNTRAINED, ()),
    "retrain": ("Builds what is stale. New weights become the challenger.", (), ()),
    "compare": ("As retrain, with the baselines and ablations.", (), ("--all", "--ablations")),
}
_LISTED = 20  # partitions. Of more, only the number is shown
# Of an asset's facts, those that are worth a place on the terminal.
_SHOWN = (
    "pairs kept exchanges dropped masked conversations train training validation test per_pair "
    "encoder questions answers skeletons with_slots language texts encoded common loss terms "
    "tokens coverage words perplexity kl recall_at_1 examples_per_second registered alias contexts "
    "good threshold"
)


class Work(NamedTuple):
    home: Home
    plan: dict[str, list[Key]]  # by asset, in order
    forced: set[Key]
    left_out: dict[str, str]  # each reason → the first asset that it held for


def _work(assets: Sequence[str], flags: Sequence[str]) -> dg.ResourceDefinition:
    @dg.resource(
        required_resource_keys={"home"},
        config_schema={
            "assets": dg.Field([str], [*assets], description="As `protoedit run` takes them."),
            "flags": dg.Field([str], [*flags], description="--all, --ablations, or both."),
            "rebuild": dg.Field(bool, False, description="Build the `assets` even if fresh."),
            "gather": dg.Field(bool, True, description="First take in the new feedback."),
        },
    )
    def work(context: dg.InitResourceContext) -> Iterator[Work]:
        """What the run is to build. It holds the home's lock until the run ends."""
        asked, plan = context.resource_config, dict[str, list[Key]]()
        with (home := context.resources.home.open()).writing():
            if asked["gather"]:  # a command has done so, and has chosen its steps by that
                home.feedback.gather()
            graph = Graph(home)
            keys = graph.select(asked["assets"], asked["flags"])
            for key in graph.plan(keys, asked["rebuild"]):
                plan.setdefault(key.asset, []).append(key)
            forced, left_out = {*keys} if asked["rebuild"] else set(), dict[str, str]()
            try:
                yield Work(home, plan, forced, left_out)
            finally:
                if left_out:
                    names, why = ", ".join(left_out.values()), next(iter(left_out))
                    log.info(f"Too little data, so left out with all that needs it: {names}. {why}")
                stop_spark()
                graph = Graph(home)
                graph.store.keep_partitions(FILES, {*graph.partitions[FILES]})
                history.report_statuses(graph, context.instance)  # type: ignore[arg-type]

    return work


@dg.op(ins={"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing), required_resource_keys={"work"})
def build_asset(context: dg.OpExecutionContext) -> Iterator[Any]:
    """Builds what is stale of the asset that the step is named for."""
    (home, plan, forced, left_out), asset = context.resources.work, context.op_handle.name
    graph, planned = Graph(home), plan.get(asset, [])
    keys = [key for key in planned if key in forced or graph.status(key).state != "fresh"]
    place, errors = f"[{[*plan, asset].index(asset) + 1}/{len(plan)}]", []
    if planned and not keys and not all(map(graph.left_out, planned)):
        log.info(f"{place} {asset}: unchanged")  # its inputs came out as they were
    tags, started = history.provenance(asset, context.instance), time.monotonic()
    with working(f"{place} {asset}"):
        for result in STEPS[asset].run(graph, keys) if keys else ():
            if result.output:
                yield history.materialization(home, result.key, result.output, tags)
            if why := result.output and result.output.left_out:
                left_out.setdefault(why, asset)
            elif result.output and len(keys) <= _LISTED:
                log.info(f"{place} {result.key}: {_summary(result.output, started)}")
                started = time.monotonic()
            for check, fault in result.faults.items():
                yield dg.AssetCheckEvaluation(dg.AssetKey(asset), **history.verdict(check, fault))
                if fault and result.output:
                    log.warning(f"{result.key} failed its check {check}: {fault}")
            if result.error:
                errors.append(result.error)
                _mark_failed(context, result.key)
    if len(keys) > _LISTED:
        seconds, built = time.monotonic() - started, len(keys) - len(errors)
        log.info(f"{place} {asset}: {seconds:.0f} s; {built:,} partitions")
    if errors:
        raise all_of(errors)
    yield dg.Output(None)


def _mark_failed(context: dg.OpExecutionContext, key: Key) -> None:
    """The UI shows as failed what a failed run had planned to build."""
    planned = AssetMaterializationPlannedData(dg.AssetKey(key.asset), key.partition)
    event = dg.DagsterEvent.build_asset_materialization_planned_event(
        context.job_name, key.asset, planned
    )
    context.instance.report_dagster_event(event, context.run_id)


def _summary(output: Output, started: float) -> str:
    said = [f"{time.monotonic() - started:.0f} s"]
    for name in filter(output.facts.__contains__, _SHOWN.split()):
        if isinstance(value := output.facts[name], dict):
            value = ", ".join(f"{count:,} {reason}" for reason, count in value.items()) or "none"
        elif isinstance(value, int | float):
            value = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
        said.append(f"{name} {value}".replace("_", " "))
    return "; ".join(said)


@dg.op(ins={"after": dg.In(dg.Nothing)}, required_resource_keys={"work"})
def new_prototypes(context: dg.OpExecutionContext) -> None:
    """Registers the champion's and the challenger's weights with the current prototypes."""
    with working("registering the new prototypes"):
        variants.refresh(Graph(home := context.resources.work.home))
    history.report_outputs(Graph(home), context.instance)


@cache
def job_named(name: str) -> dg.JobDefinition:
    about, assets, flags = JOBS[name]

    @dg.job(
        name=name,
        description=about,
        resource_defs={"home": HomeResource(), "work": _work(assets, flags)},
        executor_def=dg.in_process_executor,  # so that a run starts Spark and imports torch once
    )
    def job() -> None:
        steps: dict[str, Any] = {}
        for order, asset in enumerate((FILES, *TABLES, *assets) if assets else ASSETS):
            step = build_asset.alias(asset).tag({"dagster/priority": str(-order)})
            after = [steps[each] for each in ASSETS[asset].inputs]
            steps[asset] = step(after) if after else step()
        if assets:
            new_prototypes.tag({"dagster/priority": "1"})([*map(steps.get, REFRESHED)])

    return job
