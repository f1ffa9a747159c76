"""Steps that bring in parts of other training images."""

import math
from typing import Literal, NamedTuple

import numpy as np

from leafcurate.augment.layout import Layout
from leafcurate.augment.masking import Rectangle, random_rectangle
from leafcurate.augment.sample import Donors, Labelled, Rng, Sample, Size, scaling, writable
from leafcurate.augment.step import Side, Step, best_draw
from leafcurate.files.images import Pixels, resize

_SHARP_ENOUGH = 0.75  # a donor decoded this much smaller than its place is enlarged, not decoded at twice the size


class Placement(NamedTuple):
    """A whole image scaled to `size` with its top left corner at `corner`, of which `window` shows."""

    size: Size
    corner: tuple[int, int]
    window: Rectangle

    def layout(self, layout: Layout, own_size: Size) -> Layout:
        return layout.moved(scaling(self.size[0] / own_size[0], self.size[1] / own_size[1], *self.corner)).within(
            self.window
        )

    def paste(self, pixels: Pixels, canvas: Pixels) -> Pixels:
        (x, y), (left, top, right, bottom) = self.corner, self.window
        # Only the part that shows is resized, to the nearest source pixel.
        scale_x, scale_y = pixels.shape[1] / self.size[0], pixels.shape[0] / self.size[1]
        rows, columns = (
            _span((top - y) * scale_y, (bottom - y) * scale_y),
            _span((left - x) * scale_x, (right - x) * scale_x),
        )
        canvas[top:bottom, left:right] = resize(pixels[rows, columns], (right - left, bottom - top))
        return canvas

    def paste_donor(self, donor: Labelled, sample: Sample) -> None:
        sample.edit(
            lambda canvas: self.paste(donor.rough_pixels(round(_SHARP_ENOUGH * max(self.size))), writable(canvas))
        )
        sample.parents.append(donor.id)


def _span(start: float, stop: float) -> slice:
    return slice(math.floor(start + 0.01), max(round(stop), math.floor(start + 0.01) + 1))


def covering(size: Size, frame: Rectangle, anchor: tuple[float, float], window: Rectangle) -> Placement:
    """Scaled, unstretched, to cover the frame. `anchor` says which side overhangs: (0, 0) keeps the top left."""
    width, height = frame[2] - frame[0], frame[3] - frame[1]
    scale = max(width / size[0], height / size[1])
    scaled = max(round(size[0] * scale), width), max(round(size[1] * scale), height)
    corner = (
        frame[0] - math.floor((scaled[0] - width) * anchor[0]),
        frame[1] - math.floor((scaled[1] - height) * anchor[1]),
    )
    return Placement(scaled, corner, window)


class CutMix(Step):
    """A rectangle of another image, at the same place (apricot paper, equation 11). λ is the share left of this one."""

    side: tuple[Side, Side] = (0.35, 0.6)

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        def draw() -> tuple[tuple[Labelled, Placement], Layout]:
            donor, window = donors.draw(rng), random_rectangle(rng, sample.size, self.side)
            placement = covering(donor.size, (0, 0, *sample.size), (0.5, 0.5), window)
            return (donor, placement), sample.layout.without([window]) + placement.layout(
                Layout.of(donor.objects), donor.size
            )

        (donor, placement), sample.layout = best_draw(draw)
        placement.paste_donor(donor, sample)
        left, top, right, bottom = placement.window
        return f"lambda={1 - (right - left) * (bottom - top) / math.prod(sample.size):.4f}"


class Mosaic(Step):
    """Four images in one: a corner quarter of each (apricot paper, equation 13), or each scaled down, as in YOLO."""

    form: Literal["corners", "scaled"] = "corners"

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str | None:
        width, height = sample.size
        if min(sample.size) < 4:
            return None
        x, y = (round(side * (0.5 if self.form == "corners" else rng.uniform(0.35, 0.65))) for side in sample.size)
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
