"""The choice of device and precision."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from canonode.errors import InputError

PRECISIONS = ("auto", "float32", "bfloat16")

_auto = ContextVar("auto_device", default="auto")


@contextmanager
def auto_meaning(name: str | torch.device) -> Iterator[None]:
    """Within this, the device "auto" is `name`. So parts without a device of their own follow the model's."""
    token = _auto.set(_meant(name))
    try:
        yield
    finally:
        _auto.reset(token)


def resolve_device(name: str | torch.device) -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a device that exists, and that torch has kernels for."""
    if (meant := _meant(name)) == "auto":
        if not (usable := usable_gpus()):
            return torch.device("cpu")
        meant = "cuda" if torch.cuda.current_device() in usable else f"cuda:{usable[0]}"
    kind, _, index = meant.partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise InputError(f"device is {name!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    if kind == "cpu":
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {name!r}, but PyTorch sees {torch.cuda.device_count()} GPUs. Use 'auto' or 'cpu'."
        )
    device = torch.device("cuda", int(index) if index else torch.cuda.current_device())
    if not _has_kernels(device.index):
        raise InputError(
            f"device is {name!r}, but {_lack_of_kernels(device.index)}. Install another build, or use 'cpu'."
        )
    return device


def usable_gpus() -> list[int]:
    return list(filter(_has_kernels, range(torch.cuda.device_count()))) if torch.cuda.is_available() else []


def device_notes(name: str | torch.device) -> tuple[str, ...]:
    """Why "auto" has passed over the machine's GPU, if it has."""
    if _meant(name) != "auto" or not torch.cuda.is_available() or usable_gpus():
        return ()
    return (f"The CPU was used, because {_lack_of_kernels(0)}. Install another build to use the GPU.",)


def _meant(name: str | torch.device) -> str:
    return _auto.get() if name == "auto" else str(name)


def _has_kernels(index: int) -> bool:
    """Machine code runs on later GPUs of its own generation, and PTX, which is "compute", on all later ones.

    Trying a kernel would take memory on each GPU, even those of other ranks.
    """
    capability = tuple(torch.cuda.get_device_capability(index))
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # ROCm names its builds in another way.
    return not builds or any(
        (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in builds
    )


def _lack_of_kernels(index: int) -> str:
    major, minor = torch.cuda.get_device_capability(index)
    return (
        f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)}, "
        f"whose compute capability is {major}.{minor}"
    )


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
