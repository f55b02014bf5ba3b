"""The model that is being served, which changes when its alias moves or the home's lists do."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

from assets.home import Home
from assets.withholding import all_withheld
from ml.errors import UserError
from ml.phrases import Phrases
from ml.progress import log
from ml.responder import Responder

_POLL_SECONDS = 1


class Served(NamedTuple):
    responder: Responder
    version: int | None  # in the registry


class Follower:
    def __init__(self, home: Path | None, model: str) -> None:
        self.model, self.home = model, Home.find(home)
        if not model.startswith("models:/"):
            self.served = self._load(None, all_withheld(self.home))
        else:
            from assets.tracking import mlflow_errors, use_mlflow

            with mlflow_errors():
                use_mlflow(home)
                self.served = self._load(self._resolve(), all_withheld(self.home))
        threading.Thread(target=self._follow, daemon=True).start()

    def _resolve(self) -> int:
        from mlflow import MlflowClient, MlflowException

        name, at, alias = self.model.removeprefix("models:/").partition("@")
        if not at:
            if not (number := name.rpartition("/")[2]).isdecimal():
                raise UserError(f"{self.model} names no version. Try models:/protoedit/1.")
            return int(number)
        try:
            return int(MlflowClient().get_model_version_by_alias(name, alias).version)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            raise UserError(
                f"The registry has no {self.model}. Build a model with `protoedit run`, "
                "or see `protoedit models list`."
            ) from error

    def _load(self, version: int | None, withheld: Phrases) -> Served:
        if version is None:
            responder = Responder.load(self.model, withheld=withheld)
        else:
            from assets.registry import downloaded

            name = self.model.partition("@")[0]
            with downloaded(
                f"{name}/{version}" if "@" in self.model else name, self.home
            ) as folder:
                responder = Responder.load(folder, withheld=withheld)
        responder.reply(responder.prototypes.pairs["context"][0].as_py())
        self.withheld = withheld
        return Served(responder, version)

    def _follow(self) -> None:
        """The old model answers until the new one has answered once, and for good if it cannot."""
        failures = 0
        while True:
            time.sleep(_POLL_SECONDS * 2 ** min(failures, 5))
            try:
                served = self.served.version
                version, withheld = served and self._resolve(), all_withheld(self.home)
                if version != served or withheld != self.withheld:
                    self.served = self._load(version, withheld)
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
