"""The MLflow model. MLflow stores this file and runs it on loading, so nothing is pickled."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from ml import Responder


class ResponderModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.responder = Responder.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: list[str], params: dict[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        """A reply for each message, with the keys of `protoedit reply --json`."""
        return [reply.to_dict() for (reply,) in self.responder.answer(model_input, **params or {})]


set_model(ResponderModel())
