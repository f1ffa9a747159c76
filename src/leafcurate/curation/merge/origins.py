"""From what a reader said of each file, and what the workers found in it, to origins."""

from collections import Counter

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from leafcurate.augment.leaf import SURE
from leafcurate.converters.entries import Entry, Exported
from leafcurate.converters.placement import place
from leafcurate.converters.source import Source
from leafcurate.curation.merge.intake import Intake
from leafcurate.curation.merge.labelling import Labeller
from leafcurate.schemas import boxes
from leafcurate.schemas.exclusions import AUGMENTED, UNSELECTED
from leafcurate.schemas.records import GroupKey, Object, Origin
from leafcurate.schemas.taxonomy import UNKNOWN_CROP

MIN_SIDE = 10  # Ultralytics skips anything smaller
_SAME_BOX_PIXELS = 1.01  # VOC rounds to whole pixels


def make_origins(source: Source, entries: list[Entry], intakes: list[Intake], labeller: Labeller) -> list[Origin]:
    readable = {
        entry.path: intake.image.id for entry, intake in zip(entries, intakes, strict=True) if intake.image.readable
    }
    origins, removals = [], []
    for entry, intake in zip(entries, intakes, strict=True):
        image = intake.image
        origin = Origin(source=source.name, path=entry.path, image=image.id, split=entry.split, keys=sorted(entry.keys),
                        series=entry.series, shot=entry.shot)  # fmt: skip
        origins.append(origin)
        if not image.readable:
            lost = f", nor are its {len(entry.shapes)} boxes" if entry.shapes else ""
            source.report("unreadable", entry.path, image.reason or "", f"not imported{lost}")
            continue
        if entry.excluded:
            origin.excluded, origin.split = entry.excluded, None
            continue
        if readable.get(entry.copy_of or "") != image.id:
            origin.copy_of = readable.get(entry.copy_of or "")
        if entry.shapes is not None:
            removals += [(origin, item) for item in _add_drawn(origin, entry, intake, labeller, source)]
        else:
            _add_automatic(origin, entry, intake, labeller, source)
        if entry.exported:
            _restore(origin, entry.exported)
            image.captured = image.captured or entry.exported.captured
        if min(image.size) < MIN_SIDE:
            origin.excluded = f"under {MIN_SIDE} pixels a side"
    _hold_back_unsafe_removals(source, origins, removals)
    labeller.report_unknown()
    return origins


def _add_drawn(origin: Origin, entry: Entry, intake: Intake, labeller: Labeller, source: Source) -> list[Object]:
    """Set the origin's objects, and return those that the user's rules removed from a photo still in use."""
    shapes, complete = place(entry, intake.image.size, intake.orientation, source)
    image_stage = entry.stage or labeller.folder_stage(entry)
    wanted: dict[tuple[object, ...], Object] = {}
    removed, exported = [], entry.exported.objects if entry.exported else []
    exported_boxes = np.array([item.box for item in exported])
    labels = {name: labeller.label(name, entry, uses) for name, uses in Counter(s.name for s in shapes).items()}
    for shape in shapes:
        label = labels[shape.name]
        inherited = None if label.label.endswith("/healthy") else image_stage
        item = Object(label.label, shape.box, label.stage or shape.stage or inherited, polygon=shape.polygon)
        if exported:
            item = _as_exported(item, exported, exported_boxes)
        x1, y1, x2, y2 = item.box
        key = item.label, round(x1 * 1000), round(y1 * 1000), round(x2 * 1000), round(y2 * 1000)
        if not label.wanted:
            removed.append(item)
        elif wanted.setdefault(key, item) is not item:
            source.report(
                "repeated_box",
                entry.annotation_file,
                f"one '{item.label}' box is stated twice",
                "kept once",
                shape.line,
            )
    origin.objects = list(wanted.values())
    origin.annotation = "incomplete" if not complete else "boxed" if shapes else "empty"
    if removed and not wanted:
        origin.objects, origin.excluded = removed, UNSELECTED
        return []
    return removed


def _add_automatic(origin: Origin, entry: Entry, intake: Intake, labeller: Labeller, source: Source) -> None:
    if not (label := labeller.class_of(entry)):
        return
    origin.image_label, leaf = label.label, intake.leaf
    if not label.wanted:
        origin.excluded = UNSELECTED
    elif leaf and leaf.confidence >= SURE:
        healthy = label.label.endswith("/healthy")
        item = Object(label.label, boxes.around(boxes.scaled(leaf.box, *intake.image.size)), provenance="auto")
        item.stage = label.stage or (None if healthy else labeller.folder_stage(entry))
        item.confidence, item.lesion_share = leaf.confidence, leaf.lesion_share
        item.suggested_stage = None if healthy else leaf.suggested_stage
        origin.objects, origin.annotation = [item], "boxed"
    elif not entry.copy_of:
        source.report("doubtful_box", entry.path, "no single leaf stands out", "left unlabelled, for review")


def _as_exported(item: Object, exported: list[Object], their_boxes: NDArray[np.float64]) -> Object:
    """Give a box that nobody moved since our export all that the format could not hold."""
    distances = np.abs(their_boxes - item.box).max(axis=1)
    unmoved = np.flatnonzero(distances <= _SAME_BOX_PIXELS).tolist()
    if not unmoved:
        return item
    earlier = exported[min(unmoved, key=lambda row: (round(distances[row], 2), exported[row].label != item.label))]
    return replace(earlier, label=item.label, stage=item.stage or earlier.stage)


def _restore(origin: Origin, exported: Exported) -> None:
    origin.upstream_id, origin.upstream, origin.parents = exported.id, exported.origins, exported.parents
    origin.keys = sorted({*exported.keys, GroupKey("group", exported.group)})
    origin.series, origin.shot, origin.sensors = exported.series, exported.shot, exported.sensors
    if exported.parents:
        origin.excluded = AUGMENTED


def _hold_back_unsafe_removals(source: Source, origins: list[Origin], removals: list[tuple[Origin, Object]]) -> None:
    """A removed leaf of a class that is kept elsewhere would teach that the class is background."""
    kept = {item.label for origin in origins if not origin.excluded for item in origin.objects}
    kept |= {f"{UNKNOWN_CROP}/{label.partition('/')[2]}" for label in kept}
    for origin, item in removals:
        if item.label in kept and origin.annotation == "boxed":
            origin.annotation = "incomplete"
            source.report(
                "removed_box", origin.path, f"a removed {item.label} box may be of a kept class", "image held back"
            )
