"""Where the networks run, and at what precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ml.runtime.errors import UserError


def choose_device(name: str = "auto") -> torch.device:
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = next(kind for kind, there in present.items() if there)
    if not present.get(name):
        raise UserError(f'torch finds no {name} device here. Set the device to "auto" or "cpu".')
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is tens of times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Stop glibc from returning each large tensor to the system, only to fault it in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    trim_threshold, most_mappings = -1, -4  # from malloc.h
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(most_mappings, 0)
    try:
        yield
    finally:
        libc.mallopt(trim_threshold, 64 << 20)
        libc.mallopt(most_mappings, 65_536)
        libc.malloc_trim(0)
