"""Whether two aligned images are one exposure: in colour, and large enough to show a new lesion.

A thumbnail cannot tell a copy from next week's photo by a fixed camera. Here the tones of one image are fitted to the
other's, which undoes relighting and greying. Any spot that still differs makes them two exposures.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import area_ratio, inverse, warp_onto_first
from leafcurate.curation.dedupe.fingerprints import Array
from leafcurate.files.images import Pixels
from leafcurate.schemas.boxes import scaled
from leafcurate.schemas.records import Box

# The usual working size is half of the files' own, where compression leaves little trace.
_LEAST_SIDE = 200
_MOST_USUAL_SIDE = 1000
_BOX_PIXELS = 10  # across the smallest box: what is left of it after the smoothing below
# A spot has changed when it differs by this many levels of 255, plus this many times the pair's usual difference.
_CHANGE_LEVELS = 8
_CHANGE_TIMES_USUAL = 2
_USUAL_SHARE = 0.9  # of the pixels differ by no more than the usual
_MOST_USUAL = 12  # the worst JPEG quality stays under this; above it, the fit has failed
_PAINT_RELIEF = 2  # levels between the lightest and darkest pixel nearby
_PAINT_TINT = 6  # levels between its colour channels
_BOXED_PAINT_SHARE = 0.5  # of a box; more, and the flat patch is what was boxed
_PAINT_EDGE_PIXELS = 8  # as far as JPEG rings around a mask
_EDGE_PIXELS = 3  # of the frame, which resizing smears
_TONE_SAMPLES = 2000
_CLIPPING_LEVELS = 4  # a value this near an image's extremes may have been clipped
_LEAST_UNCLIPPED = 0.1  # with a smaller share left, the fit takes every pixel
_RIDGE = 12**2  # colours that vary by fewer levels than this root do not bend the fit
_LUMA = np.array([0.299, 0.587, 0.114])
_TO_GREY = np.tile(_LUMA, (3, 1))
_TO_CHROMA = np.eye(3) - _TO_GREY
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98])  # a lesion is too small to move these
_LEVELS = np.arange(256.0)
_NEAR = np.ones((3, 3), np.uint8)


def working_side(available: float, size: tuple[float, float], boxes: Sequence[Box]) -> int:
    """The long side at which to compare. `boxes` are in the pixels of an image of that size."""
    side = min(max(available / 2, _LEAST_SIDE), _MOST_USUAL_SIDE)
    for x1, y1, x2, y2 in boxes:
        narrowest = max(min(x2 - x1, y2 - y1), 1)
        side = max(side, _BOX_PIXELS * max(size) / narrowest)
    return int(min(side, available))


def shares_lacking(
    first: Pixels, second: Pixels, move: Array, boxes: tuple[Sequence[Box], Sequence[Box]]
) -> tuple[float, float] | None:
    """The share of the first's picture that the second lacks, being cropped or painted over, and the reverse.

    None if they are two exposures. Each image's `boxes` are fractions of itself.
    """
    shape = first.shape[:2]
    our_picture, their_own_picture = _unpainted(first, boxes[0]), _unpainted(second, boxes[1])
    # 0 is outside the second's frame, 1 its paint and 2 its picture.
    their_layout = warp_onto_first(their_own_picture + 1, move, shape, cv2.BORDER_CONSTANT, cv2.INTER_NEAREST)
    their_frame: Array = (their_layout > 0).view(np.uint8)
    their_picture: Array = (their_layout == 2).view(np.uint8)
    inside: Array = cv2.erode(their_frame, _NEAR, iterations=_EDGE_PIXELS, borderValue=0)
    shared = inside & our_picture & their_picture
    ours, theirs = cv2.blur(first, (3, 3)), cv2.blur(warp_onto_first(second, move, shape), (3, 3))

    # Only the image with more in it can be fitted to the other: grey gives no colour, nor a clipped sky its clouds.
    differing = _differences(ours, theirs, shared)
    if (differing & shared).any():
        differing = _differences(theirs, ours, shared)
    if (differing & shared).any():
        return None

    our_frame = warp_onto_first(
        np.ones_like(shared), inverse(move), second.shape[:2], cv2.BORDER_CONSTANT, cv2.INTER_NEAREST
    )
    painted_over = inside & differing
    they_lack = np.count_nonzero(our_picture & (~their_frame | painted_over))
    we_lack = np.count_nonzero(their_own_picture & ~our_frame)
    we_lack += round(np.count_nonzero(their_picture & painted_over) * area_ratio(move))
    our_area, their_area = (max(cv2.countNonZero(picture), 1) for picture in (our_picture, their_own_picture))
    return float(they_lack / our_area), float(we_lack / their_area)


def painted_share(rgb: Pixels) -> float:
    return 1 - float(_unpainted(rgb, ()).mean())


def _unpainted(rgb: Pixels, boxes: Sequence[Box]) -> Array:
    """All but masks, padding, blank corners and blown highlights, which are flat black, grey or white."""
    red, green, blue = cv2.split(rgb)
    tint = cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green))
    relief = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, _NEAR, iterations=2)
    textured = ((relief > _PAINT_RELIEF) | (tint > _PAINT_TINT)).view(np.uint8)
    picture = cv2.erode(textured, _NEAR, iterations=_PAINT_EDGE_PIXELS)
    for box in boxes:
        x1, y1, x2, y2 = map(round, scaled(box, rgb.shape[1], rgb.shape[0]))
        boxed = picture[y1:y2, x1:x2]
        if np.count_nonzero(boxed) < (1 - _BOXED_PAINT_SHARE) * boxed.size:
            boxed[:] = 1
    return picture


def _differences(source: Array, target: Array, shared: Array) -> Array:
    """Where `target` is not `source` under other lighting."""
    step = max(round(math.sqrt(cv2.countNonZero(shared) / _TONE_SAMPLES)), 1)
    rows, columns = np.nonzero(shared[::step, ::step])
    if not len(rows):
        return np.zeros_like(shared)
    positions = (rows * shared.shape[1] + columns) * step
    expected = _with_tones_of(source, target, positions)
    errors = cv2.absdiff(_sampled(expected, positions), _sampled(target, positions))
    usual = int(np.bincount(errors.ravel()).cumsum().searchsorted(_USUAL_SHARE * errors.size))
    # The gap between the ranges of nearby values, so that blur and a shift of one pixel are no difference.
    lighter = cv2.subtract(cv2.erode(target, _NEAR), cv2.dilate(expected, _NEAR))
    darker = cv2.subtract(cv2.erode(expected, _NEAR), cv2.dilate(target, _NEAR))
    red, green, blue = cv2.split(cv2.max(lighter, darker))
    gap = cv2.max(cv2.max(red, green), blue)
    return (gap > _CHANGE_LEVELS + _CHANGE_TIMES_USUAL * min(usual, _MOST_USUAL)).view(np.uint8)


def _sampled(rgb: Array, positions: Array) -> Array:
    return rgb.reshape(-1, 3).take(positions, axis=0)


def _with_tones_of(source: Array, target: Array, positions: Array) -> Array:
    """A linear mix of the channels undoes hue and saturation. A curve for each then undoes gamma and clipping."""
    wanted = _sampled(target, positions)
    mixed = cv2.transform(source, _channel_mix(_sampled(source, positions), wanted))
    ranks = (_QUANTILES * len(positions)).astype(int)
    starts = np.sort(_sampled(mixed, positions).T, kind="stable")[:, ranks].astype(float)
    ends = np.sort(wanted.T, kind="stable")[:, ranks].astype(float)
    curves = [_LEVELS + np.interp(_LEVELS, start, end - start) for start, end in zip(starts, ends, strict=True)]
    table = np.dstack(curves).round().clip(target.min(), target.max())
    return cv2.LUT(mixed, table.astype(np.uint8))


def _channel_mix(given: Array, wanted: Array) -> Array:
    """The 3×4 matrix that best turns each given colour into the wanted one."""
    brightest = wanted.T.copy().max(axis=0)
    unclipped = brightest < float(brightest.max()) - _CLIPPING_LEVELS
    colours = np.hstack([given, wanted])
    if unclipped.mean() > _LEAST_UNCLIPPED:
        colours = colours.compress(unclipped, axis=0)
    flags = cv2.COVAR_NORMAL | cv2.COVAR_ROWS | cv2.COVAR_SCALE
    covariance, means = cv2.calcCovarMatrix(colours, np.empty(0), flags)
    # A free fit would explain a brown spot away on an all-green leaf, so it is held near a plain change of saturation.
    given_spread, wanted_spread = covariance[:3, :3], covariance[3:, 3:]
    contrast = math.sqrt((_LUMA @ wanted_spread @ _LUMA + 1) / (_LUMA @ given_spread @ _LUMA + 1))
    saturation = _mean_chroma(wanted_spread, means[0, 3:]) / (_mean_chroma(given_spread, means[0, :3]) + 1)
    plain = contrast * _TO_GREY + saturation * _TO_CHROMA
    mix = np.linalg.solve(given_spread + _RIDGE * np.eye(3), covariance[:3, 3:] + _RIDGE * plain.T).T
    return np.column_stack([mix, means[0, 3:] - mix @ means[0, :3]])


def _mean_chroma(covariance: Array, mean: Array) -> float:
    """The root mean square distance of the colours from grey."""
    moments = covariance + np.outer(mean, mean)
    return math.sqrt(max(np.trace(_TO_CHROMA @ moments @ _TO_CHROMA.T), 0))
