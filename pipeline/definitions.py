"""What `workspace.yaml` loads. The home is `PROTOEDIT_HOME`, else `./protoedit-home`."""

import dagster as dg

from assets.defs.factory import DEFINITIONS
from assets.defs.resources import HomeResource
from assets.defs.sources import sources, up_to_date
from pipeline import automation, jobs

defs = dg.Definitions(
    assets=[*sources, *DEFINITIONS],
    asset_checks=[up_to_date],
    jobs=[
        *map(jobs.job_named, jobs.JOBS),
        automation.finish_forgetting,
        dg.define_asset_job("clean_files", ["cleaned_pairs"], description="Backfills of files."),
        dg.define_asset_job("answer_tests", ["replies"], description="Backfills of systems."),
    ],
    sensors=[automation.crawl_changes, automation.staleness],
    schedules=[automation.nightly_refresh, automation.nightly_retrain],
    resources={"home": HomeResource()},
    # One process, so that a run starts Spark and imports torch once.
    executor=dg.in_process_executor,
)
