"""The choice of device and precision."""

import torch

from canonode.errors import InputError

PRECISIONS = ("auto", "float32", "bfloat16")


def resolve_device(name: str | torch.device) -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a device that exists."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise InputError(f"device is {name!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    if kind == "cpu":
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {name!r}, but PyTorch sees {torch.cuda.device_count()} GPUs. Use 'auto' or 'cpu'."
        )
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def resolve_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The type of the big matrices. Emulated bfloat16 is slow, so "auto" asks the hardware."""
    if precision == "bfloat16" or (precision == "auto" and has_bfloat16(device)):
        return torch.bfloat16
    return torch.float32


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    probe = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return bool(probe and probe() and torch.backends.mkldnn.is_available())


def gathers_bfloat16(device: torch.device) -> bool:
    """Whether sparse products gain by it. They wait for memory, so they need no bfloat16 arithmetic."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def accumulator_dtype(dtype: torch.dtype) -> torch.dtype:
    """The type for sums over many rows, and for the small matrices made from them."""
    return torch.promote_types(dtype, torch.float32)
