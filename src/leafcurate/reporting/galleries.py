"""The report's pictures: leaks, duplicates, label conflicts and samples."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from leafcurate.curation.audit.command import Audited
from leafcurate.curation.audit.leaks import LEAK_KINDS, AuditFinding, File
from leafcurate.curation.resolve.edits import main_origin, origins_in_force
from leafcurate.curation.resolve.groups import duplicate_sets
from leafcurate.reporting.pages import Tile, tile
from leafcurate.reporting.photos import Selection, sample_of
from leafcurate.schemas.records import SPLITS, Image, Object, Origin
from leafcurate.schemas.truth import MODEL_LABELLED, has_model_box

# These keep a page near a megabyte, small enough to mail.
_TILE_SIDE = 160
_SETS_SHOWN = 12
_COPIES_SHOWN = 3
_SAMPLES = 36
_NAME_END = 20  # letters shown at each end of a long file name

T = TypeVar("T")


class Gallery(NamedTuple):
    sets: list[list[Tile]]  # those shown
    total: int


class Galleries:
    def __init__(self, selection: Selection, audited: Audited) -> None:
        self._selection, self._audited = selection, audited
        self._origins = origins_in_force(selection.contents)
        self._duplicate_sets = duplicate_sets(selection.contents)

    def leaks(self) -> Gallery:
        file_at = {file.path: file for file in self._audited.files}
        leaks = [finding for finding in self._audited.audit.findings if finding.kind in LEAK_KINDS]
        return Gallery([self._one_of_each_split(leak, file_at) for leak in _spread(leaks)], len(leaks))

    def duplicates(self) -> Gallery:
        sets = [copies for copies in self._duplicate_sets if len(copies) > 1]
        shown = [
            [self._tile(main_origin(image, self._origins[image.id]), []) for image in copies[:_COPIES_SHOWN]]
            for copies in sets[:_SETS_SHOWN]
        ]
        return Gallery(shown, len(sets))

    def conflicts(self) -> Gallery:
        sets = [copies for copies in self._duplicate_sets if copies[0].annotation == "conflict"]
        shown = [
            [self._tile(origin, origin.objects) for origin in self._disagreeing(copies)]
            for copies in sets[:_SETS_SHOWN]
        ]
        return Gallery(shown, len(sets))

    def samples(self) -> list[Tile]:
        photos = self._selection.counted
        classes = len({label for photo in photos for label in photo.labels})
        drawn = sample_of(photos, max(_SAMPLES, classes))
        return [self._tile(photo.origin, photo.image.objects, photo.split) for photo in drawn]

    def _one_of_each_split(self, leak: AuditFinding, file_at: dict[str, File]) -> list[Tile]:
        by_split = {file_at[path].split: file_at[path] for path in reversed(leak.paths)}
        in_order = dict.fromkeys([*SPLITS, *sorted(by_split, key=str)])
        return [self._tile(by_split[split].origin, [], split) for split in in_order if split in by_split]

    def _disagreeing(self, copies: list[Image]) -> list[Origin]:
        """One file for each thing that the copies say, or else all of them: then their boxes differ."""
        stating = [
            origin for image in copies for origin in self._origins[image.id] if origin.annotation != "unlabelled"
        ]
        distinct = {frozenset((item.label, item.stage) for item in origin.objects): origin for origin in stating}
        return (list(distinct.values()) if len(distinct) > 1 else stating)[:_COPIES_SHOWN]

    def _tile(self, origin: Origin, objects: list[Object], split: str | None = None) -> Tile:
        [file] = self._selection.store.files_of([self._selection.contents.images[origin.image]])
        name = origin.path.rpartition("/")[2]
        if len(name) > 2 * _NAME_END:
            name = f"{name[:_NAME_END]}…{name[-_NAME_END:]}"
        label = None if objects else origin.image_label
        by_model = MODEL_LABELLED if has_model_box(objects) else None
        caption = " · ".join(filter(None, (label, by_model, split, origin.source, name)))
        return tile(file.decode(_TILE_SIDE, fit=True), file.size, objects, caption)


def _spread(items: Sequence[T]) -> Sequence[T]:
    """A few from all along the list."""
    return items[:: max(len(items) // _SETS_SHOWN, 1)][:_SETS_SHOWN]
