"""A source as a short-lived dataset, so that it gets every check of `merge` and is itself only read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from leafcurate.curation.dedupe import find_matches
from leafcurate.curation.merge import MergeOptions, merge
from leafcurate.curation.store import Contents, Store


@contextmanager
def merged_and_matched(source: Path, under: Path | None, workers: int | None) -> Iterator[tuple[Store, Contents]]:
    with TemporaryDirectory(prefix=".leafcurate-", dir=under) as folder:
        store = Store(Path(folder))
        merge(store, [source.parent if source.suffix in (".yaml", ".yml") else source], MergeOptions(workers=workers))
        contents = store.read()
        find_matches(store, contents, workers, save_cache=False)
        yield store, contents
