"""Which partitions a backfill takes."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from assets.graph import Graph
from assets.specs import requested_by
from assets.store import Key
from ml.errors import UserError, unknown


def named(
    graph: Graph, asset: str, first: str | None, last: str | None, patterns: Sequence[str]
) -> list[Key]:
    """A range of files is by their names, and one of systems is in the report's order."""
    if asset not in graph.partitions:
        raise unknown("partitioned asset", asset, graph.partitions)
    graph.require_files()
    names = graph.partitions[asset]
    if asset == "cleaned_pairs":
        names = [n for n in names if n >= (first or "") and n[: len(last or "")] <= (last or "")]
    else:
        for end in {first, last} - {None, *names}:
            raise unknown("partition", str(end), names)
        names = names[names.index(first or names[0]) : names.index(last or names[-1]) + 1]
    if patterns:
        names = [n for n in names if any(n == each or fnmatchcase(n, each) for each in patterns)]
    if not names:
        raise UserError(f"No partition of {asset} is in that range and fits that pattern.")
    keys = [Key(asset, name) for name in names]
    if asset == "replies" and not (first or last or patterns):  # or it would train every network
        return [
            key
            for key in keys
            if not requested_by(key) or all(map(graph.store.current, graph.inputs(key)))
        ]
    return keys


def wanting(graph: Graph, keys: Sequence[Key], missing: bool, failed: bool) -> list[Key]:
    """Those that are missing, or that Dagster's history says failed last."""
    chosen = {key for key in keys if missing and graph.status(key).state == "missing"}
    if failed:
        from dagster import AssetKey

        from assets.stored_asset import PARTITIONS
        from pipeline.instance import open_instance

        asset, names = keys[0].asset, [key.name for key in keys]
        with open_instance(graph.home) as instance:
            states = (
                instance.get_status_by_partition(AssetKey(asset), names, PARTITIONS[asset]) or {}
            )
        chosen |= {
            Key(asset, name) for name, state in states.items() if state and state.name == "FAILED"
        }
    return [key for key in keys if key in chosen]
