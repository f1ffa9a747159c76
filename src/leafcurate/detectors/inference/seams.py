"""Joining what a model found in a photo's overlapping tiles, so that each object has one box."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from leafcurate.curation.resolve.components import connected_groups
from leafcurate.schemas.boxes import match_boxes
from leafcurate.schemas.tiles import Window

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]

_EDGE_SHARE = 0.01  # of a tile's side: a model ends the box of a cut object about this near to the edge
_SAME_OBJECT_IOU = 0.5  # within the strip that both tiles show


def join_tiles(
    boxes: Floats, scores: Floats, classes: Rows, tile_of: Rows, windows: list[Window]
) -> tuple[Rows, Floats]:
    """The row that stands for each object, most confident first, and the object's box. All are in the photo's pixels.

    A piece at a tile's edge is dropped where another tile shows more of that spot. An object that no tile shows whole
    gets the box around its pieces.
    """
    interiors = _interiors(windows)
    whole = _inside(boxes, interiors[tile_of])
    shown_better = ~whole & _inside(boxes[:, None], interiors).any(1)
    rows = np.flatnonzero(~shown_better)
    joined, kept = boxes.copy(), ~shown_better
    by_tile = [rows[tile_of[rows] == tile] for tile in range(len(windows))]
    for group in connected_groups(_same_objects(boxes, classes, by_tile, windows)):
        members = np.array(sorted(group, key=lambda row: -scores[row]))
        kept[members[1:]] = False
        if whole[members].any():
            joined[members[0]] = boxes[members[whole[members]][0]]
        else:
            joined[members[0]] = [*boxes[members, :2].min(0), *boxes[members, 2:].max(0)]
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    return rows, joined[rows]


def _interiors(windows: list[Window]) -> Floats:
    """Where in each tile a box is surely not cut. The photo's own edges cut nothing."""
    corners = np.array(windows, np.float32)
    inward = np.array([1, 1, -1, -1], np.float32)
    photo = [*corners[:, :2].min(0), *corners[:, 2:].max(0)]
    margin = _EDGE_SHARE * (corners[:, 2:] - corners[:, :2]).max()
    return np.where(corners == photo, -np.inf * inward, corners + margin * inward)


def _inside(boxes: Floats, regions: Floats) -> NDArray[np.bool_]:
    within = (boxes[..., :2] >= regions[..., :2]) & (boxes[..., 2:] <= regions[..., 2:])
    return within[..., 0] & within[..., 1]


def _same_objects(
    boxes: Floats, classes: Rows, by_tile: list[Rows], windows: list[Window]
) -> Iterator[tuple[int, int]]:
    """Pairs of boxes of one class from two tiles, which agree where the tiles overlap."""
    for (first, first_window), (second, second_window) in combinations(zip(by_tile, windows, strict=True), 2):
        low = np.tile(np.maximum(first_window[:2], second_window[:2]), 2)
        high = np.tile(np.minimum(first_window[2:], second_window[2:]), 2)
        if (low >= high).any():
            continue
        for class_id in np.intersect1d(classes[first], classes[second]):
            left, right = first[classes[first] == class_id], second[classes[second] == class_id]
            pairs = match_boxes(
                boxes[left].clip(low, high), boxes[right].clip(low, high), _SAME_OBJECT_IOU, ranked=True
            )
            yield from ((int(left[one]), int(right[other])) for other, one in pairs.items())
