"""An image on its way through a recipe, and the training part that it may borrow from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np
import shapely

from leafcurate.augment.layout import Array, Layout
from leafcurate.converters.images import Pixels, shrunk
from leafcurate.schemas.records import Object

Rng = np.random.Generator
Size = tuple[int, int]

GREY = (114, 114, 114)  # what Ultralytics pads with


class Labelled(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def size(self) -> Size: ...
    @property
    def objects(self) -> list[Object]: ...
    def pixels(self, max_side: int | None) -> Pixels: ...


@dataclass
class Sample:
    pixels: Pixels  # may be read-only: a step that writes copies it first
    layout: Layout
    parents: list[str]
    steps: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, image: Labelled, max_side: int | None = None) -> "Sample":
        layout = Layout.of(image.objects)
        if (size := shrunk(image.size, max_side)) != image.size:
            layout = layout.moved(scaling(size[0] / image.size[0], size[1] / image.size[1]))
        return cls(image.pixels(max_side), layout, [image.id])

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def paint_out_remnants(self) -> None:
        """An object that shows too little for a box must not stay in the picture without one."""
        remnants = self.layout.remnants
        if remnants.any():
            kept = self.layout[~remnants]
            painted = mask_of(shapely.buffer(self.layout.regions[remnants], 1.5, quad_segs=1), self.size)
            self.pixels = self.pixels.copy()
            self.pixels[painted > mask_of(kept.regions, self.size)] = GREY
            self.layout = kept


class Donors:
    """The training part, and nothing else: a donor from elsewhere would be a leak."""

    def __init__(self, images: Sequence[Labelled]) -> None:
        self._images = images

    def draw(self, rng: Rng) -> Labelled:
        return self._images[int(rng.integers(len(self._images)))]

    @cached_property
    def boxes_per_label(self) -> Counter[str]:
        return Counter(item.label for image in self._images for item in image.objects)


def scaling(x: float, y: float, left: float = 0, top: float = 0) -> Array:
    return np.array([[x, 0, left], [0, y, top]], float)


def warp(pixels: Pixels, matrix: Array, size: Size) -> Pixels:
    """`matrix` is in box coordinates, where whole numbers are pixel edges; OpenCV's are pixel centres."""
    centred = matrix.copy()
    centred[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    return np.asarray(cv2.warpAffine(pixels, centred, size, borderValue=GREY), np.uint8)


def mask_of(regions: Array, size: Size) -> Pixels:
    mask = np.zeros(size[::-1], np.uint8)
    for part in shapely.get_parts(regions):
        outlines = [np.round((shapely.get_coordinates(r) - 0.5) * 16).astype(np.int32) for r in shapely.get_rings(part)]
        cv2.fillPoly(mask, outlines, (255,), shift=4)
    return mask
