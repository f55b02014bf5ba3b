"""From a plain function to a Dagster asset whose output is versioned, checked and stored whole."""

import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import dagster as dg

from assets.build import Build, Facts
from assets.checks import Check
from assets.events import UP_TO_DATE, freshness, materialization, metadata
from assets.graph import Graph
from assets.resources import HomeResource
from assets.specs import ASSETS, CRAWL_FILES, FIXED_PARTITIONS
from assets.store import Key, Output, version_of
from assets.tracking import log_facts, tracked_run
from ml.errors import UserError, all_of

warnings.filterwarnings("ignore", category=dg.BetaWarning)  # such as of `backfill_policy`

Body = Callable[[Build], Facts]
PARTITIONS: dict[str, dg.PartitionsDefinition] = {
    "cleaned_pairs": dg.DynamicPartitionsDefinition(name=CRAWL_FILES),
    **{asset: dg.StaticPartitionsDefinition(names) for asset, names in FIXED_PARTITIONS.items()},
}


def stored_asset(
    group: str, *checks: Check, tracked: bool = False, **options: Any
) -> Callable[[Body], dg.AssetsDefinition]:
    """The function's name finds its row in `ASSETS`. `tracked` gives each build an MLflow run."""

    def decorate(body: Body) -> dg.AssetsDefinition:
        name = body.__name__
        specs = [
            dg.AssetCheckSpec(
                check.name, asset=name, description=check.run.__doc__, blocking=check.blocking
            )
            for check in checks
        ]

        @dg.asset(
            name=name,
            description=body.__doc__,
            group_name=group,
            deps=ASSETS[name].inputs,
            code_version=ASSETS[name].code,
            partitions_def=PARTITIONS.get(name),
            # A backfill is one run, so that Spark starts once.
            backfill_policy=dg.BackfillPolicy.single_run() if name in PARTITIONS else None,
            output_required=False,
            check_specs=[
                *specs,
                dg.AssetCheckSpec(UP_TO_DATE, asset=name, description=freshness.__doc__),
            ],
            **options,
        )
        def asset(context: dg.AssetExecutionContext, home: HomeResource) -> Iterator[Any]:
            keys = [
                Key(name, each)
                for each in (context.partition_keys if name in PARTITIONS else [None])
            ]
            faults: dict[Check, str] = {}
            failures = []
            with (opened := home.open()).writing():
                for key in keys:
                    try:
                        output = _materialize(Graph(opened), key, body, checks, tracked, faults)
                    except UserError as error:  # it fails its own partition, and no other
                        failures.append(error)
                        continue
                    if len(keys) > 1:  # Dagster would give every partition the same facts
                        context.log_event(materialization(key, output))
                        yield from context.op_execution_context.consume_events()
                status = Graph(opened).asset_status(name)
            results = [
                dg.AssetCheckResult(
                    check_name=check.name, passed=not fault, description=fault or None
                )
                for check, fault in faults.items()
            ]
            if failures:
                yield from (result for result in results if not result.passed)
                raise all_of(failures)
            if len(keys) == 1:
                yield dg.MaterializeResult(
                    metadata=metadata(output), data_version=dg.DataVersion(output.version)
                )
            yield from results
            yield dg.AssetCheckResult(**freshness(status))

        return asset

    return decorate


def _materialize(
    graph: Graph,
    key: Key,
    body: Body,
    checks: Sequence[Check],
    tracked: bool,
    faults: dict[Check, str],
) -> Output:
    """Adds what the checks find to `faults`."""
    # Rows and token ids mean nothing outside their own build, so builds are never mixed.
    if behind := graph.unbuilt(graph.inputs(key)):
        state, why = graph.status(behind[0])
        raise UserError(f"{key} needs {behind[0]}, which is {state} ({why}). Build that first.")
    if key not in graph.keys(key.asset):
        raise UserError(f"{graph.home.crawl} no longer holds {key.partition}. Add it again.")

    with graph.store.new_folder(key) as folder, ExitStack() as stack:
        build = Build(graph, key, graph.recipe(key), folder)
        run = stack.enter_context(tracked_run(build)) if tracked else {}
        build.facts = body(build) | run
        if tracked:
            log_facts(build.facts)
        found = {check: check.run(build) for check in checks}
        faults |= {check: fault or faults.get(check, "") for check, fault in found.items()}
        for check, fault in found.items():
            if fault and check.blocking:
                shutil.rmtree(build.unfinished, ignore_errors=True)  # it would only fail again
                raise UserError(f"The new {key} failed its check, and was not kept: {fault}")
        version = version_of(key, build.recipe, "" if ASSETS[key.asset].repeatable else folder.name)
        failed = [check.name for check, fault in found.items() if fault]
        output = Output(folder, version, build.recipe, build.facts, failed)
        graph.store.publish(key, output)
    return output
