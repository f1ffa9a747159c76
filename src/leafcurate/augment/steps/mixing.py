"""Steps that bring in parts of other training images."""

import math
from typing import Literal

import numpy as np

from leafcurate.augment.layout import Layout
from leafcurate.augment.placement import Placement, Rectangle, covering, random_rectangle
from leafcurate.augment.sample import Donors, Labelled, Rng, Sample, Size
from leafcurate.augment.steps.base import Side, Step, best_draw

_LEAST_MOSAIC_SIDE = 4  # below this, a quarter could be empty
_MOSAIC_CENTRE = (0.35, 0.65)  # where the scaled form's four images meet, so that none becomes a sliver


class CutMix(Step):
    """A rectangle of another image, at the same place (apricot paper, equation 11). λ is the share left of this one."""

    side: tuple[Side, Side] = (0.35, 0.6)

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        def draw() -> tuple[tuple[Labelled, Placement], Layout]:
            donor, window = donors.draw(rng), random_rectangle(rng, sample.size, self.side)
            placement = covering(donor.size, (0, 0, *sample.size), (0.5, 0.5), window)
            pasted = placement.layout(Layout.of(donor.objects), donor.size)
            return (donor, placement), sample.layout.without([window]) + pasted

        (donor, placement), sample.layout = best_draw(draw)
        placement.paste_donor(donor, sample)
        left, top, right, bottom = placement.window
        return f"lambda={1 - (right - left) * (bottom - top) / math.prod(sample.size):.4f}"


class Mosaic(Step):
    """Four images in one: a corner quarter of each (apricot paper, equation 13), or each scaled down, as in YOLO."""

    form: Literal["corners", "scaled"] = "corners"

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str | None:
        width, height = sample.size
        if min(sample.size) < _LEAST_MOSAIC_SIDE:
            return None
        if self.form == "corners":
            x, y = round(width / 2), round(height / 2)
        else:
            x, y = round(width * rng.uniform(*_MOSAIC_CENTRE)), round(height * rng.uniform(*_MOSAIC_CENTRE))
        windows = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]

        def place(size: Size, window: Rectangle) -> Placement:
            if self.form == "corners":
                return covering(size, (0, 0, width, height), (window[0] > 0, window[1] > 0), window)
            return covering(size, window, (rng.random(), rng.random()), window)

        def draw_own() -> tuple[Placement, Layout]:
            placement = place(sample.size, windows[rng.integers(4)])
            return placement, placement.layout(sample.layout, sample.size)

        def draw_donor() -> tuple[tuple[Labelled, Placement], Layout]:
            donor = donors.draw(rng)
            placement = place(donor.size, window)
            return (donor, placement), placement.layout(Layout.of(donor.objects), donor.size)

        own, layout = best_draw(draw_own, min(len(sample.layout), 1))
        sample.edit(lambda pixels: own.paste(pixels, np.empty_like(pixels)))
        for window in windows:
            if window != own.window:
                (donor, placement), added = best_draw(draw_donor)
                placement.paste_donor(donor, sample)
                layout += added
        sample.layout = layout
        return self.form
