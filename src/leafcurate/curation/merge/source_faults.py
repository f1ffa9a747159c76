"""Faults that run through a source. Where many boxes leave their photos, those that stay inside are wrong too."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from leafcurate.converters.entries import Entry
from leafcurate.converters.source import Source
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box, Origin

# Annotation tools let few boxes stray: under 1% in the public sets. Misread coordinates throw out a third or more.
_MOST_STRAY_BOXES = 0.2
_LEAST_STRAY_PHOTOS = 4  # fewer are slips
_EXPLAINED = 0.9  # the share of stray boxes that a likely cause must bring back inside


class Drawn(NamedTuple):
    origin: Origin
    entry: Entry
    size: tuple[int, int]
    strays: int  # its boxes that were clipped, or dropped for lying outside


def _moved_by_half(box: Box, direction: int) -> Box:
    x1, y1, x2, y2 = box
    across, down = direction * (x2 - x1) / 2, direction * (y2 - y1) / 2
    return x1 + across, y1 + down, x2 + across, y2 + down


# Each mistake, and how to undo it. The last shrinks every box, which would mend the others' too.
_MISTAKES: dict[str, Callable[[Box], Box]] = {
    "x and y are swapped, or the photos were turned after they were labelled": lambda b: (b[1], b[0], b[3], b[2]),
    "the files give each box's top left corner in place of its centre": lambda box: _moved_by_half(box, 1),
    "each box is off by half its size: a corner and the centre were mixed up": lambda box: _moved_by_half(box, -1),
    "the files give the far corner in place of width and height": lambda b: (b[0], b[1], b[2] - b[0], b[3] - b[1]),
}
_OTHERWISE = "the photos were cropped or resized after they were labelled"


def hold_back_misplaced(source: Source, drawn: Sequence[Drawn]) -> None:
    """Hold back the whole source, or else each folder of it, in which too many boxes stray."""
    by_folder = defaultdict(list)
    for photo in drawn:
        by_folder[posixpath.dirname(photo.entry.path)].append(photo)
    batches = {"": drawn} if _too_many_stray(drawn) else by_folder
    for folder, photos in batches.items():
        if _too_many_stray(photos):
            for photo in photos:
                photo.origin.annotation = "held_back"
            strays, stated = _counts(photos)
            cause = f"{strays} of {stated} boxes reach far outside their photos. Most likely {_likely_cause(photos)}"
            action = f"{len(photos)} images held back: mend the files and merge again, or give --as-is"
            source.report("held_back", folder, cause, action)


def _counts(photos: Sequence[Drawn]) -> tuple[int, int]:
    return sum(photo.strays for photo in photos), sum(len(photo.entry.shapes or []) for photo in photos)


def _too_many_stray(photos: Sequence[Drawn]) -> bool:
    strays, stated = _counts(photos)
    return strays > _MOST_STRAY_BOXES * stated and sum(photo.strays > 0 for photo in photos) >= _LEAST_STRAY_PHOTOS


def _likely_cause(photos: Sequence[Drawn]) -> str:
    stated = [(box, photo.size) for photo in photos for box in _stated_pixels(photo)]
    strays, _ = _counts(photos)
    for mistake, undo in _MISTAKES.items():
        left = sum(boxes.fit(undo(box), *size)[1] != "inside" for box, size in stated)
        if left <= (1 - _EXPLAINED) * strays:
            return mistake
    return _OTHERWISE


def _stated_pixels(photo: Drawn) -> list[Box]:
    scale = photo.size if photo.entry.units == "fractions" else (1, 1)
    return [boxes.around(boxes.scaled(shape.box, *scale)) for shape in photo.entry.shapes or []]
