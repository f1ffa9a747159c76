"""Copying an image's own objects to free places in it (apricot paper, equation 14)."""

from typing import Any

import numpy as np
import shapely

from leafcurate.augment.layout import Layout
from leafcurate.augment.paste import Paste
from leafcurate.augment.sample import Donors, Rng, Sample
from leafcurate.augment.steps.base import Count, Degrees, Scale, Step
from leafcurate.files.images import Pixels

_PLACES_TRIED = 64
_OVERLAPPED_OBJECTS_TRIED = 32  # a photo so crowded has no free place either
_LEAST_VISIBLE = 0.9  # a copy of a cut object would have an edge that no leaf has
_MOST_OVERLAP = 1.05  # of an object's area, its own included
_LEAST_SIDE = 4  # pixels: less cannot be feathered
_FEATHER = 0.08  # of the copy's shorter side


class Replicate(Step):
    count: tuple[Count, Count] = (1, 3)
    scale: tuple[Scale, Scale] = (0.5, 1.1)
    degrees: Degrees = 180.0

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str | None:
        pastes = []
        for piece in _pick(sample.layout, int(rng.integers(self.count[0], self.count[1] + 1)), rng, donors):
            placed = self._place(sample, piece, rng)
            if placed:
                pastes.append(placed)
        if not pastes:
            return None

        def replicate(original: Pixels) -> Pixels:
            pixels = original.copy()
            for paste in pastes:
                paste.onto(pixels, original)
            return pixels

        sample.edit(replicate)
        return f"copies={len(pastes)}"

    def _place(self, sample: Sample, piece: Layout, rng: Rng) -> Paste | None:
        angle = rng.uniform(-self.degrees, self.degrees)
        for scale in (rng.uniform(*self.scale), self.scale[0]):
            paste = Paste.of(piece, angle, scale)
            if min(paste.size) < _LEAST_SIDE:
                continue
            corner = _free_place(sample, paste.size, rng)
            if corner:
                paste = paste._replace(corner=corner, feather=_FEATHER * min(paste.size))
                sample.layout += paste.layout
                return paste
        return None


def _pick(layout: Layout, count: int, rng: Rng, donors: Donors) -> list[Layout]:
    """Whole objects, those of rare classes more often. Only the ones drawn are checked, as there may be thousands."""
    rarity = np.array([1 / max(donors.boxes_per_label[item.label], 1) for item in layout.objects])
    rarity[layout.visible <= _LEAST_VISIBLE] = 0
    pieces: list[Layout] = []
    for _ in range(count + _OVERLAPPED_OBJECTS_TRIED):
        if len(pieces) == count or not rarity.any():
            break
        index = int(rng.choice(len(layout), p=rarity / rarity.sum()))
        if _is_overlapped(layout, index):  # its copy would carry a piece of the other object, unboxed
            rarity[index] = 0
        else:
            pieces.append(layout[[index]].rounded())
    return pieces


def _is_overlapped(layout: Layout, index: int) -> bool:
    region = layout.regions[index]
    touching = layout.regions[shapely.intersects(region, layout.regions)]
    return bool(shapely.area(shapely.intersection(region, touching)).sum() >= _MOST_OVERLAP * region.area)


def _free_place(sample: Sample, size: tuple[int, int], rng: Rng) -> tuple[int, int] | None:
    room = np.subtract(sample.size, size)
    if room.min() < 0:
        return None
    corners = rng.integers(room + 1, size=(_PLACES_TRIED, 1, 2))
    taken = sample.layout.boxes
    overlapping: Any = (corners < taken[:, 2:]) & (corners + size > taken[:, :2])
    free = ~overlapping.all(axis=2).any(axis=1)
    return tuple(corners[free.argmax(), 0].tolist()) if free.any() else None
