"""From what a reader said of each file, and what the workers found in it, to origins."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from leafcurate.augment.leaf import SURE
from leafcurate.converters.entries import Entry, Exported, Shape
from leafcurate.converters.placement import place
from leafcurate.converters.source import Source
from leafcurate.curation.merge.intake import Intake
from leafcurate.curation.merge.labelling import Labeller
from leafcurate.curation.merge.setting import Measured, settings_of
from leafcurate.curation.merge.source_faults import Drawn, hold_back_misplaced
from leafcurate.schemas import boxes
from leafcurate.schemas.exclusions import AUGMENTED, UNSELECTED
from leafcurate.schemas.records import GroupKey, Object, Origin, Setting, Stage
from leafcurate.schemas.taxonomy import UNKNOWN_CROP

MIN_SIDE = 10  # Ultralytics skips anything smaller
_SAME_BOX_PIXELS = 1.01  # VOC rounds to whole pixels
_STRAY = ("clipped_box", "dropped_box")
_IN_THE_FIELD = "a field photo with only a class: lab photos alone are boxed by colour (--setting overrides)"


def make_origins(
    source: Source,
    entries: list[Entry],
    intakes: list[Intake],
    labeller: Labeller,
    setting: Setting | None,
    as_is: bool,
) -> list[Origin]:
    """One for each entry, in their order."""
    files = list(zip(entries, intakes, strict=True))
    readable = {entry.path: intake.image.id for entry, intake in files if intake.image.readable}
    settings = dict.fromkeys(readable, setting) if setting else _settings(files)
    annotator = _Annotator(source, labeller)
    origins = []
    for entry, intake in files:
        image = intake.image
        origin = Origin(
            source=source.name,
            path=entry.path,
            image=image.id,
            split=entry.split,
            setting=settings.get(entry.path),
            keys=sorted(entry.keys),
            series=entry.series,
            shot=entry.shot,
        )
        origins.append(origin)
        if not image.readable:
            lost = f", nor are its {len(entry.shapes)} boxes" if entry.shapes else ""
            source.report("unreadable", entry.path, image.reason or "", f"not imported{lost}")
            continue
        if entry.excluded:
            origin.excluded, origin.split = entry.excluded, None
            continue
        if entry.copy_of and readable.get(entry.copy_of) != image.id:
            origin.copy_of = readable.get(entry.copy_of)
        if entry.shapes is None:
            annotator.add_class(origin, entry, intake)
        else:
            annotator.add_drawn(origin, entry, intake)
        if entry.exported:
            _restore(origin, entry.exported)
            image.captured = image.captured or entry.exported.captured
        if min(image.size) < MIN_SIDE:
            origin.excluded = f"under {MIN_SIDE} pixels a side"
    annotator.hold_back_unsafe_removals(origins)
    _exclude_other_crops_empty_photos(origins, entries, labeller)
    if not as_is:
        hold_back_misplaced(source, annotator.drawn)
    labeller.report_unknown()
    return origins


def _settings(files: list[tuple[Entry, Intake]]) -> dict[str, Setting]:
    """What an export or a layout states comes first. A grey or cut-out copy was taken where its original was."""
    settings: dict[str, Setting] = {}
    measured = []
    originals = {entry.path for entry, intake in files if intake.image.readable and not entry.copy_of}
    for entry, intake in files:
        stated = (entry.exported and entry.exported.setting) or entry.setting
        if stated:
            settings[entry.path] = stated
        elif intake.image.readable and entry.copy_of not in originals:
            measured.append(Measured(entry.path, intake.image.size, intake.ground))
    settings |= zip((photo.path for photo in measured), settings_of(measured), strict=True)
    for entry, _ in files:
        if entry.copy_of in originals:
            settings.setdefault(entry.path, settings[entry.copy_of])
    return settings


class _Annotator:
    """Gives one source's origins their annotations."""

    def __init__(self, source: Source, labeller: Labeller) -> None:
        self._source, self._labeller = source, labeller
        self._removed: list[tuple[Origin, Object]] = []  # by --map or --only, from photos that stay in use
        self.drawn: list[Drawn] = []

    def add_class(self, origin: Origin, entry: Entry, intake: Intake) -> None:
        """Only a lab photo gets a box: elsewhere, what stands out by colour is as often a sprig or a fruit."""
        label = self._labeller.class_of(entry)
        if not label:
            return
        origin.image_label, leaf = label.label, intake.leaf
        if entry.exported:
            origin.corrected = label.label not in _exported_labels(entry.exported)
        if not label.wanted:
            origin.excluded = UNSELECTED
        if origin.excluded or entry.copy_of:
            return
        if origin.setting != "lab" or not leaf or leaf.confidence < SURE:
            cause = "no single leaf stands out" if origin.setting == "lab" else _IN_THE_FIELD
            self._source.report("doubtful_box", entry.path, cause, "left unlabelled, for review")
            return
        item = Object(label.label, boxes.around(boxes.scaled(leaf.box, *intake.image.size)), provenance="auto")
        item.stage = label.stage or _unless_healthy(label.label, entry.stage or self._labeller.folder_stage(entry))
        item.confidence, item.lesion_share = leaf.confidence, leaf.lesion_share
        item.suggested_stage = _unless_healthy(label.label, leaf.suggested_stage)
        origin.objects, origin.annotation = [item], "boxed"

    def add_drawn(self, origin: Origin, entry: Entry, intake: Intake) -> None:
        reported = len(self._source.findings)
        shapes, complete = place(entry, intake.image.size, intake.orientation, self._source)
        strays = sum(finding.kind in _STRAY for finding in self._source.findings[reported:])
        self.drawn.append(Drawn(origin, entry, intake.image.size, strays))
        wanted, removed = self._objects(entry, shapes)
        if entry.exported:
            origin.corrected = _statements([*wanted, *removed]) != _statements(entry.exported.objects)
        if entry.held_back:
            origin.annotation = "held_back"
        elif complete:
            origin.annotation = "boxed" if shapes else "empty"
        else:
            origin.annotation = "incomplete"
        if removed and not wanted:
            origin.objects, origin.excluded = removed, UNSELECTED
        else:
            origin.objects = wanted
            self._removed += [(origin, item) for item in removed]

    def _objects(self, entry: Entry, shapes: list[Shape]) -> tuple[list[Object], list[Object]]:
        """Those that the user's rules keep, and those that they remove."""
        image_stage = entry.stage or self._labeller.folder_stage(entry)
        uses = Counter(shape.name for shape in shapes)
        labels = {name: self._labeller.label(name, entry, count) for name, count in uses.items()}
        objects = []
        for shape in shapes:
            label = labels[shape.name]
            stage = label.stage or shape.stage or _unless_healthy(label.label, image_stage)
            item = Object(label.label, shape.box, stage, polygon=shape.polygon, difficult=shape.ignored)
            if shape.confidence is not None:
                item.provenance, item.confidence = "model", shape.confidence
            objects.append(item)
        if entry.exported and entry.exported.objects:
            objects = _as_exported(objects, entry.exported.objects)
        wanted: dict[tuple[object, ...], Object] = {}
        removed = []
        for shape, item in zip(shapes, objects, strict=True):
            x1, y1, x2, y2 = item.box
            key = item.label, round(x1 * 1000), round(y1 * 1000), round(x2 * 1000), round(y2 * 1000)
            if not labels[shape.name].wanted:
                removed.append(item)
            elif key in wanted:
                cause = f"one '{item.label}' box is stated twice"
                self._source.report("repeated_box", entry.annotation_file, cause, "kept once", shape.line)
            else:
                wanted[key] = item
        return list(wanted.values()), removed

    def hold_back_unsafe_removals(self, origins: list[Origin]) -> None:
        """A removed leaf of a class that is kept elsewhere would teach that the class is background."""
        kept = {item.label for origin in origins if not origin.excluded for item in origin.objects}
        kept |= {f"{UNKNOWN_CROP}/{label.partition('/')[2]}" for label in kept}
        for origin, item in self._removed:
            if item.label in kept and origin.annotation == "boxed":
                origin.annotation = "incomplete"
                cause = f"a removed {item.label} box may be of a kept class"
                self._source.report("removed_box", origin.path, cause, "image held back")


def _unless_healthy(label: str, stage: Stage | None) -> Stage | None:
    return None if label.endswith("/healthy") else stage


def _as_exported(objects: list[Object], exported: list[Object]) -> list[Object]:
    """Give each box that nobody moved since our export all that the format could not hold."""
    exported_boxes = np.array([item.box for item in exported])
    restored = []
    for item in objects:
        distances = np.abs(exported_boxes - item.box).max(axis=1)
        unmoved = np.flatnonzero(distances <= _SAME_BOX_PIXELS).tolist()
        if unmoved:
            *_, row = min((round(distances[row], 2), exported[row].label != item.label, row) for row in unmoved)
            restored.append(replace(exported[row], label=item.label, stage=item.stage or exported[row].stage))
        else:
            restored.append(item)
    return restored


def _statements(objects: Sequence[Object]) -> set[tuple[object, ...]]:
    return {(item.label, item.stage, item.box) for item in objects}


def _exported_labels(exported: Exported) -> set[str | None]:
    return {exported.image_label, *(item.label for item in exported.objects)}


def _restore(origin: Origin, exported: Exported) -> None:
    origin.upstream_id, origin.upstream, origin.parents = exported.id, exported.origins, exported.parents
    origin.keys = sorted({*exported.keys, GroupKey("group", exported.group)})
    origin.series, origin.shot, origin.sensors = exported.series, exported.shot, exported.sensors
    if exported.parents:
        origin.excluded = AUGMENTED


def _exclude_other_crops_empty_photos(origins: list[Origin], entries: list[Entry], labeller: Labeller) -> None:
    """An empty photo has no label for --only to judge, so its crop is judged.

    Where no name gives the crop, it may be that of any labelled photo in its folder, or else in its source.
    """
    empty = [
        (origin, entry)
        for origin, entry in zip(origins, entries, strict=True)
        if origin.annotation == "empty" and entry.annotation_file and not origin.excluded
    ]
    crops_in: dict[str, set[str]] = defaultdict(set)
    selected = set()
    for origin in origins if empty else ():
        for label in origin.labels:
            crop = label.partition("/")[0]
            crops_in[posixpath.dirname(origin.path)].add(crop)
            if labeller.selects(label):
                selected.add(crop)
    in_source = set().union(*crops_in.values())
    for origin, entry in empty:
        named = labeller.crop_of(entry)
        possible = {named} if named else crops_in.get(posixpath.dirname(origin.path), in_source)
        if not all(crop in selected or labeller.selects(f"{crop}/healthy") for crop in possible):
            origin.excluded = UNSELECTED
