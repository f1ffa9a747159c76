"""Copying an image's own objects to free places in it (apricot paper, equation 14)."""

import math
from typing import Any

import cv2
import numpy as np
import shapely

from leafcurate.augment.geometry import Degrees
from leafcurate.augment.layout import Array, Layout
from leafcurate.augment.sample import Donors, Rng, Sample, mask_of, scaling, warp
from leafcurate.augment.step import Count, Scale, Step

_PLACES_TRIED = 64
_FEATHER = 0.08  # of the copy's shorter side


class Replicate(Step):
    count: tuple[Count, Count] = (1, 3)
    scale: tuple[Scale, Scale] = (0.5, 1.1)
    degrees: Degrees = 180.0

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str | None:
        layout = sample.layout
        # A copy of an object that another overlaps would carry a piece of that other, unboxed.
        overlaps = shapely.area(shapely.intersection(layout.regions[:, None], layout.regions)).sum(axis=1)
        candidates = layout[(layout.visible > 0.9) & (overlaps < 1.05 * shapely.area(layout.regions))].rounded()
        if not len(candidates):
            return None
        rarity = np.array([1 / max(donors.boxes_per_label[item.label], 1) for item in candidates.objects])
        picks = rng.choice(len(candidates), rng.integers(self.count[0], self.count[1] + 1), p=rarity / rarity.sum())
        original = sample.pixels
        sample.pixels = original.copy()
        copies = sum(self._paste(sample, original, candidates[[pick]], rng) for pick in picks)
        return f"copies={copies}" if copies else None

    def _paste(self, sample: Sample, original: Array, piece: Layout, rng: Rng) -> bool:
        angle = rng.uniform(-self.degrees, self.degrees)
        for scale in (rng.uniform(*self.scale), self.scale[0]):
            matrix = np.array(cv2.getRotationMatrix2D((0, 0), angle, scale))
            x1, y1, x2, y2 = piece.moved(matrix).boxes[0]
            size = math.ceil(x2 - x1), math.ceil(y2 - y1)
            if min(size) >= 4 and (corner := _free_place(sample, size, rng)):
                break
        else:
            return False
        matrix[:, 2] = -x1, -y1
        copy = piece.moved(matrix)
        inside = cv2.copyMakeBorder(mask_of(copy.regions, size), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1]
        alpha = np.minimum(depth / max(_FEATHER * min(size), 1), 1).astype(np.float32)
        target = sample.pixels[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
        target[:] = cv2.blendLinear(warp(original, matrix, size), target, alpha, 1 - alpha)
        sample.layout += copy.moved(scaling(1, 1, *corner))
        return True


def _free_place(sample: Sample, size: tuple[int, int], rng: Rng) -> tuple[int, int] | None:
    room = np.subtract(sample.size, size)
    if room.min() < 0:
        return None
    corners = rng.integers(room + 1, size=(_PLACES_TRIED, 1, 2))
    taken = sample.layout.boxes
    overlapping: Any = (corners < taken[:, 2:]) & (corners + size > taken[:, :2])
    free = ~overlapping.all(axis=2).any(axis=1)
    return tuple(corners[free.argmax(), 0].tolist()) if free.any() else None
