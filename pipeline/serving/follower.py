"""The model that is being served, which changes when its alias moves or the home's lists do."""

import threading
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

from assets.home import Home, all_withheld
from assets.responders import follow_approved, is_registered, open_responder
from ml.responder import Responder
from ml.runtime import UserError, log
from ml.systems import PLUS
from ml.text.phrases import Phrases

_POLL_SECONDS = 1


class Served(NamedTuple):
    responder: Responder
    version: int | None  # in the registry


class Follower:
    def __init__(self, home: Path | None, model: str, all_systems: bool) -> None:
        self.model, self.home, self._systems = model, home, None if all_systems else [PLUS]
        if is_registered(model):
            from assets.registry.runs import mlflow_errors, use_mlflow

            with mlflow_errors():
                use_mlflow(home)
                self.served = self._load(*self._wanted())
        else:
            self.served = self._load(*self._wanted())
        threading.Thread(target=self._follow, daemon=True).start()

    def _wanted(self) -> tuple[str, int | None, Phrases]:
        """The model, with its alias turned into a number, and the home's lists."""
        withheld = all_withheld(Home.find(self.home))
        if not is_registered(self.model):
            return self.model, None, withheld
        from assets.registry.versions import find

        return (version := find(self.model)).uri, version.number, withheld

    def _load(self, model: str, version: int | None, withheld: Phrases) -> Served:
        approved = self._approved_now()
        responder = open_responder(self.home, model, self._systems)
        responder.reply("hello")
        self.withheld, self.approved = withheld, approved
        return Served(responder, version)

    def _approved_now(self) -> list[tuple[int, int]]:
        """It changes whenever one of the files does."""
        home = Home.find(self.home)
        files = filter(Path.exists, (home.approved_file, home.hand_over_file) if home else ())
        return [(state.st_ctime_ns, state.st_size) for state in map(Path.stat, files)]

    def _follow_approved(self) -> None:
        """A file with a mistake gets one warning, and is read again when it next changes."""
        if (now := self._approved_now()) != self.approved and (home := Home.find(self.home)):
            self.approved = now
            follow_approved(self.served.responder, home, self.model)
            log.info("now following the home's approved answers")

    def _follow_model(self) -> None:
        """The old model answers until the new one has answered once, and for good if it cannot."""
        served, (model, version, withheld) = self.served.version, self._wanted()
        if version != served or withheld != self.withheld:
            self.served = self._load(model, version, withheld)
            what = (
                f"serving version {version}"
                if version != served
                else "following the home's new lists"
            )
            log.info(f"now {what}")

    def _follow(self) -> None:
        failures = 0
        for tick in count(1):
            time.sleep(_POLL_SECONDS)
            try:
                self._follow_approved()
            except (UserError, OSError) as error:
                log.warning(f"Still giving the earlier approved answers: {error}")
            if tick % 2 ** min(failures, 5):
                continue
            try:
                self._follow_model()
                failures = 0
            except Exception as error:
                if not failures:
                    log.warning(f"Still serving version {self.served.version}: {error}")
                failures += 1
