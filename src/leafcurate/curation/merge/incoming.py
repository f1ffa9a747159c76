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
_JOURNALS = "cache/intakes-1"  # a change to what `take_in` finds takes a new name
_SMALL_PHOTO_BYTES = 100_000


class Incoming:
    def __init__(self, dataset: Path, workers: Workers) -> None:
        self._dataset, self._workers = dataset.resolve(), workers
        self.folder = self._dataset / _INCOMING
        self._journals: dict[Path, Path] = {}  # each one being written, and where it will be kept

    def expect(self, source: Source) -> None:
        first_bytes = (source.root / source.images[0]).stat().st_size if source.images else 0
        warm_up(self._work(source), len(source.images) * (1 + first_bytes // _SMALL_PHOTO_BYTES), self._workers)

    def take(self, source: Source, entries: list[Entry]) -> list[Intake]:
        """Every file is read and hashed. One that a journal shows unchanged is not decoded again."""
        name = hashlib.sha256(os.fsencode(source.name)).hexdigest()[:16]
        kept = self._dataset / _JOURNALS / f"{name}.jsonl"
        earlier = dict(row for file in (kept, *self.folder.glob(f"{name}-*.jsonl")) for row in _rows(file))
        requests = [_request(entry, earlier.get(entry.path)) for entry in entries]
        self._journals[journal := self.folder / f"{name}-{uuid4().hex}.jsonl"] = kept
        workers, intakes = self._workers.sharing(source.root, self.folder), list[Intake]()
        with (
            journal.open("wb") as lines,
            stream_shards(self._work(source), requests, "Reading images", workers) as done,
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
        targets = {
            name: preview_file(key) if name.endswith(PREVIEW_SUFFIX) else image_file(name)
            for name in os.listdir(self.folder)  # noqa: PTH208
            if (key := name.partition(".")[0]) in ids and not name.endswith(".part")
        }
        for folder in sorted({_JOURNALS, *(target.rpartition("/")[0] for target in targets.values())}):
            (self._dataset / folder).mkdir(parents=True, exist_ok=True)
        for name, target in targets.items():
            os.replace(f"{self.folder}/{name}", f"{self._dataset}/{target}")  # noqa: PTH105
        for journal, kept in self._journals.items():
            journal.replace(kept)

    def _work(self, source: Source) -> "partial[list[Intake]]":
        return partial(take_in, Folders(source.root, self._dataset, self.folder))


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


def _request(entry: Entry, earlier: Intake | None) -> Request:
    class_only = entry.shapes is None and bool(entry.class_names)
    return Request(entry.path, entry.embedded, class_only and not entry.copy_of, entry.segmented, earlier)


def _rows(journal: Path) -> Iterator[tuple[str, Intake]]:
    decoder = msgspec.json.Decoder(tuple[str, Intake])
    with suppress(FileNotFoundError, msgspec.DecodeError), journal.open("rb") as lines:  # a kill may tear the last line
        yield from map(decoder.decode, lines)
