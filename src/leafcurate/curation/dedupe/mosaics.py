"""Finding the tiles of a mosaic or collage by its seams, so that each can be matched as a photo of its own."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.files.images import Pixels
from leafcurate.schemas.records import Box

MOST_TILES = 9
SAME_EDGE = 0.02  # of a side
# Along a seam, the step across it stands out from the steps beside it. A stem or a leaf's edge does so only briefly.
_SEAM_SHARE = 0.65  # of the seam's length
_CROSSED_SEAMS_SHARE = 0.92  # of a vertical and a horizontal seam together, as each makes the other likelier
_FURTHER_SEAM_SHARE = 0.5  # within a row or column of what is known to be a collage
_FAINTEST_SEAM_SHARE = 0.38  # which any photo reaches somewhere
_LEAST_TILE_SHARE = 0.12  # of a side: a narrower strip is a border or a caption
_LEAST_TILE_PIXELS = 16
_LEAST_TILE_CONTRAST = 4  # grey levels' deviation; less is padding
_BESIDE = 2  # pixels from a seam, clear of its blur
_ALONG = 9  # pixels averaged along a seam, which evens out grain and leaves the step

_Region = tuple[int, int, int, int]


def find_tiles(grey: Pixels) -> list[Box]:
    """Each tile as fractions of the image, or none if this is one picture."""
    height, width = grey.shape
    least_side = max(round(_LEAST_TILE_SHARE * min(height, width)), _LEAST_TILE_PIXELS)
    cells = _cut_at_seams(grey, (0, 0, width, height), least_side, _SEAM_SHARE)
    if len(cells) == 1:
        return []
    if len({x1 for x1, *_ in cells}) == 1 or len({y1 for _, y1, *_ in cells}) == 1:
        # A collage's rows, or its columns, may each have seams of their own.
        cells = [piece for cell in cells for piece in _cut_at_seams(grey, cell, least_side, _FURTHER_SEAM_SHARE)]
    tiles = [(x1, y1, x2, y2) for x1, y1, x2, y2 in cells if grey[y1:y2, x1:x2].std() >= _LEAST_TILE_CONTRAST]
    if not 2 <= len(tiles) <= MOST_TILES:
        return []
    return [(x1 / width, y1 / height, x2 / width, y2 / height) for x1, y1, x2, y2 in tiles]


def quadrants_around(tile: Box) -> list[Box]:
    """The four tiles of a mosaic that has this one in a corner, or none if it lies elsewhere."""
    seams = []
    for low, high in (tile[0::2], tile[1::2]):
        if abs(low) < SAME_EDGE:
            seams.append(high)
        elif abs(high - 1) < SAME_EDGE:
            seams.append(low)
    if len(seams) < 2 or not all(_LEAST_TILE_SHARE < seam < 1 - _LEAST_TILE_SHARE for seam in seams):
        return []
    x, y = seams
    return [(0, 0, x, y), (x, 0, 1, y), (0, y, x, 1), (x, y, 1, 1)]


def _cut_at_seams(grey: Pixels, region: _Region, least_side: int, needed: float) -> list[_Region]:
    left, top, right, bottom = region
    pixels = grey[top:bottom, left:right]
    by_column = _seam_shares(pixels, least_side)
    by_row = _seam_shares(cv2.transpose(pixels), least_side)
    strongest = by_column.max(), by_row.max()
    crossed = sum(strongest) >= _CROSSED_SEAMS_SHARE and min(strongest) >= _FAINTEST_SEAM_SHARE
    if not crossed and max(strongest) < needed:
        return [region]
    if crossed:
        needed = _FAINTEST_SEAM_SHARE
    xs = [left, *(left + x for x in _seams(by_column, least_side, needed)), right]
    ys = [top, *(top + y for y in _seams(by_row, least_side, needed)), bottom]
    return [(x1, y1, x2, y2) for y1, y2 in pairwise(ys) for x1, x2 in pairwise(xs)]


def _seam_shares(grey: NDArray[Any], least_side: int) -> NDArray[Any]:
    """For each column, the share of the rows in which a step stands out there. 0 near the image's edges."""
    shares = np.zeros(grey.shape[1])
    if grey.shape[1] <= 2 * least_side:
        return shares
    smooth = cv2.blur(grey, (1, _ALONG))[::2]
    steps = cv2.absdiff(smooth[:, 2:], smooth[:, :-2])
    beside = cv2.max(steps[:, : -2 * _BESIDE], steps[:, 2 * _BESIDE :])
    stands_out = cv2.compare(steps[:, _BESIDE:-_BESIDE], cv2.convertScaleAbs(beside, alpha=1.5, beta=1), cv2.CMP_GT)
    shares[_BESIDE + 1 : -_BESIDE - 1] = cv2.reduce(stands_out, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0] / 255
    shares[:least_side] = shares[-least_side:] = 0
    return shares


def _seams(shares: NDArray[Any], least_side: int, needed: float) -> list[int]:
    """The strongest seam needs that share. Any other must be beyond doubt."""
    remaining, seams = shares.copy(), []
    while remaining.max() >= needed:
        column = int(remaining.argmax())
        # A step two pixels wide shows in the columns on both sides of the seam.
        seams.append(column + 1 if shares[column + 1] > shares[column - 1] else column)
        remaining[max(column - least_side, 0) : column + least_side] = 0
        needed = _SEAM_SHARE
    return sorted(seams)
