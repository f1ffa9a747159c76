"""From the shapes that a file states to boxes in the upright, decoded image."""

from collections.abc import Callable, Sequence
from itertools import cycle

from msgspec.structs import replace

from leafcurate.converters.entries import Entry, Shape
from leafcurate.converters.source import Source
from leafcurate.schemas import boxes

Move = Callable[[Sequence[float]], list[float]]

_SAME_ASPECT = 0.02
_LOST = {"no_area": "has no area inside the image", "not_finite": "has a coordinate that is not a number"}


def place(entry: Entry, size: tuple[int, int], orientation: int, source: Source) -> tuple[list[Shape], bool]:
    """The usable shapes, and whether they are all that the file meant to give."""
    move, complete = _to_upright(entry, size, orientation, source)
    placed = []
    for shape in entry.shapes or []:
        stated = boxes.around(move(shape.box))
        box, fit = boxes.fit(stated, *size)
        if fit in _LOST:
            complete = False
            _report(source, entry, shape, "dropped_box", f"{_text(stated)} {_LOST[fit]}", "dropped; image held back")
            continue
        if fit == "clipped":
            cause = f"{_text(stated)} reaches far outside the {size[0]}×{size[1]} image"
            _report(source, entry, shape, "clipped_box", cause, "clipped")
        rings = [_clamped(move(ring), size) for ring in shape.polygon] if shape.polygon else None
        placed.append(replace(shape, box=box, polygon=rings))
    return placed, complete and not entry.lost_shapes


def _to_upright(entry: Entry, size: tuple[int, int], orientation: int, source: Source) -> tuple[Move, bool]:
    """The move into the upright image, and whether the boxes' frame is beyond doubt."""
    width, height = size
    if entry.units == "fractions":
        return lambda points: boxes.scaled(points, width, height), True
    declared = entry.declared_size
    if declared is None or declared == size or not entry.shapes:
        return list, True
    if orientation >= 5 and declared[0] and _same_aspect(declared, (height, width)) and width != height:
        return lambda points: _turned(boxes.scaled(points, 1 / declared[0], 1 / declared[1]), orientation, size), True

    def fits(frame: tuple[float, float]) -> bool:
        return all(boxes.fit(shape.box, round(frame[0]), round(frame[1]))[1] != "clipped" and
                   shape.box[0] < frame[0] and shape.box[1] < frame[1] for shape in entry.shapes or [])  # fmt: skip

    def report(action: str) -> None:
        cause = f"declares {declared[0]:g}×{declared[1]:g}, but the image is {width}×{height}"
        source.report("declared_size", entry.annotation_file, cause, action)

    if declared[0] and fits(declared):
        if _same_aspect(declared, size):
            report("boxes rescaled")
            return lambda points: boxes.scaled(points, width / declared[0], height / declared[1]), True
        if not fits(size):
            report("cannot tell whether it was cropped, turned or stretched; image held back")
            return list, False
    report("the image's own size is used")
    return list, True


def _same_aspect(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < _SAME_ASPECT


def _turned(fractions: list[float], orientation: int, size: tuple[int, int]) -> list[float]:
    """Points of the stored image under EXIF orientations 5 to 8."""
    points = []
    for x, y in zip(fractions[0::2], fractions[1::2], strict=True):
        points += [1 - y if orientation in (6, 7) else y, 1 - x if orientation in (7, 8) else x]
    return boxes.scaled(points, *size)


def _clamped(ring: list[float], size: tuple[int, int]) -> list[float]:
    limits = zip(ring, cycle(map(float, size)))
    return [0.0 if value < 0 else limit if value > limit else value for value, limit in limits]


def _text(box: Sequence[float]) -> str:
    return "box (" + ", ".join(f"{value:g}" for value in box) + ")"


def _report(source: Source, entry: Entry, shape: Shape, kind: str, cause: str, action: str) -> None:
    source.report(kind, entry.annotation_file, f"'{shape.name}' {cause}", action, shape.line)
