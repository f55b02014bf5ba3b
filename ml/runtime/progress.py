"""The product's logger, and progress lines for long loops."""

import logging
import time

log = logging.getLogger("protoedit")


class Progress:
    """Logs how far a loop has come, at most once every few seconds."""

    def __init__(self, what: str, total: int, seconds: float = 10) -> None:
        self.what, self.total, self.seconds = what, total, seconds
        self.done = self.skipped = 0
        self.started = self.logged = time.monotonic()

    def skip(self, count: int) -> None:
        """Work from before, which is no part of the rate."""
        self.done = self.skipped = count

    def advance(self, count: int) -> None:
        self.done += count
        now = time.monotonic()
        if now - self.logged >= self.seconds:
            self.logged = now
            rate = (self.done - self.skipped) / (now - self.started)
            log.info(f"{self.what}: {self.done:,} of {self.total:,}, {rate:,.0f} a second")
