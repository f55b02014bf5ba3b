"""The MLflow model. MLflow stores this file and runs it on loading, so nothing is pickled."""

from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from ml import Responder, UserError


class ResponderModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.responder = Responder.load(context.artifacts["model"])

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        """A reply for each message, with the keys of `protoedit reply --json`.

        It takes a message, a list of them, or a table with one column or one named `context`.
        Beside that, a column `history` may hold each message's earlier turns, and `facts` a
        dictionary.
        """
        try:
            table = _table(model_input)
            answers = self.responder.answer(
                _messages(table), histories=_histories(table), facts=_facts(table), **params or {}
            )
            return [reply.to_dict() for (reply,) in answers]
        except UserError as error:  # as MLflow's own error, which its server answers with a 400
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _table(given: Any) -> pd.DataFrame:
    single = isinstance(given, str) or (
        isinstance(given, dict) and not pd.api.types.is_list_like(given.get("context"))
    )
    return pd.DataFrame([given] if single else given)


def _histories(table: pd.DataFrame) -> list[list[str]] | None:
    if not {"context", "history"} <= {*table}:
        return None
    return [
        [*map(str, each)] if pd.api.types.is_list_like(each) else [] for each in table["history"]
    ]


def _facts(table: pd.DataFrame) -> list[dict[str, Any]] | None:
    if not {"context", "facts"} <= {*table}:
        return None
    return [each if isinstance(each, dict) else {} for each in table["facts"]]


def _messages(table: pd.DataFrame) -> list[str]:
    if len(table.columns) > 1 and "context" not in table:
        raise UserError("The table has several columns. Name the one with the messages `context`.")
    column = table[["context"]] if "context" in table else table
    return column.fillna("").astype(str).to_numpy().ravel().tolist()


set_model(ResponderModel())
