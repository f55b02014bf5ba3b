"""From a plain function to a Dagster asset."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from assets import history
from assets.build import Graph, Key
from assets.build.specs import ASSETS, FIXED_PARTITIONS
from assets.defs.resources import HomeResource
from assets.step import Step
from ml.runtime import UserError, all_of

warnings.filterwarnings("ignore", category=dg.BetaWarning)  # such as of `backfill_policy`

STEPS: dict[str, Step] = {}
DEFINITIONS: list[dg.AssetsDefinition | dg.AssetSpec] = []


def stored_asset(group: str, *kinds: str, **options: Any) -> Callable[[Callable], None]:
    """The function's name finds its row in `ASSETS`. The `options` are those of a `Step`."""
    return lambda body: define(body.__name__, body.__doc__, group, kinds, Step(body, **options))


def define(name: str, about: str | None, group: str, kinds: tuple[str, ...], step: Step) -> None:
    STEPS[name], spec, dynamic = step, ASSETS[name], history.PARTITIONS.get(name)
    whole = dg.AllPartitionMapping()  # no asset's partitions are those of another
    deps = [dg.AssetDep(each, partition_mapping=whole) for each in history.upstream(name)]
    shown: dict[str, Any] = {"deps": deps, "group_name": group, "kinds": {*kinds}}
    if spec.on_request:  # it has no step of its own, so that "Materialize all" passes it over
        if name in FIXED_PARTITIONS:
            shown["partitions_def"] = dg.StaticPartitionsDefinition(FIXED_PARTITIONS[name])
        about = f"{about} The job `compare` builds it."
        DEFINITIONS.append(dg.AssetSpec(name, description=about, **shown))
        return

    @dg.asset(
        name=name,
        description=about,
        code_version=spec.code,
        partitions_def=dg.DynamicPartitionsDefinition(name=dynamic) if dynamic else None,
        # A backfill is one run, so that Spark starts once.
        backfill_policy=dg.BackfillPolicy.single_run() if dynamic else None,
        output_required=False,
        check_specs=[
            dg.AssetCheckSpec(
                each.__name__, asset=name, description=each.__doc__, blocking=each in step.checks
            )
            for each in (*step.checks, *step.warnings)
        ],
        **shown,
    )
    def asset(context: dg.AssetExecutionContext, home: HomeResource) -> Iterator[Any]:
        keys = [Key(name, each) for each in context.partition_keys] if dynamic else [Key(name)]
        errors, tags = list[UserError](), history.provenance(name, context.instance)
        with (opened := home.open()).writing():
            for result in step.run(Graph(opened), keys):
                errors += filter(None, [result.error])
                if (output := result.output) and len(keys) == 1:
                    facts = history.metadata(opened, output)
                    version = dg.DataVersion(output.version)
                    yield dg.MaterializeResult(metadata=facts, data_version=version)
                elif output:  # as one result, every partition would get the same facts
                    context.log_event(history.materialization(opened, result.key, output, tags))
                    yield from context.op_execution_context.consume_events()
                for check, fault in result.faults.items():
                    yield dg.AssetCheckResult(**history.verdict(check, fault))
            history.report_statuses(Graph(opened), context.instance)
        if errors:
            raise all_of(errors)

    DEFINITIONS.append(asset)
