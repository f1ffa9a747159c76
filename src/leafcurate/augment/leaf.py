"""The box around a single leaf on a plain background, and how much of that leaf is lesion."""

import math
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
_FRAME_SHARE = 0.04  # of the short side: the band along the edges that is taken for background
# A third of the way from the background's colour to the leaf's, which keeps pale stalks and brown tips.
_CUT = 1 / 3
_SHADOW_LIGHTNESS = 0.4  # of the background's: under this, a backdrop has lost most of its colour
_SHADOW_MARGIN = 3  # the colour noise of a black shadow, in Lab units
_BROWN_MARGIN = 3  # the same, of a lit background
_GLOW = 6  # how much yellower than the rest a leaf makes the background beside it
_JPEG_RINGING = 30  # the brightest grey level that compression leaves in a background painted black
_MOST_SEGMENTED = 0.98  # where more of the photo is lit, nothing was painted out
_SPECK = np.ones((3, 3), np.uint8)
_GREEN_FROM_DEGREES = 112  # Lab hue: brown is near 70, yellow near 100, leaf green past 120
# Round figures for the share of a leaf that is lesion. Nobody has validated them, so they only suggest a stage.
_MIDDLE_FROM, _LATE_FROM = 0.1, 0.3


class Leaf(NamedTuple):
    box: Box  # in fractions of the image
    confidence: float
    lesion_share: float

    @property
    def suggested_stage(self) -> Stage:
        if self.lesion_share >= _LATE_FROM:
            return "late"
        return "middle" if self.lesion_share >= _MIDDLE_FROM else "early"


class _Colours(NamedTuple):
    leaf: Array
    background: Array
    background_lightness: float
    yellowest_background: float


def find_leaf(rgb: Pixels) -> Leaf | None:
    lightness, chroma = _lab(rgb)
    found = _search(rgb, lightness, chroma)
    if found is None:
        return None
    mask, confidence = found
    return Leaf(_box_of(mask), confidence, _lesion_share(chroma, mask))


def sure_outline(rgb: Pixels) -> Array | None:
    """The leaf's edge, as points in fractions of the image."""
    found = _search(rgb, *_lab(rgb))
    if found is None or found[1] < SURE:
        return None
    edge = cv2.findContours(found[0], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    return (cv2.approxPolyDP(edge, 1, closed=True)[:, 0] + 0.5) / found[0].shape[::-1]


def leaf_from_segmented(rgb: Pixels) -> Leaf | None:
    """The leaf of a photo whose background was painted black."""
    lit = (np.maximum.reduce(cv2.split(rgb)) > _JPEG_RINGING).astype(np.uint8)
    # The painting often cuts the stalk into pieces, so every piece but a speck counts.
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(lit)
    mask = lit * (stats[:, cv2.CC_STAT_AREA] > _SPECK.size).take(pieces)
    if not 0 < mask.mean() < _MOST_SEGMENTED:
        return None
    return Leaf(_box_of(mask), 1.0, _lesion_share(_lab(rgb)[1], mask))


def _search(rgb: Pixels, lightness: Array, chroma: Chroma) -> tuple[Array, float] | None:
    """The leaf's mask, and our confidence in it."""
    sample = [plane[::_STRIDE, ::_STRIDE].copy() for plane in chroma]
    frame = _frame(sample[0].shape)
    colours = _colours(lightness[::_STRIDE, ::_STRIDE], sample, frame)
    if colours is None:
        return None
    lit = lightness >= _SHADOW_LIGHTNESS * colours.background_lightness
    leaflike = _leaflike(lit, chroma, colours)
    mask = _main_part(leaflike)
    if mask is None:
        return None
    inside = mask[::_STRIDE, ::_STRIDE] > 0
    lit_background = lit[::_STRIDE, ::_STRIDE] & ~inside
    if not inside.any() or not lit_background.any():
        return None
    background, towards_leaf = colours.background, colours.leaf - colours.background
    in_frame = inside[frame].mean()
    fills_image = area(_box_of(mask)) > 0.9 and in_frame > 0.1
    # Each measure, with the value at which it rules a single leaf out, and that at which it raises no doubt.
    evidence = [
        _ramp(in_frame, 0.6, 0.2),  # the frame shows background
        _ramp(inside.mean(), 0.0, 0.04),  # more than a speck
        _ramp(_stray_share(leaflike, mask), 0.3, 0.0),  # there is no second leaf
        _ramp(_quantile(_distance(sample, background)[lit_background], 0.75), 14, 6),  # a plain background
        _ramp(_clutter(rgb, inside), 7, 3),  # with nothing lying on it
        _ramp(max(-background[0], background[1] / 2), 9, 3),  # that is not foliage
        _ramp(max(-towards_leaf[0], towards_leaf[1]), 2, 10),  # and the subject is greener or yellower than it
        _ramp(colours.leaf[0], 20, 10),  # but is no ripe fruit
        _ramp(_solidity(mask), *((0.75, 0.9) if fills_image else (0.4, 0.65))),  # nor a whole branch
    ]
    return mask, round(min(evidence), 3)


def _colours(lightness: Array, chroma: Chroma, frame: Array) -> _Colours | None:
    """From a first guess at the leaf: the largest patch that differs from the frame's colour."""
    distance = _distance(chroma, _median_colour(chroma, frame)).astype(np.uint8)
    guess = _main_part(cv2.threshold(distance, 0, 1, cv2.THRESH_OTSU)[1])
    if guess is None or guess.all():
        return None
    outside = guess == 0
    yellowness = chroma[1][frame & outside]
    return _Colours(
        leaf=_median_colour(chroma, ~outside),
        background=_median_colour(chroma, outside),
        background_lightness=_quantile(lightness[outside].astype(np.float32), 0.5),
        yellowest_background=max(_quantile(yellowness, 0.9), 0) if len(yellowness) else 0,
    )


def _leaflike(lit: Array, chroma: Chroma, colours: _Colours) -> Array:
    towards_leaf = colours.leaf - colours.background
    along = chroma[0] * towards_leaf[0] + chroma[1] * towards_leaf[1]
    coloured = along > (colours.background + _CUT * towards_leaf) @ towards_leaf
    # A shadow fades to black, which is grey in chroma: on a purple or blue backdrop, that is well towards the leaf.
    coloured &= lit | (along > _SHADOW_MARGIN * float(np.hypot(*towards_leaf)))
    # Dead tissue is far from the leaf's green, but yellower than both the background and its shadows.
    # A leaf also casts a faint yellow-green glow around it, so faint yellow counts only where it is no greener.
    faint, clear = (colours.yellowest_background + margin for margin in (_BROWN_MARGIN, _GLOW))
    brown = (chroma[1] > clear) | ((chroma[1] > faint) & (chroma[0] >= min(colours.background[0], 0)))
    return cv2.morphologyEx((coloured | brown).astype(np.uint8), cv2.MORPH_OPEN, _SPECK)


def _lab(rgb: Pixels) -> tuple[Array, Chroma]:
    lightness, *planes = cv2.split(cv2.cvtColor(cv2.GaussianBlur(rgb, (3, 3), 0), cv2.COLOR_RGB2Lab))
    return lightness, [np.subtract(plane, 128, dtype=np.float32) for plane in planes]


def _distance(chroma: Chroma, colour: Array) -> Array:
    return np.sqrt((chroma[0] - colour[0]) ** 2 + (chroma[1] - colour[1]) ** 2)


def _median_colour(chroma: Chroma, where: Array) -> Array:
    return np.array([_quantile(plane[where], 0.5) for plane in chroma], np.float32)


def _quantile(values: Array, share: float) -> float:
    """As numpy's, whose checks cost several times more than sorting these few values."""
    ordered, position = np.sort(values), share * (len(values) - 1)
    below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    return below + (above - below) * (position % 1)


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
