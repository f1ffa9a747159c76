"""The views of a review that take long, worked out in another process while the App is open."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

import loky
import psutil
from loky.process_executor import ShutdownExecutorError

from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import follow
from leafcurate.reviewing.queues import VIEWS, Finder
from leafcurate.reviewing.sheets import Queue
from leafcurate.schemas.errors import CurateError

_PAGE_LOAD_SECONDS = 4


@contextmanager
def finding(
    store: Store, contents: Contents, finders: dict[str, Finder], add: Callable[[str, Queue], None]
) -> Iterator[None]:
    executor = loky.ProcessPoolExecutor(1, initializer=_give_way, initargs=(os.getpid(),))

    def collect() -> None:
        for name, future in futures.items():
            try:
                add(name, queue := future.result())
                print(
                    f"Added the view '{VIEWS[name].title}' ({len(queue.reasons):,} images): reload the page",
                    file=sys.stderr,
                )
            except CurateError as error:
                print(f"No view '{VIEWS[name].title}': {error}", file=sys.stderr)
            except (CancelledError, loky.BrokenProcessPool, ShutdownExecutorError):
                return

    futures = {name: executor.submit(_find, find, store.root, contents.revision) for name, find in finders.items()}
    (collector := threading.Thread(target=collect, daemon=True)).start()
    try:
        yield
    finally:
        executor.shutdown(kill_workers=True)
        collector.join()


def _find(find: Finder, root: Path, revision: int) -> Queue:
    return find(Store(root), Store(root).read(revision))


def _give_way(parent: int) -> None:
    follow(parent)
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    time.sleep(_PAGE_LOAD_SECONDS)
