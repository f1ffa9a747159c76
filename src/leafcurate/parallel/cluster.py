"""Shards as Ray tasks, over storage that every node sees under the same paths."""

import os
import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cv2

from leafcurate.parallel.process import owns_process
from leafcurate.schemas.errors import CurateError, FileError, UsageError, WorkerDied, require_extra
from leafcurate.schemas.telemetry import telemetry_off

require_extra("ray", "ray")
if owns_process():
    os.environ.setdefault("RAY_IGNORE_UNHANDLED_ERRORS", "1")  # after the first failed shard, the others are no news

with telemetry_off():
    import ray

_CONNECT_SECONDS = 5
_LAST_TASKS_SECONDS = 30
_TASKS_A_CORE = 4  # so that no core waits for the driver
_RELEASE = version("leafcurate")


def run_on_cluster(
    work: Callable[[Any], Any], shards: Iterator[Sequence[Any]], limit: int | None, shared: Sequence[Path]
) -> Iterator[tuple[int, Any]]:
    """Each shard's size and results, in order. Ray runs a shard again if its worker or node dies."""
    task = ray.remote(_run_shard).options(scheduling_strategy="SPREAD")
    queue: deque[tuple[int, Any]] = deque()
    try:
        for shard in shards:
            queue.append((len(shard), task.remote(work, shard, shared, _RELEASE)))
            while len(queue) >= (limit or _tasks_in_flight()):
                yield _oldest(queue)
        while queue:
            yield _oldest(queue)
    finally:
        # Or they would go on writing while the caller cleans up. Cancelling a task as it ends can crash Ray 2.61.
        if queue:
            ray.wait([reference for _, reference in queue], num_returns=len(queue), timeout=_LAST_TASKS_SECONDS)


def _tasks_in_flight() -> int:
    """Asked again for each shard, since a cluster may grow."""
    cores = int(ray.cluster_resources().get("CPU", 0))
    return _TASKS_A_CORE * max(cores, 1)


def connect(address: str) -> None:
    if ray.is_initialized():
        return
    try:
        if address != "auto":
            # Ray itself keeps trying a wrong address for many minutes.
            socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
        with telemetry_off():
            ray.init(address, logging_level="error", log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise CurateError(f"cannot join a Ray cluster at {address}: {error}") from error


def _host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not (parts.hostname and parts.port):
        raise UsageError(f"--ray takes the head node's HOST:PORT, or auto, and not '{address}'")
    return parts.hostname, parts.port


def _oldest(queue: deque[tuple[int, Any]]) -> tuple[int, Any]:
    count, reference = queue[0]
    try:
        results = ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, CurateError | OSError):
            raise error.cause from None
        last_line = str(error.cause).strip().rpartition("\n")[2]
        raise CurateError(f"a Ray task failed: {last_line}. Does every node have leafcurate {_RELEASE}?") from error
    except ray.exceptions.RayError as error:
        raise WorkerDied(f"the Ray cluster lost a shard for good; nothing was changed ({error})") from error
    queue.popleft()
    return count, results


def _run_shard(work: Callable[[Any], Any], shard: Sequence[Any], shared: Sequence[Path], release: str) -> Any:
    if release != _RELEASE:
        raise CurateError(f"the Ray node {socket.gethostname()} has leafcurate {_RELEASE}, and this one {release}")
    for path in shared:
        if not path.exists():  # or its photos would pass for unreadable
            raise FileError(path, f"the Ray node {socket.gethostname()} does not see it: --ray needs shared storage")
    cv2.setNumThreads(1)
    return work(shard)
