"""What this machine can train on."""

import os

import cv2
import torch

from leafcurate.detectors.libraries.torch_internals import processor_has_bfloat16
from leafcurate.parallel.executors import cpu_count
from leafcurate.parallel.process import keep_freed_memory, owns_process
from leafcurate.schemas.errors import CurateError


def choose_device(asked: str | None = None) -> str:
    found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    found += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    device = "cuda:0" if asked == "cuda" else asked or found[0]
    for name in device.replace(",", ",cuda:").split(","):
        if name not in found:
            raise CurateError(f"there is no device {name}; this machine has {', '.join(found)}")
    return device


def tune_own_process() -> None:
    """Give the processor and the memory to torch. A user's program is left as it is."""
    if owns_process():
        keep_freed_memory()
        cv2.setNumThreads(0)  # its idle threads spin
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(cpu_count())


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and processor_has_bfloat16()


def reduced_precision(device: torch.device) -> torch.autocast:
    """Ultralytics' own autocast refuses a CPU, and downloads a model to check itself on a GPU."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
