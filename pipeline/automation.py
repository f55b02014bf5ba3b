"""The jobs, and the sensors and schedules that start them. No change, no run."""

import hashlib
from typing import Any

import dagster as dg

from assets.crawl import file_states, unsettled_files
from assets.events import changed_freshness
from assets.graph import Graph
from assets.home import Home
from assets.resources import HomeResource
from assets.withholding import Request
from ml.errors import UserError
from pipeline import runner
from pipeline.instance import sync_partitions

_SECONDS = 5  # between a sensor's looks
_UNCHANGED = "Nothing has changed."
_ON = dg.DefaultSensorStatus.RUNNING


@dg.op
def refresh_prototypes(context: dg.OpExecutionContext, home: HomeResource) -> None:
    runner.refresh(runner.finish_forgetting(home.open()), context.instance)


@dg.op
def build_what_is_stale(context: dg.OpExecutionContext, home: HomeResource) -> None:
    runner.run(runner.finish_forgetting(home.open()), instance=context.instance)


@dg.job
def refresh() -> None:
    """Cleans changed files, rebuilds the indexes, and registers the same weights with them."""
    refresh_prototypes()


@dg.job
def retrain() -> None:
    """Builds whatever is stale, as `protoedit run` does. New weights become the challenger."""
    build_what_is_stale()


JOBS: list[Any] = [
    refresh,
    retrain,
    dg.define_asset_job("clean_files", ["cleaned_pairs"], description="For backfills of files."),
    dg.define_asset_job("answer_tests", ["replies"], description="For backfills of systems."),
]


def _reason_to_wait(home: Home, retraining: bool = False) -> str:
    graph = Graph(home)
    if not graph.partitions["cleaned_pairs"]:
        return "crawl/ has no files."
    if unsettled := unsettled_files(home):
        return f"Waiting for {', '.join(unsettled)}, which may still be being written."
    changed = graph.plan(graph.select([])) if retraining else graph.needs_refresh()
    return "" if changed or Request.unfinished(home) else _UNCHANGED


@dg.sensor(job=refresh, minimum_interval_seconds=_SECONDS, default_status=_ON)
def crawl_changes(
    context: dg.SensorEvaluationContext, home: HomeResource
) -> dg.RunRequest | dg.SkipReason:
    """Refreshes the prototypes when the blocklist or a file in crawl/ is new, changed or gone."""
    try:
        opened = home.find()
        sync_partitions(opened, context.instance)
        # Each state of the folder gets one try, so a bad file fails one run and not one a tick.
        graph = Graph(opened)
        watched = (
            file_states(opened),
            graph.settings.files,
            graph.withholding(),
            Request.unfinished(opened),
        )
        state = hashlib.sha256(repr(watched).encode()).hexdigest()
        if state == context.cursor:
            return dg.SkipReason(_UNCHANGED)
        if opened.is_being_written():
            return dg.SkipReason("Another run is writing to the home.")
        if reason := _reason_to_wait(opened):
            if reason == _UNCHANGED:
                context.update_cursor(state)
            return dg.SkipReason(reason)
    except (UserError, FileNotFoundError) as error:  # or a file went while it was looked at
        return dg.SkipReason(str(error))
    context.update_cursor(state)
    return dg.RunRequest()


@dg.sensor(minimum_interval_seconds=2 * _SECONDS, default_status=_ON)
def staleness(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SensorResult:
    """Keeps each asset's check `up_to_date` in step with `protoedit status`."""
    try:
        opened = home.find()
        changed = (
            [] if opened.is_being_written() else changed_freshness(Graph(opened), context.instance)
        )
    except (UserError, FileNotFoundError) as error:
        return dg.SensorResult(skip_reason=str(error))
    return dg.SensorResult(asset_events=[*changed])


@dg.schedule(
    cron_schedule="0 2 * * *", job=refresh, default_status=dg.DefaultScheduleStatus.RUNNING
)
def nightly_refresh(home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """The sensor's check once a night, which also retries a refresh that failed."""
    reason = _reason_to_wait(home.find())
    return dg.SkipReason(reason) if reason else dg.RunRequest()


@dg.schedule(cron_schedule="0 3 * * *", job=retrain)
def nightly_retrain(home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """Retrains if anything is stale. It is off until you start it."""
    reason = _reason_to_wait(home.find(), retraining=True)
    return dg.SkipReason(reason) if reason else dg.RunRequest()
