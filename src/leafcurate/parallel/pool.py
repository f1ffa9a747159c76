"""The one seam through which per-image work runs: in this process and its helpers, or on a Ray cluster."""

import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2
import loky
import numpy as np
from threadpoolctl import threadpool_limits

from leafcurate.parallel.progress import counting
from leafcurate.schemas.errors import UsageError, WorkerDied

Row = TypeVar("Row")
Result = TypeVar("Result")
Work = Callable[[Sequence[Row]], Sequence[Result]]

_PROBE_ROWS = 2
_WORTH_A_POOL_SECONDS = 0.4  # a helper takes half of this to start
_SHARD_SECONDS = 0.05
_MOST_SHARD_ROWS = 500
_ENOUGH_SHARDS = 10_000  # a cluster takes only some thousands a second
_SHARDS_AHEAD = 3  # for each helper
_SURELY_POOLED_ROWS = 1000
# Left alone, glibc returns each image's memory to the system, and faulting it in again costs as much as decoding.
WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(160 << 20)}

# loky replaces a worker that has grown by 300 MB, as one with large photos does. No work is lost.
warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", UserWarning)


class Workers(NamedTuple):
    limit: int | None = None
    ray: str | None = None  # a cluster's address
    shared: tuple[Path, ...] = ()  # what every node of it must see

    @property
    def local(self) -> int:
        return self.limit or loky.cpu_count()

    def sharing(self, *paths: Path) -> "Workers":
        return self._replace(shared=tuple(path.resolve() for path in paths))


EVERY_CORE = Workers()


class LazyRows(Sequence[Row]):
    """Rows too large to hold all at once: each is made when its shard is sent."""

    def __init__(self, count: int, make: Callable[[int], Row]) -> None:
        self._numbers, self._make = range(count), make

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return list(map(self._make, self._numbers[index])) if isinstance(index, slice) else self._make(index)


def choose_workers(limit: int | None, ray: str | None) -> Workers:
    """A wrong choice is refused before any work, however small the job."""
    if limit is not None and limit < 1:
        raise UsageError("workers must be 1 or more")
    if ray is not None:
        from leafcurate.parallel.cluster import connect

        connect(ray)
    return Workers(limit, ray)


def map_shards(work: Work[Row, Result], rows: Sequence[Row], label: str, workers: Workers = EVERY_CORE) -> list[Result]:
    """Apply `work` to the rows a shard at a time, and join its results in order.

    Send paths, not pixels. A shard may run twice, so `work` must give the same files and results each time.
    """
    with stream_shards(work, rows, label, workers) as shards:
        return [result for results in shards for result in results]


@contextmanager
def stream_shards(
    work: Work[Row, Result], rows: Sequence[Row], label: str, workers: Workers
) -> Iterator[Iterator[Sequence[Result]]]:
    """Each shard's results, in order, as they come. No helper goes on working after an error."""
    shards = _run(work, rows, workers)

    def counted() -> Iterator[Sequence[Result]]:
        for count, results in shards:
            advance(count)
            yield results

    with counting(label, len(rows)) as advance, closing(shards):
        yield counted()


def warm_up(work: Work[Any, Any], rows: int, workers: Workers) -> None:
    """Let the helpers start and import `work` while the caller is still preparing that many rows."""
    if rows >= _SURELY_POOLED_ROWS and not workers.ray and (helpers := workers.local - 1):
        executor = _executor(helpers)
        for _ in range(helpers):
            executor.submit(work, [])


def _run(
    work: Work[Row, Result], rows: Sequence[Row], workers: Workers
) -> Generator[tuple[int, Sequence[Result]], None, None]:
    np.empty(31 << 20, np.uint8)  # once it has freed a large block, glibc keeps freed blocks up to that size
    # A row takes from a tenth of a millisecond to a second, so the first few are timed. The very first warms up.
    yield len(rows[:1]), work(rows[:1])
    started = time.perf_counter()
    probe, rest = rows[1 : 1 + _PROBE_ROWS], range(1 + _PROBE_ROWS, len(rows))
    probed = work(probe)
    row_seconds = max((time.perf_counter() - started) / _PROBE_ROWS, 1e-5)
    yield len(probe), probed
    size = min(max(round(_SHARD_SECONDS / row_seconds), len(rest) // _ENOUGH_SHARDS, 1), _MOST_SHARD_ROWS)
    shards = (rows[start : start + size] for start in rest[::size])
    if workers.ray and rest:
        from leafcurate.parallel.cluster import run_on_cluster

        with redirect_stdout(sys.stderr):  # where Ray's warnings, such as of a lost node, belong
            yield from run_on_cluster(work, shards, workers.limit, workers.shared)
    elif workers.local == 1 or (len(rows) < _SURELY_POOLED_ROWS and row_seconds * len(rest) < _WORTH_A_POOL_SECONDS):
        yield from ((len(shard), work(shard)) for shard in shards)
    else:
        with _on_one_core():
            yield from _with_helpers(work, shards, workers.local - 1)


def _with_helpers(
    work: Work[Row, Result], shards: Iterator[Sequence[Row]], helpers: int
) -> Iterator[tuple[int, Sequence[Result]]]:
    """This process takes a shard itself whenever the helpers have enough: it has no start-up to pay for."""
    executor = _executor(helpers)
    queue: deque[tuple[int, Future[Sequence[Result]]]] = deque()
    try:
        for shard in shards:
            if sum(not future.done() for _, future in queue) < _SHARDS_AHEAD * helpers:
                queue.append((len(shard), executor.submit(work, shard)))
            else:
                queue.append((len(shard), Future()))
                queue[-1][1].set_result(work(shard))
            while queue and queue[0][1].done():
                count, future = queue.popleft()
                yield count, future.result()
        yield from ((count, future.result()) for count, future in queue)
    except loky.BrokenProcessPool as error:
        raise WorkerDied("a worker process died (out of memory?); nothing was changed. Try fewer --workers") from error
    except BaseException:
        executor.shutdown(kill_workers=True)  # or they would go on writing while the caller cleans up
        raise


@contextmanager
def _on_one_core() -> Iterator[None]:
    """The idle threads of OpenCV and BLAS spin, on cores that the helpers need."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(threads)


def _executor(helpers: int) -> Any:
    with _deaf_to_ctrl_c():  # new processes inherit this, so none prints a traceback while it starts
        executor = loky.get_reusable_executor(
            helpers, initializer=_start_helper, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
        )
        executor.submit(int)
    return executor


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _start_helper(parent: int) -> None:
    follow(parent)
    cv2.setNumThreads(1)
    gc.set_threshold(100_000)
    gc.freeze()


def follow(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end when it does, even if it is killed."""

    def end_with_parent() -> None:
        while os.getppid() == parent:  # it changes even while nobody has reaped the parent
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
