"""What `run`, `refresh` and `backfill` do: say what is stale, and start one run of a named job.

The run is in this process, so no daemon is needed. Dagster is loaded only if there is work.
"""

import os
import sys
from collections.abc import Sequence
from typing import Any

from assets.build import REFRESHED, Graph, Key
from assets.home import Home, Request
from ml.lm.writer import is_installed, require_installed
from ml.runtime import UserError, log
from pipeline.console import working

LOCATION = "pipeline.definitions"  # Dagster's name for our code
_UNDER_THE_LOCK = {"started_by": "protoedit"}


def run(
    home: Home, assets: Sequence[str] = (), flags: Sequence[str] = (), rebuild: bool = False
) -> None:
    """With `rebuild`, the `assets` are built even if they are fresh."""
    with home.writing():
        home.feedback.gather()
        graph = Graph(home)
        if not (plan := graph.plan(graph.select(assets, flags), rebuild)):
            log.info("Everything is up to date.")
            return
        if Key("word_vectors") in plan and (file := graph.vectors_file()) and not file.is_file():
            raise UserError(f"There is no file {file}. Mend evaluation.vectors, or leave it empty.")
        if graph.settings.wants_lm:
            require_installed()
        elif "--all" in flags and not is_installed():
            log.info("The comparison goes without edit-lm, which needs the extra `lm`.")
        work = {"assets": [*assets], "flags": [*flags], "rebuild": rebuild}
        _launch(home, "compare" if flags else "retrain", {key.asset for key in plan}, work)


def refresh(home: Home, also: Sequence[str] = ()) -> None:
    """Bring new data to the replies without training. `forget` has it `also` build more."""
    with home.writing():
        home.feedback.gather()
        graph, assets = Graph(home), [*REFRESHED, *also]
        steps = {"new_prototypes", *(key.asset for key in graph.plan(graph.select(assets)))}
        _launch(home, "forget" if also else "refresh", steps, {"assets": assets})
        log.info("The prototypes are up to date.")


def finish_forgetting(home: Home, but: Request | None = None) -> Home:
    """What every command that writes to a home does first: each `forget` that was cut short.

    One that fails again stays, and stops no other work.
    """
    if any(request != but for request in Request.unfinished(home)):
        from assets.privacy.forget import forget

        with home.writing():
            for request in (each for each in Request.unfinished(home) if each != but):
                log.info("finishing a `forget` that was cut short")
                try:
                    forget(home, request, sys.modules[__name__])
                    log.info("It is finished. `protoedit forget` says where the text remains.")
                except UserError as error:
                    log.warning(f"It could not be finished. {error}")
    return home


def _launch(home: Home, name: str, steps: set[str], work: dict[str, Any]) -> None:
    """The caller holds the home's lock."""
    with working("loading Dagster, Spark and MLflow"):
        import dagster as dg
        from dagster._core import remote_origin as origins
        from dagster._core.execution.api import create_execution_plan, execute_run
        from sqlalchemy.exc import OperationalError

        from assets.history import fail_killed_runs, open_instance

        job = dg.build_reconstructable_job("pipeline.jobs", "job_named", (name,))
        definition = job.get_definition()

    os.environ["PROTOEDIT_HOME"] = str(home.path)  # and not in the run, which a copy may repeat
    quiet = {"console": {"config": {"log_level": "CRITICAL"}}}
    config = {"resources": {"work": {"config": work | {"gather": False}}}, "loggers": quiet}
    # With this the UI knows the job for its own, and can execute the run again.
    place = origins.RegisteredCodeLocationOrigin(LOCATION)
    origin = origins.RemoteJobOrigin(origins.RemoteRepositoryOrigin(place, "__repository__"), name)
    with open_instance(home) as instance:
        fail_killed_runs(instance, _UNDER_THE_LOCK)  # this process has the lock, so theirs are dead
        plan = create_execution_plan(definition, config, sorted(steps))
        started = instance.create_run_for_job(
            definition, plan, run_config=config, tags=_UNDER_THE_LOCK, remote_job_origin=origin
        )
        try:
            execute_run(job, started, instance, raise_on_error=True)
        except KeyboardInterrupt, dg.DagsterExecutionInterruptedError:
            log.info("Stopped. What was built is kept, and `protoedit run` carries on from there.")
            raise KeyboardInterrupt from None
        except OperationalError as error:
            cause = f"Dagster's history cannot be written: {error.orig}. Check the free disk space."
            raise UserError(cause) from error
