"""Dagster's and MLflow's servers, started together and stopped together."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from assets.build import Graph
from assets.history import fail_killed_runs, open_instance, report_outputs
from assets.home.folder import MLFLOW_PORT, Home
from assets.registry.runs import use_mlflow
from ml.runtime import UserError, log
from pipeline.console import working
from pipeline.ports import LOOPBACK, listen
from pipeline.run import LOCATION

_DAGSTER_PORT = 3000
_GRACE_SECONDS = 15
_ENVIRONMENT = dict(os.environ)  # from before MLflow writes its tracking URI into it
_SETTINGS = {
    "DAGSTER_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several processes, for features not used here
    "PYTHONSAFEPATH": "1",
}


def run_servers(home: Home, dagster_port: int | None, mlflow_port: int | None) -> None:
    home.settings()  # a wrong setting is reported here, and not in a server's log
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            stack.enter_context(
                FileLock(home.prepare_dagster() / ".ui.lock").acquire(blocking=False)
            )
        except Timeout:
            raise UserError(f"`protoedit ui` is already running for {home.path}.") from None
        store, commands = use_mlflow(home.path), {}
        with listen(LOOPBACK, dagster_port, _DAGSTER_PORT) as held:
            ports = {"Dagster": held.getsockname()[1]}
            commands["Dagster"] = ["dagster", "dev", "--module-name", LOCATION]
            if not store.startswith("http"):  # else MLflow has a server of its own
                with listen(LOOPBACK, mlflow_port, MLFLOW_PORT) as second:
                    ports["MLflow"] = second.getsockname()[1]
                home.mlflow.mkdir(exist_ok=True)
                home.mlflow_port_file.write_text(str(ports["MLflow"]))
                backend = f"--backend-store-uri={store}"
                commands["MLflow"] = ["mlflow", "server", "--workers=1", backend]
        with open_instance(home) as instance:
            if not home.is_being_written():  # a live run would hold the lock
                fail_killed_runs(instance)
            report_outputs(Graph(home), instance)  # with their links to this port
        logs = {name: home.dagster / f"{name.lower()}-ui.log" for name in commands}
        servers = {
            name: stack.enter_context(_running(home, command, ports[name], logs[name]))
            for name, command in commands.items()
        }

        def watch() -> None:
            time.sleep(0.2)
            for name, server in servers.items():
                if server.poll() is not None:
                    raise UserError(f"{name}'s server has stopped. Its log is {logs[name]}.")

        with working("starting Dagster and MLflow"):
            while not all(map(_is_listening, ports.values())):
                watch()
        links = {"Dagster": None, "MLflow": home.mlflow_address()}
        links |= {name: f"http://{LOOPBACK}:{port}" for name, port in ports.items()}
        print("\n".join(f"{name:9}{link}" for name, link in links.items()), flush=True)
        log.info(f"Files that arrive in {home.crawl} are picked up. Ctrl-C stops everything.")
        while True:
            watch()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex((LOOPBACK, port))


@contextmanager
def _running(
    home: Home, command: list[str], port: int, log_file: Path
) -> Iterator[subprocess.Popen]:
    places = {"PROTOEDIT_HOME": str(home.path), "DAGSTER_HOME": str(home.prepare_dagster())}
    with log_file.open("w") as file:
        server = subprocess.Popen(
            [sys.executable, "-m", *command, "--host", LOOPBACK, "--port", str(port)],
            cwd=home.dagster,  # Dagster imports from here, so not from a folder with its own ml/
            env=_ENVIRONMENT | _SETTINGS | places,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        yield server
    finally:
        _stop_session(server.pid)


def _stop_session(leader: int) -> None:
    """The server and all that it started, runs included. They get time to say that they ended."""
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.SIG_IGN)  # a second Ctrl-C must not leave them behind
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while (left := _alive_in(leader)) and time.monotonic() < deadline:
        time.sleep(0.2)
    for process in left:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _alive_in(session: int) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
