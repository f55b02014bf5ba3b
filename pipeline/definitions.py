"""What `workspace.yaml` loads. The home is `PROTOEDIT_HOME`, else `./protoedit-home`."""

import dagster as dg

from assets import data, evaluation, indexes, networks, reporting
from assets.home import home_path
from assets.stored_asset import HomeResource

ALL_ASSETS = [
    asset
    for asset in dg.load_assets_from_modules([data, indexes, networks, evaluation, reporting])
    if isinstance(asset, dg.AssetsDefinition)
]

defs = dg.Definitions(
    assets=ALL_ASSETS,
    resources={"home": HomeResource(path=str(home_path()))},
    # One process, so that a run starts Spark and imports torch once.
    executor=dg.in_process_executor,
)
