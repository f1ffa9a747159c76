"""Cutting a photo into tiles, or into one crop for each object."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from leafcurate.augment.layout import LEAST_VISIBLE, Layout
from leafcurate.augment.sample import GREY
from leafcurate.files.images import Pixels
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box, Object
from leafcurate.schemas.tiles import OVERLAP, Window, tile_windows

_LEAST_CROP_SIDE = 10  # Ultralytics skips anything smaller


class Piece(NamedTuple):
    window: Window
    pixels: Pixels
    objects: list[Object]


def tiles_of(pixels: Pixels, objects: list[Object], side: int) -> Iterator[Piece]:
    """A box that a tile cuts is clipped to it. A mere sliver gets no box, and is painted out of the tile instead."""
    corners = np.reshape([item.box for item in objects], (-1, 4))
    for window in tile_windows((pixels.shape[1], pixels.shape[0]), side):
        kept, slivers = [], []
        touching = ((corners[:, :2] < window[2:]) & (corners[:, 2:] > window[:2])).all(axis=1)
        for item in (objects[row] for row in np.flatnonzero(touching)):
            shown = _within(item, window)
            if shown and _is_sliver(shown.box, item.box, side):
                slivers.append(shown.box)
            elif shown:
                kept.append(shown)
        yield Piece(window, _painted_out(_cut(pixels, window), slivers, [item.box for item in kept]), kept)


def crops_of(pixels: Pixels, objects: list[Object]) -> Iterator[Piece]:
    height, width = pixels.shape[:2]
    for item in objects:
        x1, x2 = _whole_pixels(item.box[0], item.box[2], width)
        y1, y2 = _whole_pixels(item.box[1], item.box[3], height)
        window = x1, y1, x2, y2
        yield Piece(window, _cut(pixels, window), [_shifted(item, window)])


def _whole_pixels(start: float, end: float, length: int) -> tuple[int, int]:
    """The span rounded outwards, and widened about its middle if it is too short for a trainer."""
    first, last = math.floor(start), math.ceil(end)
    span = min(max(last - first, _LEAST_CROP_SIDE), length)
    first = min(max((first + last - span) // 2, 0), length - span)
    return first, first + span


def _cut(pixels: Pixels, window: Window) -> Pixels:
    x1, y1, x2, y2 = window
    return pixels[y1:y2, x1:x2]


def _within(item: Object, window: Window) -> Object | None:
    """What shows of the object, in the window's own pixels."""
    box = boxes.intersection(item.box, window)
    if not boxes.area(box):
        return None
    if box == item.box or not item.polygon:
        return _shifted(replace(item, box=box), window)
    outlined = Layout.of([item]).within(window).to_objects()  # the outline may miss a window that its box reaches
    if not outlined:
        return None
    return _shifted(replace(item, box=outlined[0].box, polygon=outlined[0].polygon), window)


def _shifted(item: Object, window: Window) -> Object:
    def moved(points: list[float] | Box) -> list[float]:
        return [float(value - window[index % 2]) for index, value in enumerate(points)]

    return replace(item, box=boxes.around(moved(item.box)), polygon=item.polygon and list(map(moved, item.polygon)))


def _is_sliver(shown: Box, whole: Box, tile_side: int) -> bool:
    """Little of the object, in a strip that the next tile shows too. By share alone, a large leaf would be lost."""
    if boxes.area(shown) >= LEAST_VISIBLE * boxes.area(whole):
        return False
    return any(
        shown[axis + 2] - shown[axis] < min(OVERLAP * tile_side, (whole[axis + 2] - whole[axis]) / 2) for axis in (0, 1)
    )


def _painted_out(pixels: Pixels, slivers: list[Box], kept: list[Box]) -> Pixels:
    """Left in the picture without a box, a sliver would teach that its disease is background."""
    if not slivers:
        return pixels
    covered = np.zeros(pixels.shape[:2], bool)
    for regions, value in ((slivers, True), (kept, False)):
        for x1, y1, x2, y2 in regions:
            covered[math.floor(y1) : math.ceil(y2), math.floor(x1) : math.ceil(x2)] = value
    painted = pixels.copy()
    painted[covered] = GREY
    return painted
