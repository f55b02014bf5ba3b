"""Which partitions a backfill takes."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from assets.build.graph import Graph
from assets.build.specs import FILES, requested_by
from assets.build.store import Key
from ml.runtime import UserError, unknown


def named(
    graph: Graph, asset: str, first: str | None, last: str | None, patterns: Sequence[str]
) -> list[Key]:
    """A range of files is by their names, and one of systems is in the report's order."""
    if asset not in graph.partitions:
        raise unknown("partitioned asset", asset, graph.partitions)
    graph.require_files()
    names = graph.partitions[asset]
    if asset == FILES:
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
    """Those that were never built, or whose last build failed."""
    return [
        k for k in keys if (missing and not graph.output(k)) or (failed and graph.store.failure(k))
    ]
