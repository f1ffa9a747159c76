"""`export`: write the splits, with the recipe's copies, in a trainer's format."""

import posixpath
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from leafcurate.augment.recipe import recipe_from_dict
from leafcurate.converters.entries import Exported
from leafcurate.converters.manifest import IN_CLASS_FOLDERS, MANIFEST, Manifest
from leafcurate.curation.dedupe.command import RULES
from leafcurate.curation.examples.copies import CopyTask
from leafcurate.curation.examples.mix import parse_mix
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.export.credits import CARD, card, credits_of
from leafcurate.curation.export.edits import check_no_edit_is_lost, checksum_of
from leafcurate.curation.export.folder import files_in, folders_in, replacing
from leafcurate.curation.export.images import Cutting, Written, write_copies, write_photos
from leafcurate.curation.export.late_leaks import leaking_photos, repeated_pieces
from leafcurate.curation.export.layouts import check_format, write_format
from leafcurate.curation.export.photos import choose_photos
from leafcurate.curation.export.rows import Describer, classes_in, with_stages_as_classes
from leafcurate.curation.export.summary import facts_of, summarise
from leafcurate.curation.store import Contents, Store
from leafcurate.files.text import write_json
from leafcurate.parallel.pool import Workers, map_shards, warm_up
from leafcurate.schemas.errors import UsageError, blaming
from leafcurate.schemas.records import SPLITS
from leafcurate.schemas.summary import Summary
from leafcurate.schemas.tiles import check_tile_side

_LEAST_MAX_SIDE = 32  # one cell of a detector's coarsest grid


def export(
    store: Store,
    out: Path,
    format_name: str,
    fold: int | None,
    stage_classes: bool,
    max_side: int | None,
    workers: Workers,
    *,
    tile: int | None = None,
    mix: Mapping[str, float] | Iterable[str] | str | None = None,
    overwrite: bool = False,
) -> Summary:
    manifest = Manifest(
        format=format_name,
        revision=0,
        fold=fold,
        stage_classes=stage_classes,
        tile=tile,
        mix=parse_mix(mix),
        classes=[],
        files=[],
        images=[],
    )
    _check_options(manifest, max_side)
    cutting = Cutting(max_side, tile, crops=format_name == "crops")
    warm_up(partial(write_photos, out, cutting), store.head().images, workers)
    contents = store.read()
    job = _Export(store, contents, manifest, workers)
    if not overwrite:
        with blaming(out):
            check_no_edit_is_lost(out, store, contents, workers)
    with replacing(out) as staging:
        job.write(staging, cutting)
    return summarise(store, contents, out, manifest, job.notes)


def _check_options(manifest: Manifest, max_side: int | None) -> None:
    check_format(manifest.format)
    if max_side is not None and max_side < _LEAST_MAX_SIDE:
        raise UsageError(f"--max-side must be {_LEAST_MAX_SIDE} or more")
    if manifest.tile is not None:
        check_tile_side(manifest.tile)
    if manifest.format in IN_CLASS_FOLDERS and (manifest.tile or manifest.mix):
        raise UsageError(f"--tile and --mix are for formats with boxes, not for '{manifest.format}'")


class _Export:
    """Writes an export's files into an empty folder, and fills in its manifest."""

    def __init__(self, store: Store, contents: Contents, manifest: Manifest, workers: Workers) -> None:
        self.store, self.contents, self.manifest, self.workers = store, contents, manifest, workers
        self.photos, self.splits, self.notes = choose_photos(store, contents, manifest)
        self.describer = Describer(contents)
        manifest.revision = contents.revision
        manifest.recipe = None if manifest.format in IN_CLASS_FOLDERS else contents.settings.recipe
        if contents.settings.split and contents.settings.dedupe_rules == RULES:
            manifest.dedupe_rules = RULES

    def write(self, root: Path, cutting: Cutting) -> None:
        self.workers = self.workers.sharing(self.store.root, root)
        for split in SPLITS:
            (root / "images" / split).mkdir(parents=True)
        written = self._without_leaks(root, self._write_photos(root, cutting))
        train = [file for file in written if self._is_training_example(file)]
        recipe = recipe_from_dict(self.manifest.recipe) if self.manifest.recipe else None
        stream = ExampleStream([self._as_example(root, file) for file in train], recipe, self.manifest.mix)
        repeats = {file.id: times for file, times in zip(train, stream.repeats(), strict=True)}
        written = sorted([*written, *self._write_copies(root, stream, train)], key=self._order)
        rows = [self.describer.row(file, self.splits[file.photo], repeats.get(file.id, 1)) for file in written]
        self._write_annotations(root, rows)
        facts = facts_of(self.manifest, stream.describe())
        self.notes = facts + self.notes
        (root / CARD).write_text(card(self.manifest, facts), "utf-8")
        self._write_manifest(root, {row.path: file.checksum for row, file in zip(rows, written, strict=True)})

    def _write_photos(self, root: Path, cutting: Cutting) -> list[Written]:
        tasks = [
            CopyTask(example, f"images/{self.splits[photo]}/{self.describer.name(photo)}", 0)
            for photo, example in self.photos.items()
        ]
        return map_shards(partial(write_photos, root, cutting), tasks, "Writing images", self.workers)

    def _without_leaks(self, root: Path, written: list[Written]) -> list[Written]:
        photos = set()
        if self.manifest.dedupe_rules:
            photos = leaking_photos(self.store, self.contents, root, written, self.splits, self.workers)
        self.manifest.leaking = sorted(self.describer.origins(photo)[0].place for photo in photos)
        pieces = repeated_pieces(written, self.splits)
        if pieces:
            self.notes.append(f"{len(pieces)} tiles or crops left out, as they have the very pixels of another")
        kept = []
        for file in written:
            if file.photo in photos or file.path in pieces:
                (root / file.path).unlink()
            else:
                kept.append(file)
        return kept

    def _is_training_example(self, file: Written) -> bool:
        for_boxes = self.manifest.format not in IN_CLASS_FOLDERS and self.contents.images[file.photo].trainable
        return for_boxes and self.splits[file.photo] == "train"

    def _as_example(self, root: Path, file: Written) -> Example:
        """Copies are made from the files as written, so a photo is shrunk and cut only once."""
        path = f"{root}/{file.path}"
        return replace(self.photos[file.photo], id=file.id, file=path, size=file.size, plain=True, objects=file.objects)

    def _write_copies(self, root: Path, stream: ExampleStream, train: list[Written]) -> list[Written]:
        if not self.manifest.recipe:
            return []
        tasks = [
            CopyTask(example, posixpath.splitext(file.path)[0], count)
            for example, file, count in zip(stream.examples, train, stream.copies(), strict=True)
            if count
        ]
        donors = stream.save_donors(root)
        work = partial(write_copies, root, self.manifest.recipe, donors)
        copies = map_shards(work, tasks, "Writing copies", self.workers)
        donors.unlink()
        photo_of = {file.id: file.photo for file in train}
        return [replace(copy, photo=photo_of[copy.id]) for copy in copies]

    def _order(self, file: Written) -> tuple[int, str]:
        return SPLITS.index(self.splits[file.photo]), file.photo

    def _write_annotations(self, root: Path, rows: list[Exported]) -> None:
        manifest = self.manifest
        named = with_stages_as_classes(rows) if manifest.stage_classes else rows
        manifest.classes = sorted({label for row in named for label in classes_in(row)})
        for row, path in zip(rows, write_format(root, manifest.format, manifest.classes, named), strict=True):
            row.path = path
        manifest.images = rows
        photos = {row.cut_from or row.id for row in rows}
        manifest.credits = credits_of(self.contents, self.describer.sources(photos))

    def _write_manifest(self, root: Path, known_checksums: dict[str, str]) -> None:
        manifest = self.manifest
        manifest.files, manifest.folders = files_in(root), folders_in(root)
        manifest.checksums = [known_checksums.get(file) or checksum_of(root, file) for file in manifest.files]
        write_json(root / MANIFEST, manifest)
