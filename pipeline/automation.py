"""The sensors and schedules that start the jobs. No change, no run."""

import dagster as dg
from mlflow import MlflowException

from assets.build import Graph
from assets.defs.resources import HomeResource
from assets.history import report_statuses, sync_partitions
from assets.home import Home, Request
from assets.home.crawl import file_states, unsettled_files
from assets.registry.champion import note_champion
from ml.runtime import UserError, digest_of
from pipeline import run
from pipeline.jobs import job_named

_SECONDS = 5  # between a sensor's looks
_UNCHANGED = "Nothing has changed."
_ON = dg.DefaultSensorStatus.RUNNING
refresh, retrain = job_named("refresh"), job_named("retrain")


@dg.op
def forget_again(home: HomeResource) -> None:
    run.finish_forgetting(home.open())


@dg.job
def finish_forgetting() -> None:
    """Finishes each `protoedit forget` that was cut short."""
    forget_again()


def _reason_to_wait(home: Home, retraining: bool = False, nightly: bool = True) -> str:
    """Feedback comes all day, so it starts only a nightly run."""
    graph = Graph(home)
    if not graph.has_data:
        return "crawl/ has no files."
    if unsettled := unsettled_files(home):
        return f"Waiting for {', '.join(unsettled)}, which may still be being written."
    changed = graph.plan(graph.select([])) if retraining else graph.needs_refresh()
    return "" if changed or (nightly and home.feedback.has_news()) else _UNCHANGED


@dg.sensor(jobs=[refresh, finish_forgetting], minimum_interval_seconds=_SECONDS, default_status=_ON)
def crawl_changes(
    context: dg.SensorEvaluationContext, home: HomeResource
) -> dg.RunRequest | dg.SkipReason:
    """Refreshes the prototypes when a list or a file in crawl/ is new, changed or gone."""
    try:
        sync_partitions(graph := Graph(opened := home.find()), context.instance)
        # Each state of the folder gets one try, so a bad file fails one run and not one a tick.
        requests = Request.unfinished(opened)
        lists = graph.lists | graph.approved
        state = digest_of(repr([file_states(opened), graph.settings.files, lists, requests]))
        if state == context.cursor:
            return dg.SkipReason(_UNCHANGED)
        if opened.is_being_written():
            return dg.SkipReason("Another run is writing to the home.")
        if not requests and (reason := _reason_to_wait(opened, nightly=False)):
            if reason == _UNCHANGED:
                context.update_cursor(state)
            return dg.SkipReason(reason)
    except (UserError, FileNotFoundError) as error:  # or a file went while it was looked at
        return dg.SkipReason(str(error))
    context.update_cursor(state)
    return dg.RunRequest(job_name=(finish_forgetting if requests else refresh).name)


@dg.sensor(minimum_interval_seconds=2 * _SECONDS, default_status=_ON)
def staleness(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SkipReason:
    """Observes the sources, and keeps each check `up_to_date` in step with `protoedit status`."""
    try:
        report_statuses(Graph(opened := home.find()), context.instance)
        note_champion(opened)
    except (UserError, FileNotFoundError, MlflowException) as error:
        return dg.SkipReason(str(error))
    return dg.SkipReason("It only reports.")


@dg.schedule(
    cron_schedule="0 2 * * *", job=refresh, default_status=dg.DefaultScheduleStatus.RUNNING
)
def nightly_refresh(home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """The sensor's check once a night, which takes in feedback and retries a failed refresh."""
    reason = _reason_to_wait(home.find())
    return dg.SkipReason(reason) if reason else dg.RunRequest()


@dg.schedule(cron_schedule="0 3 * * *", job=retrain)
def nightly_retrain(home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """Retrains if anything is stale. It is off until you start it."""
    reason = _reason_to_wait(home.find(), retraining=True)
    return dg.SkipReason(reason) if reason else dg.RunRequest()
