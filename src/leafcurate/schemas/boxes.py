"""Box arithmetic, and the rule for boxes that do not fit their image."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle
from operator import mul
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leafcurate.schemas.records import Box

Fit = Literal["inside", "clipped", "no_area", "not_finite"]

# Annotation tools overshoot by rounding, or by counting pixels from 1.
HAIR_PIXELS = 2.0
HAIR_SHARE = 0.01
MIN_SIDE_PIXELS = 0.01
_IOU_DECIMALS = 3  # editors round coordinates, so overlaps that differ by less are equal
_ROWS_AT_A_TIME = 128  # the whole matrix of a photo with 5,000 boxes would take a gigabyte


def around(coordinates: Sequence[float]) -> Box:
    """The box around points given as x y x y ..."""
    if not all(map(math.isfinite, coordinates)):
        return (math.nan,) * 4
    xs, ys = coordinates[0::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def area(box: Box) -> float:
    return max(box[2] - box[0], 0.0) * max(box[3] - box[1], 0.0)


def intersection(first: Box, second: Box) -> Box:
    return max(first[0], second[0]), max(first[1], second[1]), min(first[2], second[2]), min(first[3], second[3])


def iou(first: Box, second: Box) -> float:
    shared = area(intersection(first, second))
    return shared / (area(first) + area(second) - shared) if shared else 0.0


def iou_matrix(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """The IoU of every pair, with a row for each box of `first`."""
    rows, columns = np.asarray(first, float).reshape(-1, 1, 4), np.asarray(second, float).reshape(1, -1, 4)
    widths = np.minimum(rows[..., 2], columns[..., 2]) - np.maximum(rows[..., 0], columns[..., 0])
    heights = np.minimum(rows[..., 3], columns[..., 3]) - np.maximum(rows[..., 1], columns[..., 1])
    shared = np.maximum(widths, 0) * np.maximum(heights, 0)
    areas = [(each[..., 2] - each[..., 0]) * (each[..., 3] - each[..., 1]) for each in (rows, columns)]
    return np.divide(shared, areas[0] + areas[1] - shared, out=np.zeros_like(shared), where=shared > 0)


def match_boxes(
    first: ArrayLike,
    second: ArrayLike,
    min_iou: float,
    *,
    ranked: bool = False,
    prefer: Callable[[int, int], Any] = lambda first_index, second_index: 0,
) -> dict[int, int]:
    """Pair boxes one to one, as {index in `second`: index in `first`}. A pair has an IoU of `min_iou` or more.

    The closest pairs are made first. If `ranked`, `first` is in order of confidence, and each of its boxes in turn
    takes the closest that is left, as in COCO. Of equally close pairs, the one that `prefer` rates higher is made.
    """
    overlaps = dict(_overlapping(first, second, min_iou))

    def priority(pair: tuple[int, int]) -> tuple[Any, ...]:
        row, column = pair
        closeness = round(overlaps[pair], _IOU_DECIMALS)
        return -row if ranked else 0, closeness, prefer(row, column), -row, -column

    pairs: dict[int, int] = {}
    taken = set()
    for row, column in sorted(overlaps, key=priority, reverse=True):
        if column not in pairs and row not in taken:
            pairs[column] = row
            taken.add(row)
    return pairs


def _overlapping(first: ArrayLike, second: ArrayLike, min_iou: float) -> Iterator[tuple[tuple[int, int], float]]:
    rows, columns = np.asarray(first, float).reshape(-1, 4), np.asarray(second, float)
    for start in range(0, len(rows), _ROWS_AT_A_TIME):
        overlaps = iou_matrix(rows[start : start + _ROWS_AT_A_TIME], columns)
        for row, column in np.argwhere(overlaps >= min_iou).tolist():
            yield (start + row, column), float(overlaps[row, column])


def scaled(coordinates: Iterable[float], scale_x: float, scale_y: float) -> list[float]:
    return list(map(mul, coordinates, cycle((scale_x, scale_y))))


def fit(box: Box, width: int, height: int) -> tuple[Box, Fit]:
    """Clip a box to its image. One that was only a hair outside counts as inside."""
    x1, y1, x2, y2 = box
    if 0 <= x1 < x2 - MIN_SIDE_PIXELS and x2 <= width and 0 <= y1 < y2 - MIN_SIDE_PIXELS and y2 <= height:
        return box, "inside"
    if not all(map(math.isfinite, box)):
        return box, "not_finite"
    x1, y1, x2, y2 = inside = intersection(box, (0.0, 0.0, float(width), float(height)))
    if min(x2 - x1, y2 - y1) < MIN_SIDE_PIXELS:
        return box, "no_area"
    far_in_x = max(x1 - box[0], box[2] - x2) > max(HAIR_PIXELS, HAIR_SHARE * width)
    far_in_y = max(y1 - box[1], box[3] - y2) > max(HAIR_PIXELS, HAIR_SHARE * height)
    return inside, "clipped" if far_in_x or far_in_y else "inside"


def outlines(polygon: list[list[float]] | None, box: Box) -> bool:
    """Whether the box is the polygon's own, so that a format may state the polygon alone."""
    points = [value for ring in polygon or [] for value in ring]
    return bool(points) and all(abs(a - b) < 0.005 for a, b in zip(around(points), box, strict=True))
