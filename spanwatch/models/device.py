"""Whether the networks run on a GPU. Without one torch is not loaded, which spares seconds and memory."""

import ctypes
from functools import cache

from spanwatch.config import Device
from spanwatch.errors import InputError


def chosen_gpu(setting: Device) -> str | None:
    """The name by which torch knows the GPU to use, or None for the CPU."""
    if setting != "cpu" and _has_gpu():
        return "cuda"
    if setting == "cuda":
        raise InputError(
            'device = "cuda", but torch finds no NVIDIA GPU; check its driver, and that torch is built '
            'for CUDA, or set device = "auto"'
        )
    return None


@cache
def _has_gpu() -> bool:
    try:
        if ctypes.CDLL("libcuda.so.1").cuInit(0):  # the driver reports an error where it finds no device
            return False
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
