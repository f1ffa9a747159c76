"""Settings of a whole process. Only the command line and our own workers take them: a user's program keeps its own.

This module loads at every start of the command line, so it imports nothing heavy.
"""

import ctypes
import gc
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# The idle threads of OpenBLAS spin, on cores that the workers need. It reads this when numpy is imported.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # imports and tables make many objects and few cycles
_PARENT_CHECK_SECONDS = 0.2

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_LARGEST_MMAP_THRESHOLD = 32 << 20  # glibc refuses more
SMALL_IMAGES = 2 * _LARGEST_MMAP_THRESHOLD  # larger blocks are tables, which should go back to the system
LARGE_PHOTOS = 160 << 20  # a 12-megapixel photo and three working copies
TENSORS = 2**31 - 1  # the most that glibc takes

_claimed = False


def claim_process(kept_bytes: int = SMALL_IMAGES) -> None:
    """Say that this process runs nothing but leafcurate, and tune it for that."""
    global _claimed
    _claimed = True
    for name, value in ONE_BLAS_THREAD.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    keep_freed_memory(kept_bytes)


def owns_process() -> bool:
    """False inside a user's program, whose thread counts, allocator and environment are not ours to change."""
    return _claimed


def keep_freed_memory(kept_bytes: int = TENSORS) -> None:
    """Have glibc keep up to that much freed memory for reuse. In a user's program this does nothing.

    Left alone, it returns each image's or tensor's memory to the system. Faulting it in again costs as much as
    decoding the image, or a fifth of a training step.
    """
    if not owns_process() or platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(_M_TRIM_THRESHOLD, kept_bytes)
    if kept_bytes > SMALL_IMAGES:
        libc.mallopt(_M_MMAP_MAX, 0)
    else:
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)


def end_with_parent(parent: int) -> None:
    """End this worker when its parent does, even if the parent is killed."""

    def watch() -> None:
        _wait_for_parent(parent)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _wait_for_parent(parent: int) -> None:
    if sys.platform == "win32":  # where an orphan keeps its parent's id
        import psutil

        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:  # it changes even while nobody has reaped the parent
            time.sleep(_PARENT_CHECK_SECONDS)


def leave_ctrl_c_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def ctrl_c_handler(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C so for a while, and then as before."""
    if threading.current_thread() is not threading.main_thread():  # only that one may set a handler
        yield
        return
    earlier = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)
