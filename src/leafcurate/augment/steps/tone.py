"""Steps that change colours and leave every object where it is."""

import math
from collections.abc import Callable
from functools import cache
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from leafcurate.augment.layout import Array
from leafcurate.augment.sample import Donors, Rng, Sample, Size, writable
from leafcurate.augment.steps.base import Scale, Share, Step
from leafcurate.files.images import Pixels

Sigma = Annotated[float, Meta(ge=0, le=100)]
_BANK_SIZE = 1 << 21  # bytes: it fits a core's cache
_BANK_UNIT = 32  # the bank's standard deviation


class Greyscale(Step):
    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        sample.edit(lambda pixels: cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))
        return ""


class Brightness(Step):
    factor: tuple[Scale, Scale] = (0.7, 1.3)

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        factor = rng.uniform(*self.factor)
        sample.edit(lambda pixels: cv2.convertScaleAbs(pixels, alpha=factor))
        return f"factor={factor:.2f}"


class GaussianNoise(Step):
    sigma: tuple[Sigma, Sigma] = (3.0, 10.0)  # in grey levels of 255

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        sigma, noise = rng.uniform(*self.sigma), _noise(rng, sample.size)
        gain = sigma / _BANK_UNIT
        sample.edit(lambda pixels: cv2.addWeighted(pixels, 1, noise(), gain, -128 * gain))
        return f"sigma={sigma:.1f}"


class SensorNoise(Step):
    """A camera's: shot noise that grows with the root of the light, over a floor of read noise."""

    sigma: tuple[Sigma, Sigma] = (4.0, 12.0)  # at full white
    floor: Sigma = 2.0

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        sigma, noise = rng.uniform(*self.sigma), _noise(rng, sample.size)
        gains = (np.sqrt(sigma**2 * np.linspace(0, 1, 256) + self.floor**2) / _BANK_UNIT).astype(np.float32)
        sample.edit(
            lambda pixels: cv2.add(pixels, cv2.LUT(pixels, gains) * (noise() - np.float32(128)), dtype=cv2.CV_8U)
        )
        return f"sigma={sigma:.1f}"


class SaltAndPepper(Step):
    share: tuple[Share, Share] = (0.002, 0.01)  # of the pixels

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        share, seed = rng.uniform(*self.share), rng.integers(2**63)

        def sprinkle(pixels: Pixels) -> Pixels:
            height, width = pixels.shape[:2]
            count = round(share * height * width)
            rows, columns = np.random.default_rng(seed).integers((height, width), size=(count, 2)).T
            pixels = writable(pixels)
            pixels[rows[::2], columns[::2]] = 255
            pixels[rows[1::2], columns[1::2]] = 0
            return pixels

        sample.edit(sprinkle)
        return f"share={share:.4f}"


def _noise(rng: Rng, size: Size) -> Callable[[], Array]:
    """Normal noise around 128, cut at random from a bank: drawing it afresh costs more than the rest of a recipe."""
    wanted, piece = size[0] * size[1] * 3, _BANK_SIZE // 2
    starts = rng.integers(piece, size=math.ceil(wanted / piece))

    def cut() -> Array:
        pieces = [_bank()[start : start + piece] for start in starts]
        return (np.concatenate(pieces) if len(pieces) > 1 else pieces[0])[:wanted].reshape(size[1], size[0], 3)

    return cut


@cache
def _bank() -> Array:
    drawn = np.random.default_rng(0).standard_normal(_BANK_SIZE, np.float32) * _BANK_UNIT + 128
    return drawn.round().clip(0, 255).astype(np.uint8)
