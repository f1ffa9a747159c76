"""What this machine can train on: the device, its precision and memory layout, and the workers that feed it."""

import logging
import os
import shutil
import sys
import warnings
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import cv2
import torch

from leafcurate.detectors.libraries.torch_internals import processor_has_bfloat16
from leafcurate.parallel.executors import cpu_count
from leafcurate.parallel.process import keep_freed_memory, owns_process
from leafcurate.schemas.errors import CurateError

_NEWEST_BUILD = "cu130"  # of torch, as on PyPI for Linux
_OLDEST_BUILD = "cu126"  # for drivers before 580, and cards before Turing
_BFLOAT16_CAPABILITY = 8  # Ampere. Older cards only emulate it
_FLOAT16_CAPABILITY = 7  # Volta and Turing, such as a T4. Older cards are no faster in it than in float32
_MOST_LOADER_WORKERS = 8  # for each GPU, as in Ultralytics
# cuBLAS and cuDNN allocate for themselves, and have their own words. Ultralytics takes the same for lack of memory.
_MEMORY_ERRORS = (
    "out of memory",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "CUDNN_STATUS_INTERNAL_ERROR",
    "unable to find an engine",
)

_log = logging.getLogger(__name__)


class UnusableCard(NamedTuple):
    name: str
    reason: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.name} cannot be used: {self.reason}. {self.remedy}"


class Hardware(NamedTuple):
    """What a run takes unless it is told otherwise."""

    device: str  # cpu, mps or cuda:N
    name: str
    precision: str  # of training
    passed_over: list[UnusableCard]


def describe_hardware() -> Hardware:
    passed_over: list[UnusableCard] = []
    for card in _cards():
        fault = _fault_of(card)
        if not fault:
            return Hardware(card, torch.cuda.get_device_name(card), choose_precision(card), passed_over)
        passed_over.append(fault)
    if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):  # the driver installs that program
        reason = f"torch {torch.__version__} was built without CUDA"
        passed_over.append(UnusableCard("The NVIDIA card", reason, f"Run: {_install_line(_NEWEST_BUILD)}"))
    if torch.backends.mps.is_available():
        return Hardware("mps", "Apple's GPU", choose_precision("mps"), passed_over)
    return Hardware("cpu", f"{cpu_count()} processor cores", choose_precision("cpu"), passed_over)


def choose_device(asked: str | None = None) -> str:
    """The best device that works, or the one asked for if it does."""
    if not asked:
        hardware = describe_hardware()
        for card in hardware.passed_over:
            _warn_once(str(card))
        return hardware.device
    found = [*_cards(), "mps", "cpu"] if torch.backends.mps.is_available() else [*_cards(), "cpu"]
    device = "cuda:0" if asked == "cuda" else asked
    for name in device.replace(",", ",cuda:").split(","):
        if name not in found:
            missing = f"there is no device {name}; this machine has {', '.join(found)}"
            raise CurateError(". ".join([missing, *map(str, describe_hardware().passed_over)]))
        fault = _fault_of(name) if name.startswith("cuda") else None
        if fault:
            raise CurateError(str(fault))
    return device


def _cards() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def _fault_of(card: str) -> UnusableCard | None:
    """torch also counts a card whose driver is too old for it, or for which it has no code. Only a sum shows that."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error, at length
            torch.ones(2, device=card).sum().item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        reason = str(error).strip().splitlines()[0].partition(". ")[0].rstrip(".")
        if is_out_of_memory(error) or "busy" in reason:
            return UnusableCard(card, reason, "Close the programs that use it, which `nvidia-smi` lists")
        remedy = f"This torch needs CUDA {torch.version.cuda}. Update the driver, or for an older driver or card run"
        return UnusableCard(card, reason, f"{remedy}: {_install_line(_OLDEST_BUILD)}")
    return None


def _install_line(build: str) -> str:
    """Without --force-reinstall, pip keeps the build that it has."""
    pinned = " ".join(f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "torchvision"))
    return f"pip install --force-reinstall {pinned} --index-url https://download.pytorch.org/whl/{build}"


@cache
def _warn_once(message: str) -> None:
    _log.warning("%s", message)


def choose_precision(device: str, asked: str | None = None) -> str:
    """Unless asked, the fastest for training on it. float16 has little range, so it needs loss scaling."""
    fastest = _fastest_precision(device)
    if asked == "bfloat16" and device != "cpu" and fastest != asked:
        raise CurateError(f"{device} has no bfloat16: leave out --precision, and it trains in {fastest}")
    return asked or fastest


def _fastest_precision(device: str) -> str:
    if not device.startswith("cuda"):
        return "bfloat16" if device == "cpu" and processor_has_bfloat16() else "float32"
    capability = min(torch.cuda.get_device_capability(int(index))[0] for index in _card_numbers(device))
    if capability >= _BFLOAT16_CAPABILITY:
        return "bfloat16"
    return "float16" if capability >= _FLOAT16_CAPABILITY else "float32"


def _card_numbers(device: str) -> list[str]:
    return (device.partition(":")[2] or "0").split(",")


def reduced_precision(device: torch.device, precision: str | None = None) -> torch.autocast:
    """Ultralytics' own autocast refuses a CPU, and downloads a model to check itself on a GPU."""
    precision = precision or choose_precision(str(device))
    if precision == "float32":
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, getattr(torch, precision))


def memory_format(device: torch.device) -> torch.memory_format:
    """For weights and images alike, since a convolution runs channels-last if either is.

    Ultralytics found that layout to give wrong numbers on Apple's GPU, and a third of the speed with CUDA on Windows.
    """
    avoided = device.type == "mps" or (device.type == "cuda" and sys.platform == "win32")
    return torch.contiguous_format if avoided else torch.channels_last


def choose_loader_workers(device: str, asked: int | None = None) -> int:
    """For each GPU. A CPU that trains has no core to spare."""
    if asked is not None:
        return asked
    return 0 if device == "cpu" else min(cpu_count() // len(_card_numbers(device)), _MOST_LOADER_WORKERS)


def is_out_of_memory(error: Exception) -> bool:
    return any(words in str(error) for words in _MEMORY_ERRORS)


def keep_to_card_memory(device: torch.device) -> None:
    """On Windows, NVIDIA's driver spills a batch that is too large into main memory, and crawls instead of failing."""
    if device.type == "cuda" and sys.platform == "win32" and owns_process():
        free, total = torch.cuda.mem_get_info(device)
        within_reach = free + torch.cuda.memory_reserved(device)
        torch.cuda.set_per_process_memory_fraction(min(within_reach / total, 1.0), device)


def tune_own_process() -> None:
    """Give the processor and the memory to torch. A user's program is left as it is."""
    if owns_process():
        keep_freed_memory()
        cv2.setNumThreads(0)  # its idle threads spin
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(cpu_count())
