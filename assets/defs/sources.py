"""What the pipeline reads and never builds, and the check that sees it change."""

from collections.abc import Iterator

import dagster as dg

from assets.build import ASSETS, Graph
from assets.defs.resources import HomeResource
from assets.history import SOURCES, UP_TO_DATE, freshness

sources = [
    dg.AssetSpec(name, description=about, group_name="sources") for name, about in SOURCES.items()
]


@dg.multi_asset_check(
    specs=[dg.AssetCheckSpec(UP_TO_DATE, asset=n, description=freshness.__doc__) for n in ASSETS],
    can_subset=True,
)
def up_to_date(
    context: dg.AssetCheckExecutionContext, home: HomeResource
) -> Iterator[dg.AssetCheckResult]:
    graph = Graph(home.find())
    for key in context.selected_asset_check_keys:
        status = graph.asset_status(key.asset_key.path[0])
        yield dg.AssetCheckResult(asset_key=key.asset_key, **freshness(status))
