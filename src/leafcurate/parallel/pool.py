"""The one seam through which per-image work runs: in this process and local workers, or on a Ray cluster."""

import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from leafcurate.parallel.executors import PROCESS_DIED, cpu_count, shared_workers, shared_workers_are_running
from leafcurate.parallel.process import owns_process
from leafcurate.parallel.progress import counting
from leafcurate.schemas.errors import UsageError, WorkerDied

Row = TypeVar("Row")
Result = TypeVar("Result")
Work = Callable[[Sequence[Row]], Sequence[Result]]

_TIMED_ROWS = 2
_WORTH_A_POOL_SECONDS = 0.4  # a worker takes half of this to start
_SHARD_SECONDS = 0.05  # long beside the cost of sending a shard, and short enough that all cores end together
_MOST_SHARD_ROWS = 500  # in case the timed rows were far quicker than the rest
_ENOUGH_SHARDS = 10_000  # a cluster takes only some thousands a second
_SHARDS_AHEAD = 3  # for each worker, so that none waits while this process is busy with a shard of its own
_SURELY_POOLED_ROWS = 1000  # even the quickest per-image work then outlasts a worker's start
_LEAST_ROW_SECONDS = 1e-5  # a coarse clock may read no time at all


class Workers(NamedTuple):
    limit: int | None = None
    ray: str | None = None  # a cluster's address
    shared: tuple[Path, ...] = ()  # what every node of it must see

    @property
    def local(self) -> int:
        return self.limit or cpu_count()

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
        if isinstance(index, slice):
            return [self._make(number) for number in self._numbers[index]]
        return self._make(index)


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
    helpers = workers.local - 1
    if helpers and rows >= _SURELY_POOLED_ROWS and not workers.ray:
        executor = shared_workers(helpers)
        for _ in range(helpers):
            executor.submit(work, [])


def _run(
    work: Work[Row, Result], rows: Sequence[Row], workers: Workers
) -> Generator[tuple[int, Sequence[Result]], None, None]:
    # A row takes from a tenth of a millisecond to a second, so the first few are timed. The very first warms up.
    yield len(rows[:1]), work(rows[:1])
    started = time.perf_counter()
    timed_rows = rows[1 : 1 + _TIMED_ROWS]
    timed_results = work(timed_rows)
    row_seconds = max((time.perf_counter() - started) / _TIMED_ROWS, _LEAST_ROW_SECONDS)
    yield len(timed_rows), timed_results

    rest = range(1 + _TIMED_ROWS, len(rows))
    size = _shard_size(row_seconds, len(rest))
    shards = (rows[start : start + size] for start in rest[::size])
    worth_sharing = _WORTH_A_POOL_SECONDS
    if shared_workers_are_running():
        worth_sharing = min(worth_sharing, _SHARDS_AHEAD * _SHARD_SECONDS)
    is_short = len(rows) < _SURELY_POOLED_ROWS and row_seconds * len(rest) < worth_sharing
    if workers.ray and rest:
        from leafcurate.parallel.cluster import run_on_cluster

        with redirect_stdout(sys.stderr):  # where Ray's warnings, such as of a lost node, belong
            yield from run_on_cluster(work, shards, workers.limit, workers.shared)
    elif workers.local == 1 or is_short:
        yield from ((len(shard), work(shard)) for shard in shards)
    else:
        with _on_one_core():
            yield from _with_helpers(work, shards, workers.local - 1)


def _shard_size(row_seconds: float, rows: int) -> int:
    by_time = round(_SHARD_SECONDS / row_seconds)
    return min(max(by_time, rows // _ENOUGH_SHARDS, 1), _MOST_SHARD_ROWS)


def _with_helpers(
    work: Work[Row, Result], shards: Iterator[Sequence[Row]], helpers: int
) -> Iterator[tuple[int, Sequence[Result]]]:
    """This process takes a shard itself whenever the helpers have enough: it has no start-up to pay for."""
    executor = shared_workers(helpers)
    queue: deque[tuple[int, Future[Sequence[Result]]]] = deque()
    try:
        for shard in shards:
            if sum(not sent.done() for _, sent in queue) < _SHARDS_AHEAD * helpers:
                future = executor.submit(work, shard)
            else:
                future = Future()
                future.set_result(work(shard))
            queue.append((len(shard), future))
            while queue and queue[0][1].done():
                count, future = queue.popleft()
                yield count, future.result()
        yield from ((count, future.result()) for count, future in queue)
    except PROCESS_DIED as error:
        raise WorkerDied("a worker process died (out of memory?); nothing was changed. Try fewer --workers") from error
    except BaseException:
        executor.shutdown(kill_workers=True)  # or they would go on writing while the caller cleans up
        raise


@contextmanager
def _on_one_core() -> Iterator[None]:
    """The idle threads of OpenCV and BLAS spin, on cores that the helpers need."""
    if not owns_process():
        yield
        return
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(threads)
