"""Where networks run, at what precision, and how repeatably."""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def precision(device: torch.device, half: bool) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16, enabled=half and has_bfloat16(device))


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Have the same seed give the same run. A GPU otherwise adds in whatever order its threads finish."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats itself only with a fixed workspace
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def is_out_of_memory(error: BaseException) -> bool:
    """Torch's allocator for the CPU raises a plain RuntimeError, and so do CUDA's own libraries."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    signs = ("DefaultCPUAllocator", "out of memory", "bad_alloc", "ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
