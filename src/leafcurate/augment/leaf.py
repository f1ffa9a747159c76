"""The box around a single leaf on a plain background, and how much of that leaf is lesion."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.converters.images import Pixels
from leafcurate.schemas.boxes import area
from leafcurate.schemas.records import Box, Stage

WORKING_SIDE = 256
SURE = 0.5  # a box of lower confidence is not used

Array = NDArray[Any]
_STRIDE = 3  # colour statistics need only a sample of the pixels
_FRAME_SHARE = 0.04
# A third of the way from the background's colour to the leaf's, which keeps pale stalks and brown tips.
_CUT = 1 / 3
_BROWN_MARGIN = 3
_JPEG_RINGING = 30
_SPECK = np.ones((3, 3), np.uint8)
_GREEN_FROM_DEGREES = 112  # Lab hue: brown is near 70, yellow near 100, leaf green past 120


class Leaf(NamedTuple):
    box: Box  # in fractions of the image
    confidence: float
    lesion_share: float
    outline: Array  # points, in fractions of the image

    @property
    def suggested_stage(self) -> Stage:
        return "early" if self.lesion_share < 0.1 else "middle" if self.lesion_share < 0.3 else "late"


def find_leaf(rgb: Pixels) -> Leaf | None:
    """Part leaf from background by chroma alone: a shadow is darker than the background, but much the same colour."""
    chroma = _chroma(rgb)
    sample = chroma[::_STRIDE, ::_STRIDE]
    frame = _frame(sample.shape[:2])
    distance = np.linalg.norm(sample - np.median(sample[frame], axis=0), axis=-1).astype(np.uint8)
    seed = _main_part(cv2.threshold(distance, 0, 1, cv2.THRESH_OTSU)[1])
    if seed is None or seed.all():
        return None
    leaf_colour, background = np.median(sample[seed > 0], axis=0), np.median(sample[seed == 0], axis=0)
    towards_leaf = leaf_colour - background
    coloured = chroma @ towards_leaf > (background + _CUT * towards_leaf) @ towards_leaf
    # Dead tissue is far from the leaf's green, but yellower than both the background and its shadows.
    yellowness = sample[..., 1][frame & (seed == 0)]
    brown = chroma[..., 1] > max(np.percentile(yellowness, 90) if len(yellowness) else 0, 0) + _BROWN_MARGIN
    leaflike = cv2.morphologyEx((coloured | brown).astype(np.uint8), cv2.MORPH_OPEN, _SPECK)
    mask = _main_part(leaflike)
    if mask is None:
        return None
    inside = mask[::_STRIDE, ::_STRIDE] > 0
    if inside.all() or not inside.any():
        return None
    fills_image = area(_box_of(mask)) > 0.9 and inside[frame].mean() > 0.1
    evidence = [
        _ramp(inside[frame].mean(), 0.6, 0.2),  # the frame shows background
        _ramp(inside.mean(), 0.0, 0.04),  # more than a speck
        _ramp(_stray_share(leaflike, mask), 0.3, 0.0),  # there is no second leaf
        _ramp(np.percentile(np.linalg.norm(sample[~inside] - background, axis=-1), 75), 14, 6),  # a plain background
        _ramp(_clutter(rgb, inside), 7, 3),  # with nothing lying on it
        _ramp(max(-background[0], background[1] / 2), 9, 3),  # that is not foliage
        _ramp(max(-towards_leaf[0], towards_leaf[1]), 2, 10),  # and the subject is greener or yellower than it
        _ramp(leaf_colour[0], 20, 10),  # but is no ripe fruit
        _ramp(_solidity(mask), *((0.75, 0.9) if fills_image else (0.4, 0.65))),  # nor a whole branch
    ]
    return Leaf(_box_of(mask), round(min(evidence), 3), _lesion_share(chroma, mask), _outline(mask))


def leaf_from_segmented(rgb: Pixels) -> Leaf | None:
    """The leaf of a photo whose background was painted black."""
    lit = (rgb.max(axis=2) > _JPEG_RINGING).astype(np.uint8)
    # The painting often cuts the stalk into pieces, so every piece but a speck counts.
    _, parts, stats, _ = cv2.connectedComponentsWithStats(lit)
    mask = lit * (stats[:, cv2.CC_STAT_AREA] > _SPECK.size)[parts]
    if not 0 < mask.mean() < 0.98:
        return None
    return Leaf(_box_of(mask), 1.0, _lesion_share(_chroma(rgb), mask), _outline(mask))


def _chroma(rgb: Pixels) -> Array:
    """Lab's a and b, with grey at 0."""
    return cv2.cvtColor(cv2.GaussianBlur(rgb, (3, 3), 0), cv2.COLOR_RGB2Lab)[..., 1:].astype(np.float32) - 128


def _frame(shape: tuple[int, ...]) -> Array:
    margin = max(round(_FRAME_SHARE * min(shape)), 1)
    frame = np.ones(shape, bool)
    frame[margin:-margin, margin:-margin] = False
    return frame


def _main_part(mask: Array) -> Array | None:
    """The largest connected part, with its holes filled."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    return cv2.drawContours(np.zeros_like(mask), [max(contours, key=cv2.contourArea)], 0, (1,), cv2.FILLED)


def _box_of(mask: Array) -> Box:
    x, y, width, height = cv2.boundingRect(mask)
    return x / mask.shape[1], y / mask.shape[0], (x + width) / mask.shape[1], (y + height) / mask.shape[0]


def _outline(mask: Array) -> Array:
    largest = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    return (cv2.approxPolyDP(largest, 1, closed=True)[:, 0] + 0.5) / mask.shape[::-1]


def _stray_share(leaflike: Array, mask: Array) -> float:
    return cv2.countNonZero(cv2.subtract(leaflike, mask)) / cv2.countNonZero(mask)


def _clutter(rgb: Pixels, inside: Array) -> float:
    """How much the background's brightness varies from patch to patch. A smooth gradient counts for nothing."""
    height, width = inside.shape
    grey = cv2.resize(cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (5, 5)), (width, height))
    detail = cv2.absdiff(grey, cv2.blur(grey, (5, 5)))[cv2.dilate(inside.astype(np.uint8), _SPECK, iterations=2) == 0]
    return float(np.median(detail)) if len(detail) else np.inf


def _solidity(mask: Array) -> float:
    outline = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    return cv2.contourArea(outline) / max(cv2.contourArea(cv2.convexHull(outline)), 1.0)


def _ramp(value: Any, worst: float, best: float) -> float:
    return min(max((float(value) - worst) / (best - worst), 0.0), 1.0)


def _lesion_share(chroma: Array, mask: Array) -> float:
    """The share of the leaf that is not green, away from its edge, where the background's colour bleeds in."""
    inner = cv2.erode(mask, _SPECK, iterations=2)[::2, ::2] > 0
    a, b = chroma[::2, ::2][inner].T
    hue = np.degrees(np.arctan2(b, a)) % 360
    return round(float(((hue < _GREEN_FROM_DEGREES) | (hue > 270)).mean()), 3) if len(hue) else 0.0
