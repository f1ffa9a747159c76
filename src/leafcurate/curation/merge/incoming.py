"""Where a merge's files wait for its commit, and the journal that spares a later merge the same work."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from uuid import uuid4

import msgspec

from leafcurate.converters.entries import Entry
from leafcurate.converters.source import Source
from leafcurate.curation.merge.intake import PREVIEW_SUFFIX, Folders, Intake, Request, take_in
from leafcurate.curation.store.paths import image_file, preview_file
from leafcurate.parallel.pool import Workers, stream_shards, warm_up
from leafcurate.schemas.errors import was_cut_short

_INCOMING = ".incoming"
_JOURNALS = "cache/intakes-3"  # a change to what `take_in` finds takes a new name
_SMALL_PHOTO_BYTES = 100_000  # the pool counts work in photos of about this size


class Incoming:
    def __init__(self, dataset: Path, workers: Workers) -> None:
        self._dataset, self._workers = dataset.resolve(), workers
        self.folder = self._dataset / _INCOMING
        self._work = partial(take_in, Folders(self._dataset, self.folder))
        self._journals: dict[Path, Path] = {}  # each one being written, and where it will be kept

    def expect(self, source: Source) -> None:
        """Let the workers start while the annotations are read."""
        first_bytes = source.locate(source.images[0]).stat().st_size if source.images else 0
        warm_up(self._work, len(source.images) * (1 + first_bytes // _SMALL_PHOTO_BYTES), self._workers)

    def take(self, source: Source, entries: list[Entry], stated_lab: bool) -> list[Intake]:
        """Every file is read and hashed. One that a journal shows unchanged is not decoded again."""
        name = hashlib.sha256(os.fsencode(source.name)).hexdigest()[:16]
        kept = self._dataset / _JOURNALS / f"{name}.jsonl"
        earlier = dict(row for file in (kept, *self.folder.glob(f"{name}-*.jsonl")) for row in _rows(file))
        requests = [_request(source, entry, earlier.get(entry.path), stated_lab) for entry in entries]
        journal = self.folder / f"{name}-{uuid4().hex}.jsonl"
        self._journals[journal] = kept
        workers = self._workers.sharing(source.root, self.folder)  # embedded photos lie inside the dataset too
        intakes: list[Intake] = []
        with (
            journal.open("wb") as lines,
            stream_shards(self._work, requests, "Reading images", workers) as done,
        ):
            for shard in done:
                rows = [(entries[row].path, intake) for row, intake in enumerate(shard, len(intakes))]
                lines.write(msgspec.json.Encoder().encode_lines(rows))
                lines.flush()
                intakes += shard
        return intakes

    def admit(self, ids: Collection[str]) -> None:
        """Move these images' files into the dataset. No revision names them yet."""
        # Plain strings: with thousands of files, making Path objects costs more than the renames.
        targets = {}
        for name in os.listdir(self.folder):  # noqa: PTH208
            image_id = name.partition(".")[0]
            if image_id in ids and not name.endswith(".part"):
                targets[name] = preview_file(image_id) if name.endswith(PREVIEW_SUFFIX) else image_file(name)
        for folder in sorted({_JOURNALS, *(target.rpartition("/")[0] for target in targets.values())}):
            (self._dataset / folder).mkdir(parents=True, exist_ok=True)
        for name, target in targets.items():
            os.replace(f"{self.folder}/{name}", f"{self._dataset}/{target}")  # noqa: PTH105
        for journal, kept in self._journals.items():
            journal.replace(kept)


@contextmanager
def receiving(dataset: Path, workers: Workers) -> Iterator[Incoming]:
    """Under the dataset's lock. A merge that is cut short leaves its files for the next."""
    incoming = Incoming(dataset, workers)
    incoming.folder.mkdir(exist_ok=True)
    try:
        yield incoming
    except BaseException as error:
        if not was_cut_short(error):
            shutil.rmtree(incoming.folder, ignore_errors=True)
        raise
    shutil.rmtree(incoming.folder, ignore_errors=True)


def _request(source: Source, entry: Entry, earlier: Intake | None, stated_lab: bool) -> Request:
    wants_leaf = entry.shapes is None and bool(entry.class_names) and not entry.copy_of
    wants_ground = not (wants_leaf and entry.setting)  # it tells the setting, and what drawn boxes mark
    segmented = source.file_of(entry.segmented) if entry.segmented else None
    stated_lab = stated_lab or "lab" in (entry.setting, entry.exported and entry.exported.setting)
    return Request(entry.path, source.file_of(entry.path), wants_leaf, wants_ground, stated_lab, segmented, earlier)


def _rows(journal: Path) -> Iterator[tuple[str, Intake]]:
    decoder = msgspec.json.Decoder(tuple[str, Intake])
    with suppress(FileNotFoundError, msgspec.DecodeError), journal.open("rb") as lines:  # a kill may tear the last line
        yield from map(decoder.decode, lines)
