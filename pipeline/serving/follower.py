"""The model that is being served, which changes when its alias moves or the home's lists do."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

from assets.home import Home, all_withheld
from assets.responders import is_registered, open_responder
from ml.responder import Responder
from ml.runtime import log
from ml.text.phrases import Phrases

_POLL_SECONDS = 1


class Served(NamedTuple):
    responder: Responder
    version: int | None  # in the registry


class Follower:
    def __init__(self, home: Path | None, model: str) -> None:
        self.model, self.home = model, home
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
        responder = open_responder(self.home, model)
        responder.reply("hello")
        self.withheld = withheld
        return Served(responder, version)

    def _follow(self) -> None:
        """The old model answers until the new one has answered once, and for good if it cannot."""
        failures = 0
        while True:
            time.sleep(_POLL_SECONDS * 2 ** min(failures, 5))
            try:
                served, (model, version, withheld) = self.served.version, self._wanted()
                if version != served or withheld != self.withheld:
                    self.served = self._load(model, version, withheld)
                    log.info(
                        f"now serving version {version}"
                        if version != served
                        else "now following the home's new lists"
                    )
                failures = 0
            except Exception as error:
                if not failures:
                    log.warning(f"Still serving version {self.served.version}: {error}")
                failures += 1
