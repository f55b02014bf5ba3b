"""The method: text, retrieval, models, training, decoding, systems and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ml.runtime import UserError

if TYPE_CHECKING:
    from ml.responder import Reply, Responder

__all__ = ["Reply", "Responder", "UserError"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that Spark workers and quick commands never import torch.
    if name in __all__:
        return getattr(import_module("ml.responder"), name)
    raise AttributeError(f"module 'ml' has no attribute {name!r}")
