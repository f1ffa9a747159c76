"""What this machine can train on."""

import ctypes
import platform

import loky
import torch

from leafcurate.schemas.errors import CurateError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(asked: str | None = None) -> str:
    found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    found += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    device = "cuda:0" if asked == "cuda" else asked or found[0]
    if missing := [name for name in device.replace(",", ",cuda:").split(",") if name not in found]:
        raise CurateError(f"there is no device {missing[0]}; this machine has {', '.join(found)}")
    return device


def use_whole_processor() -> None:
    torch.set_num_threads(loky.cpu_count())  # Ultralytics leaves one core idle
    keep_freed_memory()


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        # It returns each large tensor's memory to the system, and faulting it in again takes a fifth of a step.
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def reduced_precision(device: torch.device) -> torch.autocast:
    """Ultralytics' own autocast refuses a CPU, and downloads a model to check itself on a GPU."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
