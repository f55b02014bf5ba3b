"""The seam between edit-lm and a language model, wherever that runs."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Protocol

from ml.runtime import UserError
from ml.settings import LmSettings

Messages = list[dict[str, str]]  # each with a `role` and its `content`
LIBRARIES = ("onnx_ir", "onnxruntime_genai", "openai", "peft")


class Draft(NamedTuple):
    text: str
    is_whole: bool = True  # else it ran out of tokens


class Writer(Protocol):
    def __call__(self, messages: Messages, count: int, tokens: int) -> list[Draft]:
        """Up to `count` ways to go on, of about `tokens` at most. It may raise `UserError`."""


def is_installed() -> bool:
    return all(map(find_spec, LIBRARIES))


def require_installed() -> None:
    if not is_installed():
        raise UserError(
            "edit-lm needs the extra `lm`. In protoedit's checkout, run: "
            "pip install -c constraints.txt '.[lm]'"
        )


def open_writer(
    settings: LmSettings, device: str, revision: str = "", adapter: Path | None = None
) -> Writer:
    require_installed()
    if settings.url:
        from ml.lm.remote import OnServer

        return OnServer(settings)
    if not settings.model:
        raise UserError("lm.model is empty, as it is in a model built for a server. Set lm.url.")
    from ml.lm import local

    folder = local.fetched(settings.model, revision)
    return local.OnCpu(folder, adapter) if device == "cpu" else local.OnGpu(folder, adapter, device)
