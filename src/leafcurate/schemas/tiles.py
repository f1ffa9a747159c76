"""Where the tiles of a large photo lie. `export` and `predict` share this, so a model sees the tiles it learned on."""

import math

from leafcurate.schemas.errors import UsageError

Window = tuple[int, int, int, int]  # x1 y1 x2 y2, in whole pixels

# Neighbours share at least this much of a side, so an object up to that size is whole in one of them.
OVERLAP = 0.2
LEAST_TILE_SIDE = 64  # two cells of a detector's coarsest grid


def check_tile_side(side: int) -> None:
    if side < LEAST_TILE_SIDE:
        raise UsageError(f"--tile must be {LEAST_TILE_SIDE} or more")


def tile_windows(size: tuple[int, int], side: int) -> list[Window]:
    """Evenly spaced squares that cover the photo, row by row. A photo that fits in one tile is its own only window."""
    width, height = size
    return [
        (left, top, min(left + side, width), min(top + side, height))
        for top in _starts(height, side)
        for left in _starts(width, side)
    ]


def _starts(length: int, side: int) -> list[int]:
    last = length - side
    if last <= 0:
        return [0]
    steps = math.ceil(last / (side - math.ceil(side * OVERLAP)))
    return [step * last // steps for step in range(steps + 1)]
