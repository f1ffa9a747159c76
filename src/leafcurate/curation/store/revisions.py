"""A dataset's folder: immutable tables and revisions, and one pointer that a change replaces atomically."""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from leafcurate.converters.source import DATASET_MARKER
from leafcurate.curation.store import migrations
from leafcurate.curation.store.locks import take_lock
from leafcurate.curation.store.paths import preview_file
from leafcurate.files.atomic import write_atomically
from leafcurate.files.images import StoredFile, wants_preview
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import CurateError, FileError, blaming, was_cut_short
from leafcurate.schemas.records import Exclusion, Finding, Image, Labeller, Match, Origin, Proposal, Review
from leafcurate.schemas.settings import Settings
from leafcurate.schemas.steps import Step

FORMAT_VERSION = 3
_TABLES: dict[str, type[Struct]] = {
    "images": Image,
    "origins": Origin,
    "matches": Match,
    "findings": Finding,
    "reviews": Review,
    "exclusions": Exclusion,
    "proposals": Proposal,
    "labellers": Labeller,
}
_LOCK = ".lock"
_SCRATCH = ".scratch"
_LOCK_WAIT_SECONDS = 2
_BATCH_ROWS = 20_000


class Revision(Struct, kw_only=True):
    number: int = 0
    format_version: int = migrations.UNSTATED_FORMAT  # of its tables: an undo may bring back older ones
    time: str = ""
    command: str = ""
    step: Step | None = None  # the call that made it, for a pipeline file
    images: int = 0
    undoes_to: int | None = None  # the revision that `undo` would restore
    tables: dict[str, str] = {}
    settings: Settings = field(default_factory=Settings)


class Contents(Struct):
    """One revision's tables, in memory."""

    images: dict[str, Image]
    origins: list[Origin]
    matches: list[Match]
    findings: list[Finding]
    reviews: list[Review]
    settings: Settings
    revision: int
    exclusions: list[Exclusion] = []
    proposals: list[Proposal] = []
    labellers: list[Labeller] = []

    def origins_by_image(self) -> dict[str, list[Origin]]:
        grouped: dict[str, list[Origin]] = defaultdict(list)
        for origin in self.origins:
            grouped[origin.image].append(origin)
        return grouped


class _Pointer(Struct):
    format_version: int
    revision: int = 0


def is_dataset(path: Path) -> bool:
    return (path / DATASET_MARKER).is_file()


class Store:
    def __init__(self, root: Path, step: Step | None = None) -> None:
        self.root, self.step = root, step
        self.scratch = root / _SCRATCH

    def head(self, *, or_unborn: bool = False) -> Revision:
        if not is_dataset(self.root):
            cause = "not a dataset" if self.root.exists() else "no such dataset"
            raise FileError(self.root, f"{cause}; `curate merge SOURCE --into DATASET` makes one")
        pointer = read_json(self.root / DATASET_MARKER, _Pointer)
        if pointer.format_version > FORMAT_VERSION:
            raise FileError(
                self.root,
                f"has format version {pointer.format_version}; this leafcurate reads up to {FORMAT_VERSION}: upgrade",
            )
        if not (pointer.revision or or_unborn):
            raise FileError(self.root, "its first merge has not finished. If it was stopped, run it again to go on")
        return self.revision(pointer.revision)

    def revision(self, number: int) -> Revision:
        revision = read_json(self._revision_file(number), Revision) if number else Revision()
        if revision.format_version < FORMAT_VERSION:
            migrations.upgrade_settings(revision.settings)
        return revision

    def read(self, number: int | None = None) -> Contents:
        """The revision of this number, or else the current one."""
        revision = self.head() if number is None else self.revision(number)
        images, origins = {image.id: image for image in self.images_of(revision)}, []
        for origin in self._rows(revision, "origins"):
            image = images[origin.image]
            origin.image = image.id
            if origin.objects == image.objects:  # as most are, and sharing them saves a third of the memory
                origin.objects = image.objects
            origins.append(origin)
        tables = {name: list(self._rows(revision, name)) for name in _TABLES.keys() - {"images", "origins"}}
        contents = Contents(images, origins, settings=revision.settings, revision=revision.number, **tables)
        if revision.format_version < FORMAT_VERSION:
            for image_id, own_origins in contents.origins_by_image().items():
                migrations.upgrade_image(images[image_id], own_origins)
        return contents

    def images_of(self, revision: Revision) -> Iterable[Image]:
        return self._rows(revision, "images")

    def _rows(self, revision: Revision, table: str) -> Iterable[Any]:
        if table not in revision.tables:
            return ()
        from leafcurate.curation.store.parquet import read_records

        return read_records(self.root / revision.tables[table], _TABLES[table])

    def files_of(self, images: Iterable[Image]) -> list[StoredFile]:
        root = self.root.resolve()
        return [
            StoredFile(
                f"{root}/{image.file}",
                image.size,
                image.plain,
                f"{root}/{preview_file(image.id)}" if wants_preview(image.size) else None,
            )
            for image in images
        ]

    @contextmanager
    def locked(self, *, create: bool = False, wait: float = _LOCK_WAIT_SECONDS) -> Iterator[None]:
        """Hold the right to write. If the first change to a new dataset is refused, no dataset is left."""
        existed = self.root.exists()
        names = set(os.listdir(self.root)) if self.root.is_dir() else set()  # noqa: PTH208
        if not create or DATASET_MARKER in names:
            self.head(or_unborn=create)
        elif self.root.is_file() or names - {_LOCK, _SCRATCH, ".DS_Store"}:
            raise FileError(self.root, "exists and is not a dataset: choose a new or empty folder")
        busy = FileError(self.root, "another command is changing this dataset; try again when it ends")
        with blaming(self.root), ExitStack() as after_unlocking, take_lock(self.root / _LOCK, wait, busy):
            new = not is_dataset(self.root)  # filelock has made the folder
            shutil.rmtree(self.scratch, ignore_errors=True)  # what a killed command left
            try:
                self.scratch.mkdir()
                if new:
                    self._point_to(0)
                yield
            except Exception as error:
                if new and not was_cut_short(error):
                    self._clear()
                    if not existed:
                        after_unlocking.callback(self._remove_if_empty)  # Windows deletes the lock only on release
                raise
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def _clear(self) -> None:
        """The lock goes last, so that a waiting merge does not start among the remains."""
        for path in sorted(self.root.iterdir(), key=lambda path: (path.name == _LOCK, path.is_file())):
            with suppress(OSError):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()

    def _remove_if_empty(self) -> None:
        with suppress(OSError):
            self.root.rmdir()

    def commit(self, contents: Contents, command: str) -> bool:
        """Make `contents` the new revision, under the lock. False if that would change nothing."""
        rows: dict[str, list[Any]] = {
            "images": sorted(contents.images.values(), key=lambda image: image.id),
            "origins": sorted(contents.origins, key=lambda origin: (origin.source, origin.path, origin.image)),
            "matches": sorted(contents.matches, key=lambda match: (match.first, match.second)),
            "findings": sorted(contents.findings, key=lambda f: (f.source, f.path, f.line or 0, f.kind, f.cause)),
        }
        if contents.reviews:
            rows["reviews"] = sorted(contents.reviews, key=lambda review: review.image)
        if contents.exclusions:
            rows["exclusions"] = sorted(contents.exclusions, key=lambda row: (row.source or "", row.image or ""))
        if contents.proposals:
            rows["proposals"] = sorted(contents.proposals, key=lambda proposal: proposal.image)
        if contents.labellers:
            rows["labellers"] = sorted(contents.labellers, key=lambda labeller: labeller.id)
        tables = {name: self._write_table(name, table) for name, table in rows.items()}
        head = self.head(or_unborn=True)
        if (tables, contents.settings) == (head.tables, head.settings):
            return False
        revision = Revision(
            format_version=FORMAT_VERSION,
            images=len(contents.images),
            undoes_to=head.number,
            tables=tables,
            settings=contents.settings,
        )
        contents.revision = self._append(revision, command, self.step)
        return True

    def undo(self) -> Revision:
        """Add a revision with the contents before the last change still in force, and return that change."""
        with self.locked():
            head = self.head()
            if head.undoes_to is None:
                raise CurateError(f"{self.root} has no change left to undo")
            undone = self.revision(head.undoes_to + 1)
            self._append(self.revision(head.undoes_to), f"undo {undone.number}")
            return undone

    def _append(self, revision: Revision, command: str, step: Step | None = None) -> int:
        revision.number, revision.command = self.head(or_unborn=True).number + 1, command
        revision.step = step
        revision.time = datetime.now(UTC).isoformat(timespec="seconds")
        self._write(self._revision_file(revision.number), msgspec.json.format(msgspec.json.encode(revision)))
        self._point_to(revision.number)
        return revision.number

    def _write_table(self, name: str, rows: list[Struct]) -> str:
        """Tables are named by content, so revisions share those that did not change."""
        digest = hashlib.sha256()
        for start in range(0, len(rows), _BATCH_ROWS):
            digest.update(msgspec.json.Encoder().encode_lines(rows[start : start + _BATCH_ROWS]))
        file = f"tables/{name}-{digest.hexdigest()[:16]}.parquet"
        if not (self.root / file).exists():
            from leafcurate.curation.store.parquet import to_parquet

            self._write(self.root / file, to_parquet(rows, _TABLES[name]))
        return file

    def _point_to(self, number: int) -> None:
        self._write(self.root / DATASET_MARKER, msgspec.json.encode(_Pointer(FORMAT_VERSION, number)))

    def _write(self, path: Path, data: bytes) -> None:
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, data, durable=True, scratch=self.scratch)

    def _revision_file(self, number: int) -> Path:
        return self.root / "revisions" / f"{number:06}.json"
