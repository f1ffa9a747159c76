"""Steps that change colours and leave every object where it is."""

from functools import cache
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from leafcurate.augment.layout import Array
from leafcurate.augment.sample import Donors, Rng, Sample
from leafcurate.augment.step import Scale, Step

Sigma = Annotated[float, Meta(ge=0, le=100)]
_BANK_SIZE = 1 << 21
_BANK_UNIT = 32  # the bank's standard deviation


class Greyscale(Step):
    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        sample.pixels = np.asarray(cv2.cvtColor(cv2.cvtColor(sample.pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))
        return ""


class Brightness(Step):
    factor: tuple[Scale, Scale] = (0.7, 1.3)

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        factor = rng.uniform(*self.factor)
        sample.pixels = np.asarray(cv2.convertScaleAbs(sample.pixels, alpha=factor))
        return f"factor={factor:.2f}"


class GaussianNoise(Step):
    sigma: tuple[Sigma, Sigma] = (3.0, 10.0)  # in grey levels of 255

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str:
        sigma = rng.uniform(*self.sigma)
        noise = standard_noise(rng, sample.pixels.shape)
        sample.pixels = np.asarray(
            cv2.addWeighted(sample.pixels, 1, noise, sigma / _BANK_UNIT, -128 * sigma / _BANK_UNIT)
        )
        return f"sigma={sigma:.1f}"


def standard_noise(rng: Rng, shape: tuple[int, ...]) -> Array:
    """Normal noise around 128, cut at random from a bank: drawing it afresh costs ten times the rest of a recipe."""
    wanted, piece = int(np.prod(shape)), _BANK_SIZE // 2
    starts = rng.integers(piece, size=-(-wanted // piece))
    pieces = [_bank()[start : start + piece] for start in starts]
    return (np.concatenate(pieces) if len(pieces) > 1 else pieces[0])[:wanted].reshape(shape)


@cache
def _bank() -> Array:
    drawn = np.random.default_rng(0).standard_normal(_BANK_SIZE, np.float32) * _BANK_UNIT + 128
    return drawn.round().clip(0, 255).astype(np.uint8)
