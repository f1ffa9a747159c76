"""The box around a single leaf on a plain background, and how much of that leaf is lesion."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.files.images import Pixels
from leafcurate.schemas.boxes import area
from leafcurate.schemas.records import Box, Stage

WORKING_SIDE = 256
SURE = 0.5  # a box of lower confidence is not used

Array = NDArray[Any]
Chroma = list[Array]  # Lab's a and b, with grey at 0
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

    @property
    def suggested_stage(self) -> Stage:
        return "early" if self.lesion_share < 0.1 else "middle" if self.lesion_share < 0.3 else "late"


def find_leaf(rgb: Pixels) -> Leaf | None:
    chroma = _chroma(rgb)
    found = _search(rgb, chroma)
    return found and Leaf(_box_of(found[0]), found[1], _lesion_share(chroma, found[0]))


def sure_outline(rgb: Pixels) -> Array | None:
    """The leaf's edge, as points in fractions of the image."""
    found = _search(rgb, _chroma(rgb))
    if found is None or found[1] < SURE:
        return None
    edge = cv2.findContours(found[0], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    return (cv2.approxPolyDP(edge, 1, closed=True)[:, 0] + 0.5) / found[0].shape[::-1]


def _search(rgb: Pixels, chroma: Chroma) -> tuple[Array, float] | None:
    """The leaf's mask and our confidence in it, by chroma alone: a shadow is much the colour of its background."""
    sample = [plane[::_STRIDE, ::_STRIDE].copy() for plane in chroma]
    frame = _frame(sample[0].shape)
    distance = _distance(sample, _median_colour(sample, frame)).astype(np.uint8)
    seed = _main_part(cv2.threshold(distance, 0, 1, cv2.THRESH_OTSU)[1])
    if seed is None or seed.all():
        return None
    leaf_colour, background = _median_colour(sample, seed > 0), _median_colour(sample, seed == 0)
    towards_leaf = leaf_colour - background
    coloured = (
        chroma[0] * towards_leaf[0] + chroma[1] * towards_leaf[1] > (background + _CUT * towards_leaf) @ towards_leaf
    )
    # Dead tissue is far from the leaf's green, but yellower than both the background and its shadows.
    yellowness = sample[1][frame & (seed == 0)]
    brown = chroma[1] > max(_quantile(yellowness, 0.9) if len(yellowness) else 0, 0) + _BROWN_MARGIN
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
        _ramp(_quantile(_distance(sample, background)[~inside], 0.75), 14, 6),  # a plain background
        _ramp(_clutter(rgb, inside), 7, 3),  # with nothing lying on it
        _ramp(max(-background[0], background[1] / 2), 9, 3),  # that is not foliage
        _ramp(max(-towards_leaf[0], towards_leaf[1]), 2, 10),  # and the subject is greener or yellower than it
        _ramp(leaf_colour[0], 20, 10),  # but is no ripe fruit
        _ramp(_solidity(mask), *((0.75, 0.9) if fills_image else (0.4, 0.65))),  # nor a whole branch
    ]
    return mask, round(min(evidence), 3)


def leaf_from_segmented(rgb: Pixels) -> Leaf | None:
    """The leaf of a photo whose background was painted black."""
    lit = (np.maximum.reduce(cv2.split(rgb)) > _JPEG_RINGING).astype(np.uint8)
    # The painting often cuts the stalk into pieces, so every piece but a speck counts.
    _, parts, stats, _ = cv2.connectedComponentsWithStats(lit)
    mask = lit * (stats[:, cv2.CC_STAT_AREA] > _SPECK.size).take(parts)
    if not 0 < mask.mean() < 0.98:
        return None
    return Leaf(_box_of(mask), 1.0, _lesion_share(_chroma(rgb), mask))


def _chroma(rgb: Pixels) -> Chroma:
    planes = cv2.split(cv2.cvtColor(cv2.GaussianBlur(rgb, (3, 3), 0), cv2.COLOR_RGB2Lab))
    return [np.subtract(plane, 128, dtype=np.float32) for plane in planes[1:]]


def _distance(chroma: Chroma, colour: Array) -> Array:
    return np.sqrt((chroma[0] - colour[0]) ** 2 + (chroma[1] - colour[1]) ** 2)


def _median_colour(chroma: Chroma, where: Array) -> Array:
    return np.array([_quantile(plane[where], 0.5) for plane in chroma], np.float32)


def _quantile(values: Array, share: float) -> float:
    """As numpy's, whose checks cost several times more than sorting these few values."""
    ordered, (below, part) = np.sort(values), divmod(share * (len(values) - 1), 1)
    return float(ordered[int(below)]) * (1 - part) + float(ordered[int(below) + (part > 0)]) * part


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


def _stray_share(leaflike: Array, mask: Array) -> float:
    return cv2.countNonZero(cv2.subtract(leaflike, mask)) / cv2.countNonZero(mask)


def _clutter(rgb: Pixels, inside: Array) -> float:
    """How much the background's brightness varies from patch to patch. A smooth gradient counts for nothing."""
    height, width = inside.shape
    grey = cv2.resize(cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (5, 5)), (width, height))
    detail = cv2.absdiff(grey, cv2.blur(grey, (5, 5)))[cv2.dilate(inside.astype(np.uint8), _SPECK, iterations=2) == 0]
    return _quantile(detail.astype(np.float32), 0.5) if len(detail) else np.inf


def _solidity(mask: Array) -> float:
    outline = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    return cv2.contourArea(outline) / max(cv2.contourArea(cv2.convexHull(outline)), 1.0)


def _ramp(value: Any, worst: float, best: float) -> float:
    return min(max((float(value) - worst) / (best - worst), 0.0), 1.0)


def _lesion_share(chroma: Chroma, mask: Array) -> float:
    """The share of the leaf that is not green, away from its edge, where the background's colour bleeds in."""
    inner = cv2.erode(mask, _SPECK, iterations=2)[::2, ::2] > 0
    a, b = (plane[::2, ::2][inner] for plane in chroma)
    hue = np.degrees(np.arctan2(b, a))
    return round(float(((hue > -90) & (hue < _GREEN_FROM_DEGREES)).mean()), 3) if len(hue) else 0.0
