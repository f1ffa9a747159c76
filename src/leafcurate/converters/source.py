"""A source's files, and a record of what was wrong with them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from leafcurate.files.archives import ARCHIVE_SUFFIX, unpack
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Finding, Split

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic",
                  ".heif", ".avif")  # fmt: skip
DATASET_MARKER = "leafcurate-dataset.json"
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_SPLIT_WORDS: dict[str, Split] = {"train": "train", "training": "train", "val": "val", "valid": "val",
                                  "validation": "val", "test": "test", "testing": "test"}  # fmt: skip


class Source:
    """Paths are relative to `root`, with forward slashes."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, name
        self.findings: list[Finding] = []
        self.read_files: set[str] = set()
        self.files = sorted(self._walk(""))
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        for path in self.files:
            self._by_suffix[suffix_of(path)].append(path)
        self.images = self.with_suffix(*IMAGE_SUFFIXES)

    def with_suffix(self, *suffixes: str) -> list[str]:
        return sorted(path for suffix in suffixes for path in self._by_suffix[suffix])

    def report(self, kind: str, path: str, cause: str, action: str, line: int | None = None) -> None:
        self.findings.append(Finding(kind, self.name, path, cause, action, line))

    def report_broken(self, path: str, error: FileError) -> None:
        self.read_files.add(path)
        self.report("broken_annotation", path, error.cause, "its boxes are not imported")

    def _walk(self, folder: str) -> Iterator[str]:
        try:
            children = list(os.scandir(self.root / folder))
        except OSError as error:
            self.report("refused", folder, error.strerror or str(error), "the folder is not read")
            return
        if folder and any(child.name == DATASET_MARKER for child in children):
            return  # `merge . --into leaves` must not read its own output
        for child in children:
            path = posixpath.join(folder, child.name)
            if child.name.startswith((".", "~$")) or child.name.casefold() in _LITTER:
                continue
            if (printable := os.fsencode(path).decode(errors="replace")) != path:
                self.report("refused", printable, "the name is not valid UTF-8", "not read: rename it")
            elif child.is_symlink() and not Path(os.path.realpath(child.path)).is_relative_to(self.root):
                self.report("refused", path, "a link that leaves the source", "not followed")
            elif child.is_dir(follow_symlinks=False):
                yield from self._walk(path)
            elif Path(child.path).is_file() if child.is_symlink() else child.is_file():
                yield path


def check_sources_exist(locations: Iterable[Path]) -> None:
    for location in locations:
        if not location.exists():
            raise FileError(location, "no such folder or archive")


@contextmanager
def open_source(location: Path, scratch: Path) -> Iterator[Source]:
    """A folder, or an archive unpacked under `scratch` for as long as the context lasts."""
    if location.is_dir():
        if (location / DATASET_MARKER).exists():
            raise FileError(location, "is a dataset, not a source: export it, and merge the export")
        yield Source(location.resolve(), Path(os.path.abspath(location)).name)  # noqa: PTH100
    elif not ARCHIVE_SUFFIX.search(location.name):
        raise FileError(location, "a source is a folder, or a zip, tar or 7z archive")
    else:
        with TemporaryDirectory(dir=scratch) as folder:
            refused = unpack(location, Path(folder))
            source = Source(Path(folder).resolve(), ARCHIVE_SUFFIX.sub("", location.name))
            for name in refused:
                source.report("refused", name, "an archive member that leaves the source", "not unpacked")
            yield source


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def folders_of(path: str) -> list[str]:
    return path.split("/")[:-1]


@lru_cache(4096)
def split_named(name: str) -> Split | None:
    """The part that a folder or file stands for: `valid`, `TRAIN`, `train2017`, `test_labels`, `instances_val`."""
    words = set(re.findall(r"[^\W\d_]+", name.casefold())) - {"set", "data", "images", "labels", "instances"}
    return _SPLIT_WORDS.get(words.pop()) if len(words) == 1 else None


def split_of(path: str) -> Split | None:
    return next(filter(None, map(split_named, reversed(folders_of(path)))), None)
