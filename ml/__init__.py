"""The method: text, retrieval, models, training, decoding, systems and evaluation."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ml.runtime import UserError

if TYPE_CHECKING:
    from ml.responder import Reply, Responder

__all__ = ["Reply", "Responder", "UserError"]

# Libraries read these as they are imported. ONNX Runtime would report its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# OpenMP's threads spin for long as they wait, which beside a busy process makes training four
# times slower.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "500")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that Spark workers and quick commands never import torch.
    if name in __all__:
        return getattr(import_module("ml.responder"), name)
    raise AttributeError(f"module 'ml' has no attribute {name!r}")
