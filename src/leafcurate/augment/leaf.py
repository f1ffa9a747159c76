"""The box around a single leaf on a plain background, and how much of that leaf is lesion."""

import math
from collections.abc import Sequence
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
Chroma = list[Array]  # Lab's a and b, as signed bytes with grey at 0
_STRIDE = 3  # colour statistics need only a sample of the pixels
_FRAME_SHARE = 0.04  # of the short side: the band along the edges that is taken for background
# A third of the way from the background's colour to the leaf's, which keeps pale stalks and brown tips.
_CUT = 1 / 3
_LAB_BLACK = 0.16 * 255  # as the light fails, Lab's a and b shrink in step with the lightness plus this
_SHADOW_LIGHTNESS = 0.4  # of the background's: under this, its colour is too noisy to say whether it is plain
_GREEN_SHADOW_LIGHTNESS = 0.2  # of the leaf's: sunlight through a leaf makes its shadow green, but leaves it this dark
_BROWN_MARGIN = 3  # the colour noise of a background, in Lab units
_GLOW = 6  # how much yellower than the rest a leaf makes the background beside it
_VIVID = 25  # Lab chroma, above which a background's colour varies in proportion to it
_LOOSE_PIECES = 0.01  # of the leaf's area: more than crumbs and noise
_GAP = np.ones((7, 7), np.uint8)  # the longest stretch of stalk or withered leaf that may show no colour
_JPEG_RINGING = 30  # the brightest grey level that compression leaves in a background painted black
_MOST_SEGMENTED = 0.98  # where more of the photo is lit, nothing was painted out
_LEVELS = np.arange(256, dtype=np.float32)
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


class _Colour(NamedTuple):
    lightness: float
    a: float
    b: float


class _Colours(NamedTuple):
    leaf: _Colour
    background: _Colour  # where it is well lit
    leaf_tint: tuple[float, float]
    yellowest_background: int


class _Patch(NamedTuple):
    outline: Array  # as OpenCV's contour
    mask: Array  # of all inside it

    @property
    def box(self) -> Box:
        return _in_fractions(cv2.boundingRect(self.outline), self.mask)

    @property
    def solidity(self) -> float:
        return cv2.contourArea(self.outline) / max(cv2.contourArea(cv2.convexHull(self.outline)), 1.0)


def find_leaf(rgb: Pixels) -> Leaf | None:
    lightness, chroma = _lab(rgb)
    found = _search(rgb, lightness, chroma)
    if found is None:
        return None
    patch, confidence = found
    return Leaf(patch.box, confidence, _lesion_share(chroma, patch.mask))


def sure_outline(rgb: Pixels) -> Array | None:
    """The leaf's edge, as points in fractions of the image."""
    found = _search(rgb, *_lab(rgb))
    if found is None or found[1] < SURE:
        return None
    patch = found[0]
    return (cv2.approxPolyDP(patch.outline, 1, closed=True)[:, 0] + 0.5) / patch.mask.shape[::-1]


def leaf_from_segmented(rgb: Pixels) -> Leaf | None:
    """The leaf of a photo whose background was painted black."""
    lit = (np.maximum.reduce(cv2.split(rgb)) > _JPEG_RINGING).astype(np.uint8)
    # The painting often cuts the stalk into pieces, so every piece but a speck counts.
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(lit)
    mask = lit * (stats[:, cv2.CC_STAT_AREA] > _SPECK.size).take(pieces)
    if not 0 < mask.mean() < _MOST_SEGMENTED:
        return None
    return Leaf(_in_fractions(cv2.boundingRect(mask), mask), 1.0, _lesion_share(_lab(rgb)[1], mask))


def _search(rgb: Pixels, lightness: Array, chroma: Chroma) -> tuple[_Patch, float] | None:
    """The leaf, and our confidence in it."""
    sample = _sampled(lightness), [_sampled(plane) for plane in chroma]
    colours = _colours(*sample)
    if colours is None:
        return None
    leaflike = _leaflike(lightness, chroma, colours)
    patch = _largest_patch(leaflike)
    if patch is not None and _stray_share(leaflike, patch.mask) > _LOOSE_PIECES:
        patch = _largest_patch(cv2.morphologyEx(leaflike, cv2.MORPH_CLOSE, _GAP))
    if patch is None:
        return None
    inside = _sampled(patch.mask) > 0
    lit_background = (sample[0] >= _SHADOW_LIGHTNESS * colours.background.lightness) & ~inside
    if not inside.any() or not lit_background.any():
        return None
    greener, yellower = -colours.leaf_tint[0], colours.leaf_tint[1]
    # A green with no yellow in it is paint, paper or a colour cast.
    foliage_green = min(-colours.background.a, colours.background.b + _BROWN_MARGIN)
    in_frame = inside[_frame(inside.shape)].mean()
    fills_image = area(patch.box) > 0.9 and in_frame > 0.1
    # Each measure, with the value at which it rules a single leaf out, and that at which it raises no doubt.
    evidence = [
        _ramp(in_frame, 0.6, 0.2),  # the frame shows background
        _ramp(inside.mean(), 0.0, 0.04),  # more than a speck
        _ramp(_stray_share(leaflike, patch.mask), 0.3, 0.0),  # there is no second leaf
        _ramp(_unevenness(*sample, colours.background, lit_background), 14, 6),  # a plain background
        _ramp(_clutter(rgb, inside), 7, 3),  # with nothing lying on it
        _ramp(foliage_green, 12, 5),  # that is not foliage
        _ramp(max(greener, yellower), 2, 10),  # the subject is greener or yellower than it
        _ramp(colours.leaf.a, 20, 10),  # but is no ripe fruit
        _ramp(patch.solidity, *((0.75, 0.9) if fills_image else (0.4, 0.65))),  # nor a whole branch
    ]
    return patch, round(min(evidence), 3)


def _colours(lightness: Array, chroma: Chroma) -> _Colours | None:
    """From a first guess at the leaf: the largest patch that differs from the frame's colour."""
    frame = _frame(lightness.shape)
    difference = _strength(_tint(lightness, chroma, _median_colour(lightness, chroma, frame)))
    guess = _largest_patch(cv2.threshold(difference.astype(np.uint8), 0, 1, cv2.THRESH_OTSU)[1])
    if guess is None or guess.mask.all():
        return None
    inside, outside = guess.mask > 0, guess.mask == 0
    well_lit = outside & (lightness >= _quantile(lightness[outside], 0.5))
    leaf, background = _median_colour(lightness, chroma, inside), _median_colour(lightness, chroma, well_lit)
    tint = _tint(lightness, chroma, background)
    leaf_tint = _quantile(tint[0][inside], 0.5), _quantile(tint[1][inside], 0.5)
    yellowness = _yellowness(chroma, tint)[frame & outside]
    yellowest = max(int(_quantile(yellowness, 0.9)), 0) if len(yellowness) else 0
    return _Colours(leaf, background, leaf_tint, yellowest)


def _tint(lightness: Array, chroma: Chroma, background: _Colour) -> Chroma:
    """Each pixel's chroma, less what the background has at that lightness. So it is 0 there, in light or in shadow."""
    share_of_light = np.minimum((_LEVELS + _LAB_BLACK) / (background.lightness + _LAB_BLACK), 1)
    tables = np.outer((background.a, background.b), share_of_light).round().astype(np.int8)
    return [cv2.subtract(plane, cv2.LUT(lightness, table)) for plane, table in zip(chroma, tables, strict=True)]


def _strength(chroma: Chroma) -> Array:
    return cv2.magnitude(chroma[0].astype(np.float32), chroma[1].astype(np.float32))


def _yellowness(chroma: Chroma, tint: Chroma) -> Array:
    """Beyond both the background and grey, to which a camera fades the deepest shadows."""
    return np.minimum(chroma[1], tint[1])


def _leaflike(lightness: Array, chroma: Chroma, colours: _Colours) -> Array:
    tint, (a, b) = _tint(lightness, chroma, colours.background), colours.leaf_tint
    coloured = cv2.addWeighted(tint[0], a, tint[1], b, -_CUT * (a * a + b * b)) > 0
    yellowness = _yellowness(chroma, tint)
    yellow = yellowness > colours.yellowest_background + _GLOW
    lit = lightness > int(_GREEN_SHADOW_LIGHTNESS * min(colours.leaf.lightness, colours.background.lightness))
    # Dead tissue may be nearly black, and only faintly yellow. Unlike a leaf's glow and its shadow, it is not green.
    dead = (yellowness > colours.yellowest_background + _BROWN_MARGIN) & (tint[0] >= 0)
    leaflike = ((coloured | yellow) & lit) | dead
    return cv2.morphologyEx(leaflike.view(np.uint8), cv2.MORPH_OPEN, _SPECK)


def _sampled(plane: Array) -> Array:
    return plane[::_STRIDE, ::_STRIDE].copy()


def _lab(rgb: Pixels) -> tuple[Array, Chroma]:
    lightness, *planes = cv2.split(cv2.cvtColor(cv2.GaussianBlur(rgb, (3, 3), 0), cv2.COLOR_RGB2Lab))
    return lightness, [(plane - 128).view(np.int8) for plane in planes]


def _median_colour(lightness: Array, chroma: Chroma, where: Array) -> _Colour:
    return _Colour(*(_quantile(plane[where], 0.5) for plane in (lightness, *chroma)))


def _quantile(values: Array, share: float) -> float:
    """As numpy's, whose checks cost several times more than sorting these few values."""
    ordered = np.sort(values.astype(np.float32, copy=False))  # bytes sort more slowly
    position = share * (len(values) - 1)
    below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    return below + (above - below) * (position % 1)


def _frame(shape: tuple[int, ...]) -> Array:
    margin = max(round(_FRAME_SHARE * min(shape)), 1)
    frame = np.ones(shape, bool)
    frame[margin:-margin, margin:-margin] = False
    return frame


def _largest_patch(mask: Array) -> _Patch | None:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    outline = max(contours, key=cv2.contourArea)
    return _Patch(outline, cv2.drawContours(np.zeros_like(mask), [outline], 0, (1,), cv2.FILLED))


def _in_fractions(xywh: Sequence[int], mask: Array) -> Box:
    x, y, width, height = xywh
    return x / mask.shape[1], y / mask.shape[0], (x + width) / mask.shape[1], (y + height) / mask.shape[0]


def _unevenness(lightness: Array, chroma: Chroma, background: _Colour, where: Array) -> float:
    """How far the colours there stray from the background's, be it in full light or in shade."""
    from_lit = _strength([chroma[0] - np.float32(background.a), chroma[1] - np.float32(background.b)])
    from_shaded = _strength(_tint(lightness, chroma, background))
    distance = _quantile(np.minimum(from_lit, from_shaded)[where], 0.75)
    return distance / max(math.hypot(background.a, background.b) / _VIVID, 1)


def _stray_share(leaflike: Array, mask: Array) -> float:
    return cv2.countNonZero(cv2.subtract(leaflike, mask)) / cv2.countNonZero(mask)


def _clutter(rgb: Pixels, inside: Array) -> float:
    """How much the background's brightness varies from patch to patch. A smooth gradient counts for nothing."""
    height, width = inside.shape
    grey = cv2.resize(cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (5, 5)), (width, height))
    detail = cv2.absdiff(grey, cv2.blur(grey, (5, 5)))[cv2.dilate(inside.astype(np.uint8), _SPECK, iterations=2) == 0]
    return _quantile(detail, 0.5) if len(detail) else np.inf


def _ramp(value: Any, worst: float, best: float) -> float:
    return min(max((float(value) - worst) / (best - worst), 0.0), 1.0)


def _lesion_share(chroma: Chroma, mask: Array) -> float:
    """The share of the leaf that is not green, away from its edge, where the background's colour bleeds in."""
    inner = _sampled(cv2.erode(mask, _SPECK, iterations=2)) > 0
    a, b = (_sampled(plane)[inner] for plane in chroma)
    hue = np.degrees(np.arctan2(b, a, dtype=np.float32))
    return round(float(((hue > -90) & (hue < _GREEN_FROM_DEGREES)).mean()), 3) if len(hue) else 0.0
