"""What an editor did to an image's boxes, and the same done to boxes that have changed since it opened."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box, Object

MOVED, RECLASSED, RESTAGED = "boxes moved", "classes changed", "stages changed"
ADDED, DELETED = "boxes added", "boxes deleted"

_SAME_PIXELS = 0.05  # editors keep coordinates as fractions, or round them
_SAME_OBJECT_IOU = 0.3  # low, since a box that needed correcting was well off
_CHANGE_OF_FIELD = {"box": MOVED, "label": RECLASSED, "stage": RESTAGED}


@dataclass
class Edited:
    objects: list[Object]
    counts: Counter[str] = field(default_factory=Counter)
    added_labels: set[str] = field(default_factory=set)
    clash: bool = False  # an edit overruled a change that another command made meanwhile


def pair_objects(before: list[Object], after: list[Object]) -> dict[int, int]:
    """{index in `after`: index in `before`}: the closest boxes first, and of equal ones, the one with its label."""
    if len(before) == len(after) and all(map(_same_object, before, after)):
        return {index: index for index in range(len(after))}

    def likeness(old: int, new: int) -> tuple[bool, bool]:
        return before[old].label == after[new].label, before[old].stage == after[new].stage

    pairs = boxes.match_boxes([o.box for o in before], [o.box for o in after], _SAME_OBJECT_IOU, prefer=likeness)
    # A box that was dragged clear of its old place still has its size.
    unpaired = sorted(set(range(len(before))) - set(pairs.values()))
    for new, item in enumerate(after):
        same_size = [old for old in unpaired if new not in pairs and _dragged(before[old], item)]
        if same_size:
            pairs[new] = same_size[0]
            unpaired.remove(same_size[0])
    return pairs


def replay_edits(
    opened: list[Object], edited: list[Object], now: list[Object], identities: dict[int, int] | None = None
) -> Edited:
    """An editor turned `opened` into `edited`. Make the same changes to the objects as they are `now`."""
    if identities is None:
        identities = pair_objects(opened, edited)
    survivors = {old: _as_edited(opened[old], edited[new]) for new, old in identities.items()}
    position_now = {old: position for position, old in pair_objects(opened, now).items()}
    current = dict(enumerate(now))
    result = Edited([])

    for index, old in enumerate(opened):
        new, position = survivors.get(index), position_now.get(index)
        if new == old:
            continue
        result.counts.update(_changes(old, new))
        if position is None:
            if new is not None:  # deleted meanwhile, and brought back by the edit
                result.objects.append(new)
                result.clash = True
        elif new is None:
            result.clash |= current.pop(position) != old
        else:
            current[position], clash = _with_changes(now[position], old, new)
            result.clash |= clash

    added = [replace(item, provenance="review") for index, item in enumerate(edited) if index not in identities]
    result.counts.update(ADDED for _ in added)
    result.added_labels = {item.label for item in added}
    added_meanwhile = [position for position in range(len(now)) if position not in position_now.values()]
    for ours, theirs in pair_objects([now[position] for position in added_meanwhile], added).items():  # both drew it
        result.clash |= current.pop(added_meanwhile[theirs]).label != added[ours].label
    result.objects = [*current.values(), *result.objects, *added]
    return result


def _as_edited(old: Object, new: Object) -> Object:
    """`old` with what the editor really changed. An editor that shows no outlines returns none."""
    item = replace(old, label=new.label, stage=new.stage)
    if not _same_points(old.box, new.box):
        outline_fits = old.polygon and all(_encloses(new.box, boxes.around(ring)) for ring in old.polygon)
        item = replace(item, box=new.box, polygon=old.polygon if outline_fits else None, confidence=None)
    if new.polygon and not _same_points(_outline_points(old), _outline_points(new)):
        item.polygon = new.polygon
    if item.label != old.label and item.label.endswith("/healthy"):
        item.stage = item.suggested_stage = None
    return item if item == old else replace(item, provenance="review")


def _changes(old: Object, new: Object | None) -> list[str]:
    if new is None:
        return [DELETED]
    changes = [change for name, change in _CHANGE_OF_FIELD.items() if getattr(old, name) != getattr(new, name)]
    if old.polygon and not new.polygon:
        changes.append("outlines dropped, as their box moved off them")
    elif old.polygon != new.polygon and old.box == new.box:
        changes.append("outlines changed")
    return changes


def _with_changes(item: Object, old: Object, new: Object) -> tuple[Object, bool]:
    """`item` with the fields in which `new` differs from `old`, and whether it had a third value in any of them."""
    fields = {name: getattr(new, name) for name in new.__struct_fields__ if getattr(new, name) != getattr(old, name)}
    clash = any(getattr(item, name) not in (getattr(old, name), value) for name, value in fields.items())
    return replace(item, **fields), clash


def _same_points(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and all(abs(a - b) <= _SAME_PIXELS for a, b in zip(first, second, strict=True))


def _same_object(first: Object, second: Object) -> bool:
    return (first.label, first.stage) == (second.label, second.stage) and _same_points(first.box, second.box)


def _dragged(old: Object, new: Object) -> bool:
    return old.label == new.label and _same_points(_sides(old.box), _sides(new.box))


def _sides(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def _outline_points(item: Object) -> list[float]:
    return [value for ring in item.polygon or [] for value in ring]


def _encloses(outer: Box, inner: Box) -> bool:
    return _same_points(boxes.intersection(outer, inner), inner)
