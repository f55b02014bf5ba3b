"""Devices, workers, progress, errors and atomic writes."""

from importlib.util import find_spec

from ml.runtime.errors import UserError, all_of, unknown
from ml.runtime.files import atomic, digest, digest_of, require_unused
from ml.runtime.progress import Progress, log


def has_relevance() -> bool:
    """Whether that extra is installed. It is not loaded, so `status` can ask."""
    return bool(find_spec("sentence_transformers"))
