"""Rectangles in an image, and another image scaled to show through one."""

import math
from typing import NamedTuple

from leafcurate.augment.layout import Layout
from leafcurate.augment.sample import Labelled, Rng, Sample, Size, scaling, writable
from leafcurate.files.images import Pixels, resize

Rectangle = tuple[int, int, int, int]

_SHARP_ENOUGH = 0.75  # a donor decoded this much smaller than its place is enlarged, not decoded at twice the size


class Placement(NamedTuple):
    """A whole image scaled to `size` with its top left corner at `corner`, of which `window` shows."""

    size: Size
    corner: tuple[int, int]
    window: Rectangle

    def layout(self, layout: Layout, own_size: Size) -> Layout:
        move = scaling(self.size[0] / own_size[0], self.size[1] / own_size[1], *self.corner)
        return layout.moved(move).within(self.window)

    def paste(self, pixels: Pixels, canvas: Pixels) -> Pixels:
        (x, y), (left, top, right, bottom) = self.corner, self.window
        # Only the part that shows is resized, to the nearest source pixel.
        scale_x, scale_y = pixels.shape[1] / self.size[0], pixels.shape[0] / self.size[1]
        rows = _span((top - y) * scale_y, (bottom - y) * scale_y)
        columns = _span((left - x) * scale_x, (right - x) * scale_x)
        canvas[top:bottom, left:right] = resize(pixels[rows, columns], (right - left, bottom - top))
        return canvas

    def paste_donor(self, donor: Labelled, sample: Sample) -> None:
        least_side = round(_SHARP_ENOUGH * max(self.size))
        sample.edit(lambda canvas: self.paste(donor.rough_pixels(least_side), writable(canvas)))
        sample.parents.append(donor.id)


def _span(start: float, stop: float) -> slice:
    first = math.floor(start + 0.01)  # 4.999 is a rounding error for 5
    return slice(first, max(round(stop), first + 1))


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


def random_rectangle(rng: Rng, size: Size, sides: tuple[float, float]) -> Rectangle:
    """Inside an image of that size. `sides` is the range of its sides, as shares of the image's."""
    wide, high, across, down = rng.random(4).tolist()
    least, most = sides
    width = max(round(size[0] * (least + (most - least) * wide)), 1)
    height = max(round(size[1] * (least + (most - least) * high)), 1)
    left, top = int(across * (size[0] - width + 1)), int(down * (size[1] - height + 1))
    return left, top, left + width, top + height
