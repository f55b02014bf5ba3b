"""What `workspace.yaml` loads. The home is `PROTOEDIT_HOME`, else `./protoedit-home`."""

import dagster as dg

from assets.resources import HomeResource
from pipeline import automation
from pipeline.materializing import ALL_ASSETS

defs = dg.Definitions(
    assets=ALL_ASSETS,
    jobs=automation.JOBS,
    sensors=[automation.crawl_changes, automation.staleness],
    schedules=[automation.nightly_refresh, automation.nightly_retrain],
    resources={"home": HomeResource()},
    # One process, so that a run starts Spark and imports torch once.
    executor=dg.in_process_executor,
)
