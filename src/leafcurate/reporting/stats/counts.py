"""Images and boxes in each split, by class, stage, source, setting and size. The fields are `stats --json`'s."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec import Struct

from leafcurate.curation.resolve.fates import Fate
from leafcurate.reporting.photos import Photo, Selection
from leafcurate.schemas.boxes import area
from leafcurate.schemas.records import SPLITS, STAGES, Object, Status

UNPLACED = "unplaced"  # the column of photos without a split, where others have one
NO_STAGE = "not stated"
# Shares of a photo's longer side. At 640 px the first two are 16 and 32 px, below which detectors miss many boxes.
SIZE_EDGES = (0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.7, 1)

BySplit = dict[str, int]


class Totals(Struct):
    images: BySplit
    boxes: BySplit
    empty_images: BySplit  # confirmed to show nothing to box
    automatic_boxes: BySplit
    model_labelled_boxes: BySplit


class ClassCounts(Struct):
    label: str
    images: BySplit
    boxes: BySplit
    stages: dict[str, int]  # boxes, in all splits together


class StageCounts(Struct):
    stage: str
    images: BySplit
    boxes: BySplit


class SettingCounts(Struct):
    setting: str
    images: BySplit
    boxes: BySplit


class FileCount(Struct):
    status: Status
    reason: str | None  # for a kept file, why it waits for review
    files: int


class Diagnosis(Struct):
    kind: str
    message: str
    labels: list[str] = []


class SourceCounts(Struct):
    source: str
    images: BySplit
    boxes: BySplit
    files: list[FileCount]
    diagnosis: list[Diagnosis]


class SizeCounts(Struct):
    """Boxes whose side, the square root of their area, is within these shares of the photo's longer side."""

    low: float
    high: float
    boxes: BySplit


class Counts(Struct, kw_only=True):
    data: str
    revision: int | None  # None for anything but a dataset
    where: str | None
    fold: int | None
    is_split: bool  # if not, everything is counted as train, where an export puts it
    splits: list[str]
    totals: Totals
    classes: list[ClassCounts]
    stages: list[StageCounts]
    settings: list[SettingCounts]
    sources: list[SourceCounts]
    sizes: list[SizeCounts]
    notes: list[str]


class Tally:
    """Counts of the selection's photos, in columns for its splits."""

    def __init__(self, selection: Selection) -> None:
        plan, photos = selection.contents.settings.split, selection.counted
        self.is_split = bool(plan) or any(photo.split for photo in photos)
        self.splits: list[str] = list(SPLITS)
        if plan and plan.folds and not selection.fold:
            self.splits = [f"fold {number}" for number in range(1, plan.folds + 1)]
        otherwise = UNPLACED if self.is_split else "train"
        self._photos = [(photo, photo.split or otherwise) for photo in photos]
        if any(split == UNPLACED for _, split in self._photos):
            self.splits.append(UNPLACED)

    def totals(self) -> Totals:
        images, boxes, empty, automatic, by_model = (Counter[str]() for _ in range(5))
        for photo, split in self._photos:
            objects = photo.image.objects
            images[split] += 1
            boxes[split] += len(objects)
            empty[split] += not objects
            automatic[split] += sum(item.automatic and item.provenance != "model" for item in objects)
            by_model[split] += sum(item.provenance == "model" for item in objects)
        return Totals(*map(self._by_split, (images, boxes, empty, automatic, by_model)))

    def classes(self) -> list[ClassCounts]:
        staged = Counter((item.label, item.stage) for photo, _ in self._photos for item in photo.image.objects)
        return [
            ClassCounts(label, images, boxes, {stage or NO_STAGE: staged[label, stage] for stage in (*STAGES, None)})
            for label, (images, boxes) in sorted(self._by_object(lambda photo, item: item.label).items())
        ]

    def stages(self) -> list[StageCounts]:
        counts = self._by_object(lambda photo, item: item.stage or NO_STAGE)
        return [StageCounts(stage, *counts[stage]) for stage in (*STAGES, NO_STAGE) if stage in counts]

    def settings(self) -> list[SettingCounts]:
        images, boxes = self._by_photo(lambda photo: photo.image.setting, lambda photo: photo.image.setting)
        return [
            SettingCounts(name, self._by_split(images[name]), self._by_split(boxes[name])) for name in sorted(images)
        ]

    def sources(self, fates: dict[str, list[Fate]], diagnoses: dict[str, list[Diagnosis]]) -> list[SourceCounts]:
        """A photo counts for the source of its kept file, and its boxes for the source that drew them."""
        images, boxes = self._by_photo(
            lambda photo: photo.origin.source, lambda photo: (photo.image.boxes_from or photo.origin).source
        )
        return [
            SourceCounts(
                name,
                self._by_split(images[name]),
                self._by_split(boxes[name]),
                _file_counts(fates.get(name, [])),
                diagnoses.get(name, []),
            )
            for name in sorted({*fates, *boxes})
        ]

    def sizes(self) -> list[SizeCounts]:
        bins = [Counter[str]() for _ in SIZE_EDGES[1:]]
        for photo, split in self._photos:
            for item in photo.image.objects:
                bins[bisect_right(SIZE_EDGES[1:-1], relative_side(item, photo.image.size))][split] += 1
        return [
            SizeCounts(low, high, self._by_split(counts))
            for (low, high), counts in zip(pairwise(SIZE_EDGES), bins, strict=True)
        ]

    def _by_split(self, counts: Counter[str]) -> BySplit:
        return {split: counts[split] for split in self.splits}

    def _by_object(self, key_of: Callable[[Photo, Object], str]) -> dict[str, tuple[BySplit, BySplit]]:
        """Images and boxes for each key. A photo counts once under each key that one of its boxes has."""
        images: dict[str, Counter[str]] = defaultdict(Counter)
        boxes: dict[str, Counter[str]] = defaultdict(Counter)
        for photo, split in self._photos:
            keys = [key_of(photo, item) for item in photo.image.objects]
            for key in keys:
                boxes[key][split] += 1
            for key in set(keys):
                images[key][split] += 1
        return {key: (self._by_split(images[key]), self._by_split(boxes[key])) for key in images}

    def _by_photo(
        self, image_key: Callable[[Photo], str], box_key: Callable[[Photo], str]
    ) -> tuple[dict[str, Counter[str]], dict[str, Counter[str]]]:
        images: dict[str, Counter[str]] = defaultdict(Counter)
        boxes: dict[str, Counter[str]] = defaultdict(Counter)
        for photo, split in self._photos:
            images[image_key(photo)][split] += 1
            boxes[box_key(photo)][split] += len(photo.image.objects)
        return images, boxes


def relative_side(item: Object, photo_size: tuple[int, int]) -> float:
    return math.sqrt(area(item.box)) / max(photo_size)


def _file_counts(fates: Sequence[Fate]) -> list[FileCount]:
    counts = Counter((fate.status, fate.reason if fate.image.readable else None) for fate in fates)
    return [FileCount(status, reason, files) for (status, reason), files in counts.most_common()]
