"""From the shapes that a file states to boxes in the upright, decoded image."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle

from msgspec.structs import replace

from leafcurate.converters.entries import Entry, Shape
from leafcurate.converters.source import Source
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box

Move = Callable[[Sequence[float]], list[float]]
Frame = tuple[float, float]

_SAME_ASPECT = 0.02  # a side of 50 pixels, rounded when the photo was resized
_FIRST_QUARTER_TURN = 5  # EXIF orientations from here on swap width and height
_FRACTIONS_END = 2  # pixels from the corner: a centre and a size, both fractions, add up to no more
_LOST = {"no_area": "has no area inside the image", "not_finite": "has a coordinate that is not a number"}


def place(entry: Entry, size: tuple[int, int], orientation: int, source: Source) -> tuple[list[Shape], bool]:
    """The usable shapes, and whether they are all that the file meant to give."""
    move, complete = _to_upright(entry, size, orientation, source)
    placed = []
    for shape in entry.shapes or []:
        stated = boxes.around(move(shape.box))
        box, fit = boxes.fit(stated, *size)
        fault = _LOST.get(fit) or _too_small(stated)
        if fault:
            complete = False
            _report(source, entry, shape, "dropped_box", f"{_text(stated)} {fault}", "dropped; image held back")
            continue
        if fit == "clipped":
            cause = f"{_text(stated)} reaches far outside the {size[0]}×{size[1]} image"
            _report(source, entry, shape, "clipped_box", cause, "clipped")
        rings = [_clamped(move(ring), size) for ring in shape.polygon] if shape.polygon else None
        placed.append(replace(shape, box=box, polygon=rings))
    return placed, complete and not entry.lost_shapes


def _too_small(box: Box) -> str | None:
    x1, y1, x2, y2 = box
    if x2 <= _FRACTIONS_END and y2 <= _FRACTIONS_END and max(x2 - x1, y2 - y1) <= 1:
        return "is no larger than a pixel (fractions in place of pixels?)"
    return "is under one pixel" if max(x2 - x1, y2 - y1) < 1 - boxes.MIN_SIDE_PIXELS else None


def _to_upright(entry: Entry, size: tuple[int, int], orientation: int, source: Source) -> tuple[Move, bool]:
    """The move into the upright image, and whether the boxes' frame is beyond doubt."""
    if not entry.shapes:
        return list, True
    stored_frame = _stored_frame(entry, size, orientation)
    if stored_frame:
        return lambda points: _turned(points, stored_frame, orientation, size), True
    if _frame_is_unknown(entry, size, orientation):
        cause = f"{entry.path} is turned or mirrored by its EXIF tag ({orientation}), which some tools ignore"
        source.report("exif_frame", entry.annotation_file, cause, "boxes taken as drawn on the upright photo: check")
    if entry.units == "fractions":
        return _rescaling((1, 1), size), True
    if entry.declared_size is None or entry.declared_size == size:
        return list, True
    move, sure, action = _for_another_size(entry, entry.declared_size, size)
    declared = "×".join(f"{side:g}" for side in entry.declared_size)
    cause = f"declares {declared}, but the image is {size[0]}×{size[1]}"
    source.report("declared_size", entry.annotation_file, cause, action)
    return move, sure


def _stored_frame(entry: Entry, size: tuple[int, int], orientation: int) -> Frame | None:
    """The frame of the boxes, if they were evidently drawn before a quarter turn."""
    stored = size[::-1]
    if orientation < _FIRST_QUARTER_TURN or entry.units == "fractions" or _same_aspect(size, stored):
        return None
    if _is_declared(entry):
        assert entry.declared_size
        return entry.declared_size if _same_aspect(entry.declared_size, stored) else None
    return stored if _all_fit(entry, stored) and not _all_fit(entry, size) else None


def _frame_is_unknown(entry: Entry, size: tuple[int, int], orientation: int) -> bool:
    if orientation == 1 or entry.upright:
        return False
    if orientation < _FIRST_QUARTER_TURN:
        return True
    if entry.units == "fractions":  # YOLO's tools and trainers apply a quarter turn, or photos would lie on their side
        return False
    stored = size[::-1]
    return _same_aspect(size, stored) or (not _is_declared(entry) and _all_fit(entry, stored))


def _for_another_size(entry: Entry, declared: Frame, size: tuple[int, int]) -> tuple[Move, bool, str]:
    """The move, whether it is beyond doubt, and what to tell the user."""
    if _is_declared(entry) and _all_fit(entry, declared):
        square_mask = entry.size_is_sure and declared[0] == declared[1]  # sets stretch their masks to 256×256
        if _same_aspect(declared, size) or square_mask:
            return _rescaling(declared, size), True, "boxes rescaled"
        if entry.size_is_sure or not _all_fit(entry, size):
            return list, False, "cannot tell whether it was cropped, turned or stretched; image held back"
    return list, True, "the image's own size is used"


def _is_declared(entry: Entry) -> bool:
    return entry.declared_size not in (None, (0, 0))


def _all_fit(entry: Entry, frame: Frame) -> bool:
    width, height = map(math.ceil, frame)
    return all(
        shape.box[0] < width and shape.box[1] < height and boxes.fit(shape.box, width, height)[1] != "clipped"
        for shape in entry.shapes or []
    )


def _same_aspect(first: Frame, second: Frame) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < _SAME_ASPECT


def _rescaling(frame: Frame, size: tuple[int, int]) -> Move:
    return lambda points: boxes.scaled(points, size[0] / frame[0], size[1] / frame[1])


def _turned(points: Sequence[float], stored_frame: Frame, orientation: int, size: tuple[int, int]) -> list[float]:
    """Points of the stored image under EXIF orientations 5 to 8."""
    fractions, turned = boxes.scaled(points, 1 / stored_frame[0], 1 / stored_frame[1]), []
    for x, y in zip(fractions[0::2], fractions[1::2], strict=True):
        turned += [1 - y if orientation in (6, 7) else y, 1 - x if orientation in (7, 8) else x]
    return boxes.scaled(turned, *size)


def _clamped(ring: list[float], size: tuple[int, int]) -> list[float]:
    if min(ring) >= 0 and max(ring[0::2]) <= size[0] and max(ring[1::2]) <= size[1]:
        return ring  # as nearly every one is
    return [min(max(value, 0.0), limit) for value, limit in zip(ring, cycle(map(float, size)))]


def _text(box: Sequence[float]) -> str:
    return "box (" + ", ".join(f"{value:g}" for value in box) + ")"


def _report(source: Source, entry: Entry, shape: Shape, kind: str, cause: str, action: str) -> None:
    source.report(kind, entry.annotation_file, f"'{shape.name}' {cause}", action, shape.line)
