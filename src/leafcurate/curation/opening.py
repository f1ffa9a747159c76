"""A source as a short-lived dataset, so that it gets every check of `merge` and is itself only read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from leafcurate.curation.dedupe.command import find_matches
from leafcurate.curation.merge.command import MergeOptions, merge
from leafcurate.curation.store import Contents, Store, is_dataset
from leafcurate.schemas.errors import FileError, UsageError

SCRATCH_PREFIX = ".leafcurate-"


def source_folder(data: Path) -> Path:
    """YOLO users name a source by its data.yaml."""
    return data.parent if data.suffix in (".yaml", ".yml") else data


@contextmanager
def open_data(
    data: Path, under: Path | None = None, revision: int | None = None, options: MergeOptions | None = None
) -> Iterator[tuple[Store, Contents]]:
    """A dataset as it is, or anything else that `merge` reads as a short-lived one."""
    if not data.exists():
        raise FileError(data, "no such dataset, folder or archive")
    if is_dataset(data):
        if options and options.sensors:
            raise UsageError(f"{data} is a dataset: give its table to `curate merge --sensors`")
        yield Store(data), Store(data).read(revision)
    else:
        with merged_and_matched(data, under, options or MergeOptions()) as opened:
            yield opened


@contextmanager
def merged_and_matched(source: Path, under: Path | None, options: MergeOptions) -> Iterator[tuple[Store, Contents]]:
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=under) as folder:
        store = Store(Path(folder))
        merge(store, [source_folder(source)], options)
        contents = store.read()
        find_matches(store, contents, options.workers, save_cache=False)
        yield store, contents
