"""Steps that cover part of the picture."""

from typing import Literal

import cv2

from leafcurate.augment.layout import Layout
from leafcurate.augment.placement import Rectangle, random_rectangle
from leafcurate.augment.sample import Donors, Rng, Sample, writable
from leafcurate.augment.steps.base import Count, Side, Step, best_draw
from leafcurate.files.images import Pixels


class Cutout(Step):
    """One rectangle, filled with zero or the image's mean colour (apricot paper, equation 10)."""

    count: tuple[Count, Count] = (1, 1)
    side: tuple[Side, Side] = (0.2, 0.4)
    fill: Literal["zero", "mean"] = "mean"

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        def draw() -> tuple[list[Rectangle], Layout]:
            drawn = [random_rectangle(rng, sample.size, self.side) for _ in range(count)]
            return drawn, sample.layout.without(drawn)

        def cover(pixels: Pixels) -> Pixels:
            colour = cv2.mean(pixels)[:3] if self.fill == "mean" else (0, 0, 0)
            pixels = writable(pixels)
            for left, top, right, bottom in rectangles:
                cv2.rectangle(pixels, (left, top), (right - 1, bottom - 1), colour, cv2.FILLED)
            return pixels

        count = rng.integers(self.count[0], self.count[1] + 1)
        rectangles, sample.layout = best_draw(draw, len(sample.layout))
        sample.edit(cover)
        return f"count={len(rectangles)}"


class RandomMask(Cutout):
    """Several small black rectangles (tomato paper, section 2.1.2)."""

    count: tuple[Count, Count] = (2, 6)
    side: tuple[Side, Side] = (0.05, 0.15)
    fill: Literal["zero", "mean"] = "zero"
