"""Runs the API until Ctrl-C or SIGTERM."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from assets.home import Home, all_withheld
from assets.home.feedback import Feedback
from ml.runtime import UserError, log
from pipeline.console import working
from pipeline.ports import listen
from pipeline.serving.access import Access
from pipeline.serving.api import make_app
from pipeline.serving.feedback import Listener
from pipeline.serving.follower import Follower
from pipeline.serving.monitoring import Metrics
from pipeline.serving.service import Service

_PORT = 8000
_TO_FINISH, _TO_EXIT = 4, 0.3  # seconds
_SWITCH = 0.0005  # seconds. A request takes Python's lock from a busy lane several times


def run_server(
    home: Path | None,
    model: str,
    host: str,
    port: int | None,
    min_confidence: float,
    all_systems: bool,
    origins: Sequence[str],
    feedback: Path | None,
) -> None:
    with listen(host, port, _PORT) as listener:
        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        access = Access.of(name, ip_address(address).is_loopback, origins)
        store = _store(opened := Home.find(home), feedback)
        with working(f"loading {model}"):
            follower = Follower(home, model, all_systems)
        follower.served.responder.choose(None, min_confidence)
        metrics = Metrics(lambda: follower.served.version, store)
        hears = Listener(store, lambda: all_withheld(opened))
        app = make_app(Service(follower, hears, metrics, min_confidence), access)
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=_TO_FINISH,
        )
        server = uvicorn.Server(config)
        signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn raises it again when it is done
        sys.setswitchinterval(_SWITCH)
        print(f"http://{name}:{port}", flush=True)
        log.info(f"Serving {model}. Ctrl-C stops it.")
        server.run([listener])
    # A lane may be waiting for a language model, for a client that has been let go.
    (watchdog := threading.Timer(_TO_EXIT, os._exit, [0])).daemon = True
    watchdog.start()


def _store(home: Home | None, folder: Path | None) -> Feedback | None:
    if home and folder and folder.resolve() != home.feedback.folder:
        raise UserError(
            f"Feedback goes to {home.feedback.folder}, where `refresh` and `forget` find it. "
            "Leave out --feedback, which is for a server with no home."
        )
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        return Feedback(folder)
    return home.feedback if home else None
