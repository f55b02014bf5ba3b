"""What `run`, `refresh` and `backfill` build. Dagster is loaded only if there is work to do."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from assets.graph import Graph
from assets.home import Home
from assets.specs import INDEXES
from assets.store import Key
from assets.withholding import Request
from ml.errors import UserError
from ml.progress import log
from pipeline.console import working

if TYPE_CHECKING:
    from dagster import DagsterInstance


def finish_forgetting(home: Home) -> Home:
    """What everything that writes to a home does first."""
    if Request.unfinished(home):
        from pipeline import forgetting

        forgetting.finish(home)
    return home


def run(
    home: Home,
    assets: Sequence[str] = (),
    flags: Sequence[str] = (),
    instance: "DagsterInstance | None" = None,
) -> None:
    """Build what is stale. A Dagster job passes its own `instance`."""
    with home.writing():
        graph = Graph(home)
        if plan := graph.plan(graph.select(assets, flags)):
            _build(graph, instance, plan)
        else:
            log.info("Everything is up to date.")


def rebuild(home: Home, keys: Sequence[Key]) -> None:
    """These whether stale or not, after whatever of their inputs is."""
    with home.writing():
        graph = Graph(home)
        _build(graph, None, [key for key in graph.plan(keys) if key not in keys] + [*keys], keys)


def refresh(home: Home, instance: "DagsterInstance | None" = None) -> None:
    """Bring new data to the replies without training."""
    with home.writing():
        graph = Graph(home)
        plan = graph.plan(graph.select(INDEXES))
        with _dagster(home, instance) as opened:
            from pipeline import materializing

            materializing.build(home, opened, plan)
            materializing.refresh_responder(home, opened)
        log.info("The prototypes are up to date.")


def _build(
    graph: Graph, instance: "DagsterInstance | None", plan: list[Key], forced: Collection[Key] = ()
) -> None:
    if Key("word_vectors") in plan and (file := graph.vectors_file()) and not file.is_file():
        raise UserError(f"There is no file {file}. Mend evaluation.vectors, or leave it empty.")
    with _dagster(graph.home, instance) as opened:
        from pipeline import materializing

        materializing.build(graph.home, opened, plan, forced)


@contextmanager
def _dagster(home: Home, instance: "DagsterInstance | None") -> Iterator["DagsterInstance"]:
    with working("loading Dagster, Spark and torch"):
        from dagster import DagsterExecutionInterruptedError

        from pipeline import materializing  # noqa: F401 (it is what takes the time)
        from pipeline.instance import open_instance, sync_partitions

    try:
        with ExitStack() as stack:
            yield (
                sync_partitions(home, instance)
                if instance
                else stack.enter_context(open_instance(home))
            )
    except (KeyboardInterrupt, DagsterExecutionInterruptedError):
        log.info("Stopped. What was built is kept, and `protoedit run` carries on from there.")
        raise KeyboardInterrupt from None
