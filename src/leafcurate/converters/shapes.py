"""The shapes that annotation tools draw. Each function raises ValueError, with the cause, for one that is not whole."""

import cmath
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import msgspec

from leafcurate.converters.entries import Entry, Shape, drop_shape, leave_out_marks
from leafcurate.converters.masks import rings_of
from leafcurate.converters.source import Source
from leafcurate.files.images import Pixels
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Box

T = TypeVar("T")
Point = tuple[float, float]

_ELLIPSE_CORNERS = 48  # the box of a turned ellipse is then right to a quarter of a percent


def add_shapes(source: Source, entry: Entry, items: Iterable[T], make: Callable[[T], Shape | None]) -> None:
    """One bad item costs its photo, and not the file. `make` gives None for a point or a line."""
    entry.shapes, marks = entry.shapes or [], 0
    for position, item in enumerate(items, 1):
        try:
            shape = make(item)
            if shape and not shape.name.strip():
                raise ValueError("it has no class")
        except (ValueError, OverflowError, msgspec.ValidationError, FileError) as error:
            drop_shape(source, entry, f"object {position} of {entry.path}: {error}")
            continue
        if shape:
            entry.shapes.append(shape)
        else:
            marks += 1
    leave_out_marks(source, entry, marks)


def sized_box(x: float, y: float, width: float, height: float, *, centred: bool = False) -> Box:
    if width < 0 or height < 0:
        raise ValueError("its size is negative")
    if centred:
        x, y = x - width / 2, y - height / 2
    return x, y, x + width, y + height


def rectangle(name: str, box: Box, angle: float = 0, pivot: Point | None = None) -> Shape:
    """`angle` is in radians, clockwise on screen, around `pivot` or else the centre."""
    if not angle:
        return Shape(name, box)
    x1, y1, x2, y2 = box
    x, y = pivot or ((x1 + x2) / 2, (y1 + y2) / 2)
    offsets = [complex(x1 - x, y1 - y), complex(x2 - x, y1 - y), complex(x2 - x, y2 - y), complex(x1 - x, y2 - y)]
    return polygon(name, _turned(offsets, angle, (x, y)))


def ellipse(name: str, centre: Point, radius_x: float, radius_y: float, angle: float = 0) -> Shape:
    steps = [2 * math.pi * corner / _ELLIPSE_CORNERS for corner in range(_ELLIPSE_CORNERS)]
    offsets = [complex(radius_x * math.cos(step), radius_y * math.sin(step)) for step in steps]
    return polygon(name, _turned(offsets, angle, centre))


def polygon(name: str, *parts: Sequence[Point]) -> Shape:
    if not parts or any(len(points) < 3 for points in parts):
        raise ValueError("a polygon needs three points or more")
    rings = [[value for point in points for value in point] for points in parts]
    return Shape(name, boxes.around([value for ring in rings for value in ring]), rings)


def bitmap(name: str, mask: Pixels, left: float = 0, top: float = 0) -> Shape:
    rings, box = rings_of(mask, left, top)
    if box is None:
        raise ValueError("its mask is blank")
    return Shape(name, box, rings or None)


def _turned(offsets: Iterable[complex], angle: float, centre: Point) -> list[Point]:
    if not math.isfinite(angle):
        raise ValueError("its angle is not a number")
    turn = cmath.rect(1, angle)
    points = (offset * turn + complex(*centre) for offset in offsets)
    return [(point.real, point.imag) for point in points]
