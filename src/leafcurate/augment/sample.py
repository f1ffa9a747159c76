"""An image on its way through a recipe, and the training split that its donors come from."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, Protocol

import cv2
import numpy as np
import shapely

from leafcurate.augment.layout import Array, Layout
from leafcurate.files.images import Pixels, shrunk
from leafcurate.schemas.records import Object

Rng = np.random.Generator
Size = tuple[int, int]
Edit = Callable[[Pixels], Any]

GREY = (114, 114, 114)  # what Ultralytics pads with
_PAINT_MARGIN = 1.5  # pixels: resampling smears an object that far past its outline


class Labelled(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def size(self) -> Size: ...
    @property
    def objects(self) -> list[Object]: ...
    def pixels(self, max_side: int | None) -> Pixels: ...
    def rough_pixels(self, least_side: int) -> Pixels:
        """At whichever size is quickest to decode, for a caller that will resize them anyway."""


class Sample:
    """Steps change the layout at once and queue their pixel work, so that boxes can be counted without decoding."""

    def __init__(self, image: Labelled, max_side: int | None = None) -> None:
        self.size, self.layout = shrunk(image.size, max_side), Layout.of(image.objects)
        if self.size != image.size:
            self.layout = self.layout.moved(scaling(self.size[0] / image.size[0], self.size[1] / image.size[1]))
        self.parents = [image.id]
        self.steps: list[str] = []
        self._pixels: Pixels = np.empty(0, np.uint8)
        self._edits: list[Edit] = [lambda _: _read_only(image.pixels(max_side))]

    def edit(self, change: Edit) -> None:
        """`change` draws no random numbers, and writes only to what `writable` gives it."""
        self._edits.append(change)

    @property
    def pixels(self) -> Pixels:
        while self._edits:
            self._pixels = self._edits.pop(0)(self._pixels)
        return self._pixels

    def paint_out_remnants(self) -> None:
        """An object that shows too little for a box must not stay in the picture without one."""
        remnants = self.layout.remnants
        if not remnants.any():
            return
        gone, kept, size = self.layout.regions[remnants], self.layout[~remnants], self.size

        def paint(pixels: Pixels) -> Array:
            widened = shapely.buffer(gone, _PAINT_MARGIN, quad_segs=1)
            where = cv2.subtract(mask_of(widened, size), mask_of(kept.regions, size))
            return cv2.copyTo(np.full_like(pixels, GREY[0]), where, writable(pixels))

        self.layout = kept
        self.edit(paint)


def _read_only(pixels: Pixels) -> Pixels:
    view = pixels.view()
    view.flags.writeable = False
    return view


def writable(pixels: Pixels) -> Pixels:
    return pixels if pixels.flags.writeable else pixels.copy()


class Donors:
    """The training split, and nothing else: a donor from elsewhere would be a leak."""

    def __init__(self, images: Sequence[Labelled]) -> None:
        self._images = images

    def draw(self, rng: Rng) -> Labelled:
        return self._images[int(rng.integers(len(self._images)))]

    def draw_field_photo(self, rng: Rng) -> Labelled | None:
        return self._field_photos[int(rng.integers(len(self._field_photos)))] if self._field_photos else None

    @cached_property
    def _field_photos(self) -> list[Labelled]:
        """A photo whose leaf was boxed automatically has a plain background; the others are taken for field photos."""
        return [image for image in self._images if not any(item.automatic for item in image.objects)]

    @cached_property
    def boxes_per_label(self) -> Counter[str]:
        return Counter(item.label for image in self._images for item in image.objects)


def scaling(x: float, y: float, left: float = 0, top: float = 0) -> Array:
    return np.array([[x, 0, left], [0, y, top]], float)


def warp(pixels: Pixels, matrix: Array, size: Size) -> Pixels:
    """`matrix` is in box coordinates, where whole numbers are pixel edges; OpenCV's are pixel centres."""
    centred = matrix.copy()
    centred[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    # OpenCV warps four channels so much faster than three that the two conversions pay.
    warped = cv2.warpAffine(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), centred, size, borderValue=GREY)
    return np.asarray(cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB), np.uint8)


def mask_of(regions: Array, size: Size) -> Pixels:
    mask = np.zeros(size[::-1], np.uint8)
    rings, part_of = shapely.get_rings(shapely.get_parts(regions), return_index=True)
    points = np.round((shapely.get_coordinates(rings) - 0.5) * 16).astype(np.int32)
    outlines = np.split(points, shapely.get_num_coordinates(rings).cumsum()[:-1])
    for _, part in groupby(range(len(rings)), part_of.__getitem__):  # drawn together, overlapping parts would cancel
        cv2.fillPoly(mask, [outlines[ring] for ring in part], (255,), shift=4)
    return mask
