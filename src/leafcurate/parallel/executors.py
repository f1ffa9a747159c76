"""Where every thread pool and worker process of leafcurate is started."""

import gc
import logging
import math
import os
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import loky
from loky.process_executor import ShutdownExecutorError

from leafcurate.parallel import process
from leafcurate.parallel.progress import progress_is_shown, show_progress
from leafcurate.schemas.errors import CurateError

T = TypeVar("T")

# What a future raises when its process was killed: by the system, or by us on leaving.
PROCESS_DIED = loky.BrokenProcessPool
PROCESS_STOPPED = ShutdownExecutorError

# loky restarts a worker that has grown by 300 MB, and warns of a leak. Ours grow that much on one large photo.
_NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_IDLE_SECONDS = 120  # workers outlast the pause between two steps of a job, and then free their memory
_LOWEST_PRIORITY = 19
_last_asked = -math.inf  # when the shared workers were last asked for


def cpu_count() -> int:
    """The cores that this process may use, which in a container or a batch job are fewer than the machine's."""
    return loky.cpu_count()


def thread_pool(limit: int | None = None) -> Executor:
    """For work that shares large arrays and releases the GIL, as numpy's and OpenCV's does. Use it in a `with`."""
    return ThreadPoolExecutor(limit or cpu_count())


def shared_workers(count: int) -> Any:
    """The processes behind `map_shards`. They stay between calls, because each takes 0.2 s to start."""
    global _last_asked
    _last_asked = time.monotonic()
    with process.ctrl_c_handler(signal.SIG_IGN):  # new processes inherit this, so none prints a traceback at its start
        executor = loky.get_reusable_executor(
            count,
            timeout=_IDLE_SECONDS,
            initializer=_start_shared_worker,
            initargs=(os.getpid(),),
            env=process.ONE_BLAS_THREAD | _NO_LEAK_CHECK,
        )
        executor.submit(int)
    return executor


def shared_workers_are_running() -> bool:
    return time.monotonic() - _last_asked < _IDLE_SECONDS


@contextmanager
def separate_process(*, background: bool = False) -> Iterator[Executor]:
    """One process, killed on leaving, which logs and shows progress if this one does.

    One in the `background` takes only idle cores, and draws no progress.
    """
    log_level = logging.getLogger("leafcurate").getEffectiveLevel()
    settings = (os.getpid(), background, progress_is_shown() and not background, log_level)
    executor = loky.ProcessPoolExecutor(1, initializer=_start_separate_process, initargs=settings, env=_NO_LEAK_CHECK)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def in_separate_process(work: Callable[[], T], if_it_dies: str) -> T:
    """Wait for its result. `if_it_dies` is what the user is told then."""
    with separate_process() as executor:
        try:
            return executor.submit(work).result()
        except PROCESS_DIED as error:
            raise CurateError(if_it_dies) from error


def _start_shared_worker(parent: int) -> None:
    import cv2

    process.claim_process(process.LARGE_PHOTOS)
    process.end_with_parent(parent)
    process.leave_ctrl_c_to_parent()
    cv2.setNumThreads(1)
    gc.freeze()


def _start_separate_process(parent: int, background: bool, with_progress: bool, log_level: int) -> None:
    process.claim_process()
    process.end_with_parent(parent)
    show_progress(with_progress)
    logger = logging.getLogger("leafcurate")
    logger.setLevel(log_level)
    logger.addHandler(logging.StreamHandler())
    if background:
        import psutil

        process.leave_ctrl_c_to_parent()
        psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", _LOWEST_PRIORITY))  # Windows has classes
