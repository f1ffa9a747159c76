"""Which images are duplicates of which, and how a copy's boxes map onto its original."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from leafcurate.curation.resolve.precedence import richness, trust
from leafcurate.curation.store import Contents
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box, Image, Match, Object

Matrix = NDArray[np.float64]

# As a share of the image's side. Aligning two thumbnails of one frame is off by less than this.
ALIGNMENT_ERROR = 0.01
UNIT_CORNERS = np.array([[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])


class Copy(NamedTuple):
    image: Image
    move: Matrix | None  # from its unit square to its original's; None if only a source's layout says it is a copy

    @property
    def same_view(self) -> bool:
        """It is the whole original, at most flipped or turned by quarters, so its boxes carry over exactly."""
        if self.move is None:
            return False
        corners = self.move[:2] @ UNIT_CORNERS
        return bool(np.abs(np.abs(corners - 0.5) - 0.5).max() < ALIGNMENT_ERROR)


def move_of(match: Match) -> Matrix:
    """The 3×3 move from the first image's unit square to the second's."""
    return np.array([*match.transform, 0, 0, 1]).reshape(3, 3)


def both_ways(match: Match) -> tuple[tuple[str, str, Matrix], tuple[str, str, Matrix]]:
    """From each image to the other, with the 3×3 move between their unit squares."""
    forward = move_of(match)
    backward = np.asarray(np.linalg.inv(forward), np.float64)
    return (match.first, match.second, forward), (match.second, match.first, backward)


def mark_duplicates(contents: Contents, preferred: Mapping[str, Any]) -> dict[str, list[Copy]]:
    """Mark the duplicates, and return the copies of each image that has any.

    The best images are kept first. An image is a duplicate only of a kept one that it matches itself, so the two ends
    of a slowly changing series stay apart. `preferred` ranks some images above the rest, whatever their annotations.
    """
    images = contents.images
    links = _Links(contents)

    def merit(image_id: str) -> tuple[Any, ...]:
        image = images[image_id]
        return (
            preferred.get(image_id, 0),
            trust(image),
            image_id not in links.declared,
            -links.wider_views[image_id],
            image.size[0] * image.size[1],
            richness(image.objects),
            image_id,
        )

    best_first = sorted(links.linked(), key=merit, reverse=True)
    kept: dict[str, int] = {}  # with their rank
    times: dict[str, str | None] = {}  # a kept image with no capture time takes that of its first copy with one
    copies: dict[str, list[Copy]] = defaultdict(list)
    for image_id in best_first:
        image, containers = images[image_id], links.containers[image_id]
        originals = [other for other in containers if other in kept and same_time(image.captured, times[other])]
        if not originals and image_id in links.declared:
            # A layout's declared copy is not compared, so it follows its original to wherever that went.
            originals = list(filter(None, (images[other].duplicate_of for other in containers)))
        if originals:
            original = min(originals, key=kept.__getitem__)
            image.status, image.duplicate_of = "duplicate", original
            times[original] = times[original] or image.captured
            copies[original].append(Copy(image, containers.get(original)))
        else:
            kept[image_id], times[image_id] = len(kept), image.captured
    return dict(copies)


def same_time(first: str | None, second: str | None) -> bool:
    """Whether two capture times could be those of one exposure."""
    return first is None or second is None or first == second


class _Links:
    """What each image in use could be a duplicate of."""

    def __init__(self, contents: Contents) -> None:
        self.containers: dict[str, dict[str, Matrix | None]] = defaultdict(dict)  # the images that show all of it
        self.wider_views = Counter[str]()  # how many images show more than it does
        self.declared: set[str] = set()  # copies by their source's layout
        restored = {review.image for review in contents.reviews if review.decision == "keep" or review.wrong_copy}

        def free(image_id: str) -> bool:
            return image_id in contents.images and contents.images[image_id].in_use and image_id not in restored

        for origin in contents.origins:
            if origin.copy_of and free(origin.copy_of) and free(origin.image):
                self.containers[origin.image][origin.copy_of] = self.containers[origin.copy_of][origin.image] = None
                self.declared.add(origin.image)
        for match in contents.matches:
            if match.kind == "copy" and free(match.first) and free(match.second):
                self._add(match)

    def _add(self, match: Match) -> None:
        forward, backward = both_ways(match)
        for (image_id, other, move), wider in ((forward, match.wider_view), (backward, -match.wider_view)):
            if wider <= 0:
                self.containers[image_id][other] = move
            if wider < 0:
                self.wider_views[image_id] += 1

    def linked(self) -> Collection[str]:
        return set(self.containers).union(*self.containers.values())


def view_of(copy: Copy, original: Image) -> Box:
    """The part of the original that the copy shows."""
    return boxes.around(_carried(_corners((0, 0, *copy.image.size)), copy, original))


def moved_objects(objects: list[Object], copy: Copy, original: Image) -> list[Object]:
    """A copy's objects in its original's pixels; none, if it is not known how the two lie."""
    if copy.image is original:
        return objects
    moved = []
    for item in objects if copy.move is not None else ():
        box = boxes.around(_carried(_corners(item.box), copy, original))
        if boxes.area(box):
            polygon = item.polygon and [_carried(ring, copy, original) for ring in item.polygon]
            moved.append(replace(item, box=box, polygon=polygon))
    return moved


def _corners(box: Box) -> list[float]:
    x1, y1, x2, y2 = box
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def _carried(points: ArrayLike, copy: Copy, original: Image) -> list[float]:
    unit = np.reshape(points, (-1, 2)) / copy.image.size
    if copy.move is not None:
        unit = unit @ copy.move[:2, :2].T + copy.move[:2, 2]
    return (unit.clip(0, 1) * original.size).ravel().tolist()
