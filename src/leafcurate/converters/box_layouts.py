"""What four numbers mean, where a file does not say: corners, or a corner or a centre with a size."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from leafcurate.converters.entries import Entry, Shape, drop_shape, hold_back
from leafcurate.converters.shapes import sized_box
from leafcurate.converters.source import Source
from leafcurate.files.images import Photo
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Box, Stage

Layout = Literal["two corners", "a corner and a size", "a centre and a size"]
CORNERS: Layout = "two corners"
CORNER_AND_SIZE: Layout = "a corner and a size"
CENTRE_AND_SIZE: Layout = "a centre and a size"

_LARGEST_FRACTION = 1.05  # tools overshoot a little, and no real box ends within the first pixel
_PHOTOS_CONSULTED = 60
# A few bad rows must not change how the others are read, and a wrong layout puts far more than this outside.
_MOST_MISFIT_SHARE = 0.1
_FRACTION_GRID = 1000  # fractions are judged on a photo of this side


class BoxRow(NamedTuple):
    entry: Entry
    name: str
    values: Sequence[float]
    stage: Stage | None = None
    line: int | None = None
    ignored: bool = False


def add_boxes(source: Source, file: str, rows: Sequence[BoxRow], layouts: Sequence[Layout]) -> None:
    """Add one file's boxes to their entries. The first layout is the usual one, and holds unless the photos deny it."""
    whole = []
    for row in rows:
        if not row.name:
            drop_shape(source, row.entry, f"a box of {row.entry.path} has no class", row.line)
        elif len(row.values) != 4 or not all(map(math.isfinite, row.values)):
            drop_shape(source, row.entry, f"a box of {row.entry.path} is not four numbers", row.line)
        else:
            whole.append(row)
    fractions = 2 * sum(map(_is_in_fractions, whole)) > len(whole)
    layout = _choose(source, file, [row for row in whole if _is_in_fractions(row) == fractions], layouts, fractions)
    for row in whole:
        row.entry.units = "fractions" if fractions else "pixels"
        try:
            if _is_in_fractions(row) != fractions:
                raise ValueError(f"it is not in {row.entry.units}, as the others are")
            shape = Shape(row.name, _box(row.values, layout), stage=row.stage, line=row.line, ignored=row.ignored)
        except ValueError as error:
            drop_shape(source, row.entry, f"a box of {row.entry.path}: {error}", row.line)
            continue
        assert row.entry.shapes is not None
        row.entry.shapes.append(shape)


def _is_in_fractions(row: BoxRow) -> bool:
    return max(row.values) <= _LARGEST_FRACTION


def _box(values: Sequence[float], layout: Layout) -> Box:
    first, second, third, fourth = values
    if layout == CORNERS:
        return first, second, third, fourth
    return sized_box(first, second, third, fourth, centred=layout == CENTRE_AND_SIZE)


def _choose(source: Source, file: str, rows: list[BoxRow], layouts: Sequence[Layout], fractions: bool) -> Layout:
    usual = layouts[0]
    if len(layouts) == 1:
        return usual
    evidence = _in_grid(rows) if fractions else _with_sizes(source, rows)
    misfits = {layout: sum(not _fits(values, layout, size) for values, size in evidence) for layout in layouts}
    fitting = [layout for layout in layouts if not misfits[layout]]
    allowed = max(1, _MOST_MISFIT_SHARE * len(evidence))
    # Fractions have no usual layout: YOLO's centres are as common as corners.
    if misfits[usual] <= allowed and not fractions:
        return usual
    if len(fitting) == 1:
        if fitting != [usual]:
            source.report("box_layout", file, f"its boxes do not fit the photos as {usual}", f"read as {fitting[0]}")
        return fitting[0]
    if fitting:
        entries = list({row.entry.path: row.entry for row in rows}.values())
        hold_back(source, entries, f"cannot tell whether a box in {file} is {' or '.join(fitting)}")
    return min(layouts, key=misfits.__getitem__) if fractions else usual


def _in_grid(rows: list[BoxRow]) -> list[tuple[Sequence[float], tuple[int, int]]]:
    return [([value * _FRACTION_GRID for value in row.values], (_FRACTION_GRID, _FRACTION_GRID)) for row in rows]


def _with_sizes(source: Source, rows: list[BoxRow]) -> list[tuple[Sequence[float], tuple[int, int]]]:
    entries = list({row.entry.path: row.entry for row in rows}.values())
    sizes = {}
    for entry in entries[:: max(len(entries) // _PHOTOS_CONSULTED, 1)]:
        width, height = entry.declared_size or (0, 0)
        with suppress(FileError):  # the merge reports it
            sizes[entry.path] = (round(width), round(height)) if width else Photo.open(source.locate(entry.path)).size
    return [(row.values, sizes[row.entry.path]) for row in rows if row.entry.path in sizes]


def _fits(values: Sequence[float], layout: Layout, size: tuple[int, int]) -> bool:
    return min(values[2:]) >= 0 and boxes.fit(_box(values, layout), *size)[1] == "inside"
