"""Steps that move the whole picture."""

from typing import Literal

import cv2

from leafcurate.augment.layout import Array, Layout
from leafcurate.augment.sample import Donors, Rng, Sample, scaling, warp
from leafcurate.augment.steps.base import Degrees, Scale, Step, best_draw


class Flip(Step):
    direction: Literal["horizontal", "vertical"] = "horizontal"

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        horizontal, (width, height) = self.direction == "horizontal", sample.size
        mirror = scaling(-1, 1, left=width) if horizontal else scaling(1, -1, top=height)
        sample.layout = sample.layout.moved(mirror)
        sample.edit(lambda pixels: cv2.flip(pixels, int(horizontal)))
        return self.direction


class Rotate(Step):
    degrees: Degrees = 30.0  # either way

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        width, height = sample.size

        def draw() -> tuple[tuple[float, Array], Layout]:
            angle = rng.uniform(-self.degrees, self.degrees)
            matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
            return (angle, matrix), sample.layout.moved(matrix).within((0, 0, width, height))

        (angle, matrix), sample.layout = best_draw(draw, len(sample.layout))
        sample.edit(lambda pixels: warp(pixels, matrix, (width, height)))
        return f"degrees={angle:.1f}"


class Zoom(Step):
    """In on a random part, or out onto a grey ground."""

    scale: tuple[Scale, Scale] = (0.6, 1.4)

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        width, height = sample.size

        def draw() -> tuple[Array, Layout]:
            scale = rng.uniform(*self.scale)
            matrix = scaling(scale, scale, *(rng.random(2) * (1 - scale) * sample.size))
            return matrix, sample.layout.moved(matrix).within((0, 0, width, height))

        matrix, sample.layout = best_draw(draw, min(len(sample.layout), 1))
        sample.edit(lambda pixels: warp(pixels, matrix, (width, height)))
        return f"scale={matrix[0, 0]:.2f}"
