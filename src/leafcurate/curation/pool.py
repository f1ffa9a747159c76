"""The one seam through which per-image work runs."""

import gc
import signal
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import cv2
import loky
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from leafcurate.schemas.errors import CurateError

Row = TypeVar("Row")
Result = TypeVar("Result")

_PROBE_ROWS = 2
_WORTH_A_POOL_SECONDS = 0.7  # starting the workers costs about half of this
_SHARD_SECONDS = 0.15
_SURELY_POOLED_ROWS = 1000
# Left alone, glibc returns each image's memory to the system, and faulting it in again costs as much as decoding.
WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(160 << 20)}

# loky replaces a worker that has grown by 300 MB, as one with large photos does. No work is lost.
warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", UserWarning)


def map_shards(
    work: Callable[[Sequence[Row]], Sequence[Result]], rows: Sequence[Row], label: str, workers: int | None = None
) -> list[Result]:
    """Apply `work` to the rows a shard at a time, and join its results in order. Send paths, not pixels."""
    results: list[Result] = []
    with progress_bar() as progress:
        task = progress.add_task(label, total=len(rows))
        for count, shard_results in _run(work, rows, worker_count(workers)):
            results += shard_results
            progress.advance(task, count)
    return results


def warm_up(work: Callable[[Sequence[Any]], object], rows: int, workers: int | None) -> None:
    """Let the workers start and import `work` while the caller is still preparing that many rows."""
    if rows >= _SURELY_POOLED_ROWS and (count := worker_count(workers)) > 1:
        for _ in range(count):
            _executor(count).submit(work, [])


def worker_count(asked: int | None) -> int:
    return asked or loky.cpu_count()


def progress_bar(*, counted: bool = True, shown: bool = True) -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), *([MofNCompleteColumn()] if counted else []))
    return Progress(*columns, console=console, transient=True, disable=not (shown and console.is_terminal))


def _run(
    work: Callable[[Sequence[Row]], Sequence[Result]], rows: Sequence[Row], workers: int
) -> Iterator[tuple[int, Sequence[Result]]]:
    # A row takes from a tenth of a millisecond to a second, so the first few are timed. The very first warms up.
    yield len(rows[:1]), work(rows[:1])
    started = time.perf_counter()
    probe, rest = rows[1 : 1 + _PROBE_ROWS], rows[1 + _PROBE_ROWS :]
    probed = work(probe)
    row_seconds = max((time.perf_counter() - started) / _PROBE_ROWS, 1e-4)
    yield len(probe), probed
    size = max(min(round(_SHARD_SECONDS / row_seconds), len(rest) // (4 * workers)), 1)
    shards = [rest[start : start + size] for start in range(0, len(rest), size)]
    if workers == 1 or (len(rows) < _SURELY_POOLED_ROWS and row_seconds * len(rest) < _WORTH_A_POOL_SECONDS):
        yield from ((len(shard), work(shard)) for shard in shards)
        return
    executor = _executor(workers)
    try:
        # Not executor.map: it cancels its futures on an error, and loky's shutdown then prints a traceback.
        futures = [executor.submit(work, shard) for shard in shards]
        yield from ((len(shard), future.result()) for shard, future in zip(shards, futures, strict=True))
    except loky.BrokenProcessPool as error:
        raise CurateError("a worker process died (out of memory?); nothing was changed. Try fewer --workers") from error
    except BaseException:
        executor.shutdown(kill_workers=True)  # or they would go on writing while the caller cleans up
        raise


def _executor(workers: int) -> Any:
    return loky.get_reusable_executor(workers, initializer=_start_worker, env=WORKER_ENVIRONMENT)


def _start_worker() -> None:
    # On Ctrl-C the caller stops the workers, without a traceback from each.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    gc.set_threshold(100_000)
