"""From a plain function to a Dagster asset whose output is versioned, checked and stored whole."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import dagster as dg

from assets.build import Build, Facts
from assets.checks import Check
from assets.graph import Graph
from assets.home import Home
from assets.specs import ASSETS, CRAWL_FILES, FIXED_PARTITIONS
from assets.store import Key, Output
from assets.tracking import log_facts, tracked_run
from ml.errors import UserError

Body = Callable[[Build], Facts]
PARTITIONS: dict[str, dg.PartitionsDefinition] = {
    "cleaned_pairs": dg.DynamicPartitionsDefinition(name=CRAWL_FILES),
    **{asset: dg.StaticPartitionsDefinition(names) for asset, names in FIXED_PARTITIONS.items()},
}


class HomeResource(dg.ConfigurableResource):
    """The home folder that assets are built in."""

    path: str


def stored_asset(
    group: str, *checks: Check, tracked: bool = False, **options: Any
) -> Callable[[Body], dg.AssetsDefinition]:
    """The function's name finds its row in `ASSETS`. `tracked` gives each build an MLflow run."""

    def decorate(body: Body) -> dg.AssetsDefinition:
        name = body.__name__

        @dg.asset(
            name=name,
            description=body.__doc__,
            group_name=group,
            deps=ASSETS[name].inputs,
            code_version=ASSETS[name].code,
            partitions_def=PARTITIONS.get(name),
            check_specs=[
                dg.AssetCheckSpec(
                    check.name, asset=name, description=check.run.__doc__, blocking=check.blocking
                )
                for check in checks
            ],
            **options,
        )
        def asset(context: dg.AssetExecutionContext, home: HomeResource) -> Iterator[Any]:
            key = Key(name, context.partition_key if name in PARTITIONS else None)
            with (opened := Home.open(Path(home.path))).writing():
                result = yield from _materialize(Graph(opened), key, body, checks, tracked)
            yield result

        return asset

    return decorate


def _materialize(
    graph: Graph, key: Key, body: Body, checks: Sequence[Check], tracked: bool
) -> Generator[dg.AssetCheckResult, None, dg.MaterializeResult]:
    # Rows and token ids mean nothing outside their own build, so builds are never mixed.
    if behind := graph.unbuilt(graph.inputs(key)):
        state, why = graph.status(behind[0])
        raise UserError(f"{key} needs {behind[0]}, which is {state} ({why}). Build that first.")
    if key not in graph.keys(key.asset):
        raise UserError(f"{graph.home.crawl} no longer holds {key.partition}. Add it again.")

    with graph.store.new_folder(key) as folder:
        build = Build(graph, key, graph.recipe(key), folder)
        with ExitStack() as stack:
            run = stack.enter_context(tracked_run(build)) if tracked else {}
            build.facts = body(build) | run
            if tracked:
                log_facts(build.facts)
            faults = {check: check.run(build) for check in checks}
            results = [_check_result(check, fault) for check, fault in faults.items()]
            for (check, fault), result in zip(faults.items(), results, strict=True):
                if fault and check.blocking:
                    yield result
                    raise UserError(f"The new {key} failed its check, and was not kept: {fault}")
            failed = [check.name for check, fault in faults.items() if fault]
            output = Output(folder, _version(build), build.recipe, build.facts, failed)
            graph.store.publish(key, output)

    return dg.MaterializeResult(
        metadata={name: _shown(name, fact) for name, fact in build.facts.items()}
        | {"path": dg.MetadataValue.path(folder)},
        check_results=results,
        data_version=dg.DataVersion(output.version),
    )


def _version(build: Build) -> str:
    salt = "" if ASSETS[build.key.asset].repeatable else build.folder.name
    made_from = json.dumps([build.key, asdict(build.recipe), salt], sort_keys=True)
    return hashlib.sha256(made_from.encode()).hexdigest()[:16]


def _check_result(check: Check, fault: str) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(check_name=check.name, passed=not fault, description=fault or None)


def _shown(name: str, fact: Any) -> Any:
    if name == "table":
        return dg.MetadataValue.md(fact)
    return dg.MetadataValue.url(fact) if name == "mlflow_link" else fact
