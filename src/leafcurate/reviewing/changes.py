"""What an editor did to an image's boxes, and the same done to boxes that have changed since it opened."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box, Object

_SAME_PIXELS = 0.05  # editors keep coordinates as fractions, or round them
_SAME_OBJECT_IOU = 0.3
_CHANGES = {"box": "boxes moved", "label": "classes changed", "stage": "stages changed"}


def _same_points(first: Any, second: Any) -> bool:
    return len(first) == len(second) and all(abs(a - b) <= _SAME_PIXELS for a, b in zip(first, second, strict=True))


def _same_object(first: Object, second: Object) -> bool:
    return (first.label, first.stage) == (second.label, second.stage) and _same_points(first.box, second.box)


def pair_up(before: list[Object], after: list[Object]) -> dict[int, int]:
    """Which earlier object each later one is: the closest boxes first, and of equal ones, the one with its label."""
    if len(before) == len(after) and all(map(_same_object, before, after)):
        return {index: index for index in range(len(after))}
    overlaps = [
        (round(overlap, 3), old.label == new.label, old.stage == new.stage, -i, -j)
        for i, old in enumerate(before)
        for j, new in enumerate(after)
        if (overlap := boxes.iou(old.box, new.box)) > _SAME_OBJECT_IOU
    ]
    pairs: dict[int, int] = {}
    taken = set()
    for *_, i, j in sorted(overlaps, reverse=True):
        if -j not in pairs and -i not in taken:
            pairs[-j] = -i
            taken.add(-i)
    return pairs


def as_edited(old: Object, new: Object) -> Object:
    """`old` with what the editor really changed. An editor that shows no outlines returns none."""
    item = replace(old, label=new.label, stage=new.stage)
    if not _same_points(old.box, new.box):
        fits = old.polygon and all(_encloses(new.box, boxes.around(ring)) for ring in old.polygon)
        item = replace(item, box=new.box, polygon=old.polygon if fits else None, confidence=None)
    if new.polygon and not _same_points(*([v for ring in p or [] for v in ring] for p in (old.polygon, new.polygon))):
        item.polygon = new.polygon
    if item.label != old.label and item.label.endswith("/healthy"):
        item.stage = item.suggested_stage = None
    return item if item == old else replace(item, provenance="review")


def _encloses(outer: Box, inner: Box) -> bool:
    return _same_points(boxes.intersection(outer, inner), inner)


def merged(opened: list[Object], edited: list[Object], now: list[Object]) -> tuple[list[Object], Counter[str], bool]:
    """The edits applied to the objects as they are now, their counts, and whether they overruled another change."""
    was = pair_up(opened, edited)
    mine = {was[index]: as_edited(opened[was[index]], new) for index, new in enumerate(edited) if index in was}
    theirs = {old: index for index, old in pair_up(opened, now).items()}
    result: list[Object | None] = list(now)
    counts, clash = Counter[str](), False
    for index, old in enumerate(opened):
        own, other = mine.get(index), now[theirs[index]] if index in theirs else None
        if own == old:
            continue
        if own is None:
            counts["boxes deleted"] += 1
            if other:
                result[theirs[index]], clash = None, clash or other != old
            continue
        fields = {
            name: getattr(own, name) for name in own.__struct_fields__ if getattr(own, name) != getattr(old, name)
        }
        counts.update(text for name, text in _CHANGES.items() if name in fields)
        counts["outlines changed"] += "polygon" in fields and "box" not in fields
        counts["outlines dropped, as their box moved off them"] += bool(old.polygon and not own.polygon)
        if other is None:
            result, clash = [*result, own], True
        else:
            clash |= any(getattr(other, name) not in (getattr(old, name), value) for name, value in fields.items())
            result[theirs[index]] = replace(other, **fields)
    added = [replace(new, provenance="review") for index, new in enumerate(edited) if index not in was]
    newcomers = [index for index in range(len(now)) if index not in theirs.values()]
    for own_index, their_index in pair_up([now[index] for index in newcomers], added).items():  # both drew it
        result[newcomers[their_index]] = None
        clash |= now[newcomers[their_index]].label != added[own_index].label
    counts["boxes added"] += len(added)
    return [item for item in (*result, *added) if item], +counts, clash
