"""The views of a review that take long, worked out in another process while the App is open."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from pathlib import Path

from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.executors import PROCESS_DIED, PROCESS_STOPPED, separate_process
from leafcurate.reviewing.queues import VIEWS, Finder
from leafcurate.reviewing.states import Queue
from leafcurate.schemas.errors import CurateError

log = logging.getLogger(__name__)

_PAGE_LOAD_SECONDS = 4  # the App's first page needs the cores more

AddView = Callable[[str, Queue], None]


@contextmanager
def adding_in_background(
    store: Store, contents: Contents, chosen: set[str] | None, finders: dict[str, Finder], add: AddView
) -> Iterator[None]:
    futures: dict[str, Future[Queue]] = {}
    collector = threading.Thread(target=_collect, args=(futures, add), daemon=True)
    try:
        with separate_process(background=True) as process:
            process.submit(time.sleep, _PAGE_LOAD_SECONDS)
            for name, find in finders.items():
                futures[name] = process.submit(_find, find, store.root, contents.revision, chosen)
            collector.start()
            yield
    finally:
        if collector.is_alive():
            collector.join()


def _collect(futures: dict[str, Future[Queue]], add: AddView) -> None:
    for name, future in futures.items():
        title = VIEWS[name].title
        try:
            queue = future.result()
            add(name, queue)
        except CurateError as error:
            log.warning(f"No view '{title}': {error}")
        except (CancelledError, PROCESS_DIED, PROCESS_STOPPED):
            return
        else:
            log.info(f"Added the view '{title}' ({len(queue.reasons):,} images): reload the page")


def _find(find: Finder, root: Path, revision: int, chosen: set[str] | None) -> Queue:
    store = Store(root)
    queue = find(store, store.read(revision))
    return queue if chosen is None else queue.among(chosen)
