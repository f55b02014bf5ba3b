"""Devices, workers, progress, errors and atomic writes."""

from ml.runtime.errors import TooLittle, UserError, all_of, unknown
from ml.runtime.files import atomic, digest, digest_of, require_unused
from ml.runtime.progress import Progress, log
