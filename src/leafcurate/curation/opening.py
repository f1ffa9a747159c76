"""A source as a short-lived dataset, so that it gets every check of `merge` and is itself only read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from leafcurate.converters.manifest import MANIFEST, Manifest
from leafcurate.curation.dedupe.command import find_matches
from leafcurate.curation.merge.command import MergeOptions, merge
from leafcurate.curation.store import Contents, Store, is_dataset
from leafcurate.files.text import read_json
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
        options = options or MergeOptions()
        with merged(data, under, options) as (store, contents):
            _take_over_comparisons(source_folder(data), contents)
            find_matches(store, contents, options.workers, save_cache=False)
            yield store, contents


@contextmanager
def merged(source: Path, under: Path | None, options: MergeOptions) -> Iterator[tuple[Store, Contents]]:
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=under) as folder:
        store = Store(Path(folder))
        merge(store, [source_folder(source)], options)
        yield store, store.read()


def _take_over_comparisons(folder: Path, contents: Contents) -> None:
    """An export's unchanged images have been compared with each other, and its manifest has the groups that came of it.

    As in a dataset, only newcomers are then compared, so the dataset and its export get one verdict.
    """
    if not (folder / MANIFEST).is_file():
        return
    manifest = read_json(folder / MANIFEST, Manifest)
    if manifest.dedupe_rules is None:
        return
    contents.settings.dedupe_rules = manifest.dedupe_rules
    written = set(manifest.checksums)
    for origin in contents.origins:
        if origin.image in written or origin.image == origin.upstream_id:
            contents.images[origin.image].compared = True
