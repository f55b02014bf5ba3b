"""The terminal. Results go to standard output, and all else to standard error."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from ml.runtime import log

# Users' text is never read as markup, and lines are left whole for pipes.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
_SILENCE = 15  # seconds, after which a step says that it is still at work


class _Handler(logging.Handler):
    spoke = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.say(f"warning: {record.getMessage()}", "yellow")
        else:
            self.say(record.getMessage())

    def say(self, line: str, style: str | None = None) -> None:
        self.spoke = time.monotonic()
        err.print(line, style=style)


_handler = _Handler()


def show_progress() -> None:
    log.addHandler(_handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger().addHandler(logging.NullHandler())  # py4j logs a traceback for Ctrl-C


@contextmanager
def working(what: str) -> Iterator[None]:
    """A spinner on a terminal, and anywhere a line whenever the work has been silent for long."""
    done, started = threading.Event(), time.monotonic()

    def break_silence() -> None:
        while not done.wait(1):
            if time.monotonic() - max(_handler.spoke, started) >= _SILENCE:
                _handler.say(f"{what}: {time.monotonic() - started:.0f} s so far")

    threading.Thread(target=break_silence, daemon=True).start()
    try:
        with err.status(Text(what)):
            yield
    finally:
        done.set()
