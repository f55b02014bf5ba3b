"""numba's compiler, with its cache wherever that can be kept."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Any:
    """In a read-only install, for a user with no home folder, each process compiles for itself."""
    kernel = njit(nogil=True)(function)
    with suppress(RuntimeError):  # numba has found no folder that it may write to
        kernel.enable_caching()
    return kernel
