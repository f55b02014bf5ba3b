"""Runs the API until Ctrl-C."""

from ipaddress import ip_address
from pathlib import Path

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ml.runtime import log
from pipeline.console import working
from pipeline.ports import listen
from pipeline.serving.api import make_app
from pipeline.serving.follower import Follower

_PORT = 8000


def run_server(
    home: Path | None, model: str, host: str, port: int | None, min_confidence: float
) -> None:
    with listen(host, port, _PORT) as listener:
        with working(f"loading {model}"):
            follower = Follower(home, model)
        follower.served.responder.choose(None, min_confidence)
        app = make_app(follower, min_confidence)
        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        if ip_address(address).is_loopback:
            # Or any web page could read replies, by pointing its own name at this address.
            app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", name])
        else:
            log.warning("There is no login: whoever reaches this port can read training text.")
        print(f"http://{name}:{port}", flush=True)
        log.info(f"Serving {model}. Ctrl-C stops it.")
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_keep_alive=60)
        uvicorn.Server(config).run([listener])
