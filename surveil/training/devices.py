"""What differs between training on a CPU and on a CUDA GPU."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch

from surveil.core.arrays import Array
from surveil.errors import UsageError


def open_device(name: str) -> torch.device:
    if name == "cuda":
        if not torch.cuda.is_available():
            raise UsageError(
                "--device cuda: PyTorch finds no CUDA GPU. Check its driver, or use --device cpu."
            )
        torch.backends.cudnn.benchmark = True
    return torch.device(name)


def supports_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=supports_bfloat16(device))


def compile_for[T: Callable[..., Any]](device: torch.device, function: T) -> T:
    """Compile `function` for a GPU only: for a CPU, PyTorch needs a C++ compiler."""
    return cast(T, torch.compile(function, dynamic=False)) if device.type == "cuda" else function


def to_device(device: torch.device, *arrays: Array) -> list[torch.Tensor]:
    """Copy `arrays` without waiting for the device's queue. Floating-point values become float32."""
    tensors = [
        torch.from_numpy(np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None))
        for array in arrays
    ]
    if device.type == "cpu":
        return tensors
    return [tensor.pin_memory().to(device, non_blocking=True) for tensor in tensors]
