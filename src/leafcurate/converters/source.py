"""A source's files, and a record of what was wrong with them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from leafcurate.files.archives import ARCHIVE_SUFFIX, unpack_archive
from leafcurate.files.encodings import TextDecoder
from leafcurate.files.text import read_text
from leafcurate.parallel.pool import EVERY_CORE, Workers
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Finding, Split

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic",
                  ".heif", ".avif")  # fmt: skip
ANNOTATION_SUFFIXES = (".json", ".jsonl", ".ndjson", ".xml", ".csv", ".tsv", ".xlsx", ".txt")
DATASET_MARKER = "leafcurate-dataset.json"
MAX_DEPTH = 100  # no collection nests a tenth as deep, and Windows could not hold the path
_REAL_SUFFIX = re.compile(r"\.\d?[a-z][a-z0-9]*")
_WEB_IMAGE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|....ftypavif", re.DOTALL)
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_SPLIT_WORDS: dict[str, Split] = {"train": "train", "training": "train", "val": "val", "valid": "val",
                                  "validation": "val", "test": "test", "testing": "test"}  # fmt: skip


class Source:
    """Paths are relative to `root`, with forward slashes."""

    def __init__(
        self,
        root: Path,
        name: str,
        scratch: Path | None = None,
        decoder: TextDecoder | None = None,
        workers: Workers = EVERY_CORE,
        set_aside: Mapping[str, str] | None = None,
        as_is: bool = False,
    ) -> None:
        self.root, self.name, self.workers = root, name, workers
        self.scratch = scratch  # an empty folder that lasts as long as the source is open
        self.decoder = decoder or TextDecoder(None)
        self.as_is = as_is  # the user vouches for annotations that look like a failed export
        self.findings: list[Finding] = []
        self.read_files: set[str] = set()
        self.unclaimed_texts: dict[str, str] = {}  # kept for the next reader that looks
        self.boxed_photos: set[str] = set()  # those for which a more trusted format has given sound boxes
        # Files that do not lie at their paths: embedded photos, and archive members that not every system could name.
        self._elsewhere = {
            path: str(file) for path, file in (set_aside or {}).items() if not any(map(_is_litter, path.split("/")))
        }
        self.files = sorted([*self._walk(), *self._elsewhere])
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        for path in self.files:
            self._by_suffix[suffix_of(path)].append(path)
        self.images = sorted([*self.with_suffix(*IMAGE_SUFFIXES), *self._images_without_suffix()])

    def with_suffix(self, *suffixes: str) -> list[str]:
        return sorted(path for suffix in suffixes for path in self._by_suffix.get(suffix, []))

    def read_text(self, path: str) -> str:
        return read_text(self.locate(path), self.decoder)

    @property
    def guessed_encodings(self) -> dict[str, str]:
        guesses = self.decoder.guesses
        paths = {str(self.locate(path)): path for path in self.files} if guesses else {}
        return {paths.get(file, file): encoding for file, encoding in guesses.items()}

    def add_embedded(self, path: str, data: bytes) -> None:
        """Unpack a photo that lies inside an annotation file. `path` is the name that the dataset knows it by."""
        assert self.scratch, "a source that is not opened with `open_source` needs a scratch folder"
        self._elsewhere[path] = f"{self.scratch}/{len(self._elsewhere)}"
        Path(self._elsewhere[path]).write_bytes(data)

    def file_of(self, path: str) -> str:
        """Where a file's bytes are, which is not always under `root`."""
        return self._elsewhere.get(path) or f"{self.root}/{path}"

    def locate(self, path: str) -> Path:
        """As `file_of`, where a Path is wanted. Making one costs more than reading a small file."""
        return Path(self.file_of(path))

    def report(self, kind: str, path: str, cause: str, action: str, line: int | None = None) -> None:
        self.findings.append(Finding(kind, self.name, path, cause, action, line))

    def report_broken(self, path: str, error: FileError) -> None:
        self.read_files.add(path)
        self.report("broken_annotation", path, error.cause, "its boxes are not imported")

    def _walk(self) -> Iterator[str]:
        folders = [""]
        while folders:
            folder = folders.pop()
            for child in self._children(folder):
                path = posixpath.join(folder, child.name)
                printable = os.fsencode(path).decode(errors="replace")
                if printable != path:
                    self.report("refused", printable, "the name is not valid UTF-8", "not read: rename it")
                elif child.is_symlink():
                    if not Path(os.path.realpath(child.path)).is_relative_to(self.root):
                        self.report("refused", path, "a link that leaves the source", "not followed")
                    elif Path(child.path).is_file():
                        yield path
                elif child.is_dir():
                    folders.append(path)
                elif child.is_file():
                    yield path

    def _children(self, folder: str) -> list[os.DirEntry[str]]:
        if folder.count("/") >= MAX_DEPTH:
            top = folder.partition("/")[0]
            self.report("refused", top, f"holds folders nested over {MAX_DEPTH} deep", "the deeper ones are not read")
            return []
        try:
            children = sorted(os.scandir(self.root / folder), key=lambda child: child.name)
        except OSError as error:
            self.report("refused", folder, error.strerror or str(error), "the folder is not read")
            return []
        if folder and any(child.name == DATASET_MARKER for child in children):
            return []  # `merge . --into leaves` must not read its own output
        return [child for child in children if not _is_litter(child.name)]

    def _images_without_suffix(self) -> Iterator[str]:
        """Photos saved from the web under names such as `b.jpg?w=300` and `download`, told by their first bytes."""
        for suffix, paths in self._by_suffix.items():
            if not _REAL_SUFFIX.fullmatch(suffix):
                yield from (path for path in paths if _starts_as_image(self.locate(path)))


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _LITTER


def _starts_as_image(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(_WEB_IMAGE_START.match(file.read(12)))
    return False


def check_sources_exist(locations: Iterable[Path]) -> None:
    for location in locations:
        if not location.exists():
            raise FileError(location, "no such folder or archive")


@contextmanager
def open_source(
    location: Path, scratch: Path, encoding: str | None = None, workers: Workers = EVERY_CORE, as_is: bool = False
) -> Iterator[Source]:
    """A folder or an archive. What has to be unpacked lies under `scratch` for as long as the context lasts."""
    if location.is_dir() and (location / DATASET_MARKER).exists():
        raise FileError(location, "is a dataset, not a source: export it, and merge the export")
    if not location.is_dir() and not ARCHIVE_SUFFIX.search(location.name):
        raise FileError(location, "a source is a folder, or a zip, tar or 7z archive")
    decoder = TextDecoder(encoding)
    with TemporaryDirectory(dir=scratch) as embedded:
        if location.is_dir():
            name = Path(os.path.abspath(location)).name  # noqa: PTH100
            yield Source(location.resolve(), name, Path(embedded).resolve(), decoder, workers, as_is=as_is)
            return
        with TemporaryDirectory(dir=scratch) as folder:
            root = Path(folder).resolve()
            unpacked = unpack_archive(location, root, decoder)
            name = ARCHIVE_SUFFIX.sub("", location.name)
            source = Source(root, name, Path(embedded).resolve(), decoder, workers, unpacked.set_aside, as_is)
            for member, cause in unpacked.refused.items():
                source.report("refused", member, cause, "not unpacked")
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
    """The split that a folder or file stands for: `valid`, `TRAIN`, `train2017`, `test_labels`, `instances_val`."""
    words = set(re.findall(r"[^\W\d_]+", name.casefold())) - {"set", "data", "images", "labels", "instances"}
    return _SPLIT_WORDS.get(words.pop()) if len(words) == 1 else None


def split_of(path: str) -> Split | None:
    return next(filter(None, map(split_named, reversed(folders_of(path)))), None)
