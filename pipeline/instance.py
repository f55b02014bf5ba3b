"""The home's Dagster instance, whose history the command line and the UI share."""

import dagster as dg

from assets.crawl import crawl_files
from assets.home import Home
from assets.specs import CRAWL_FILES


def open_instance(home: Home) -> dg.DagsterInstance:
    return sync_partitions(home, dg.DagsterInstance.from_config(str(home.prepare_dagster())))


def sync_partitions(home: Home, instance: dg.DagsterInstance) -> dg.DagsterInstance:
    """Leaves it one partition for each file that is in `crawl/` now."""
    files, known = crawl_files(home), set(instance.get_dynamic_partitions(CRAWL_FILES))
    for gone in known - set(files):
        instance.delete_dynamic_partition(CRAWL_FILES, gone)
    if set(files) - known:
        instance.add_dynamic_partitions(CRAWL_FILES, files)
    return instance


def fail_killed_runs(instance: dg.DagsterInstance, tags: dict[str, str] | None = None) -> None:
    """Marks the runs in progress as failed. A dead one would hold its place in the queue."""
    status = dg.DagsterRunStatus
    begun = [status.NOT_STARTED, status.STARTING, status.STARTED, status.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=begun, tags=tags)):
        instance.report_run_failed(run, "Its process was killed.")
