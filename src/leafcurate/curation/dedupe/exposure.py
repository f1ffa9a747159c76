"""Whether two aligned images are one exposure: in colour, and large enough to show a new lesion.

A thumbnail cannot tell a copy from next week's photo by a fixed camera. Here the tones of one image are fitted to the
other's, which undoes relighting and greying. Any spot that still differs makes them two exposures.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import warp_onto_first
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
_CHANGE_TIMES_USUAL = 2.0
_PAINT_RELIEF = 2  # levels between the lightest and darkest pixel nearby
_PAINT_TINT = 6  # levels between its colour channels
_BOXED_PAINT_SHARE = 0.5  # of a box; more, and the flat patch is what was boxed
_TONE_SAMPLES = 3000
_CLIPPING_LEVELS = 4  # a value this near an image's extremes may have been clipped
_RIDGE = 2.0  # squared levels; holds the colour fit still in directions where the photo has no colours
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98])  # a lesion is too small to move these
_NEAR = np.ones((3, 3), np.uint8)


class Exposures(NamedTuple):
    changed: bool
    # The share of the first's picture that the second lacks, being cropped or painted over, and the reverse.
    lacking: tuple[float, float]


def working_side(available: float, size: tuple[float, float], boxes: Sequence[Box]) -> int:
    """The long side at which to compare. `boxes` are in the pixels of an image of that size."""
    side = min(max(available / 2, _LEAST_SIDE), _MOST_USUAL_SIDE)
    for x1, y1, x2, y2 in boxes:
        narrowest = max(min(x2 - x1, y2 - y1), 1)
        side = max(side, _BOX_PIXELS * max(size) / narrowest)
    return int(min(side, available))


def compare_exposures(
    first: Pixels, second: Pixels, move: Array, boxes: tuple[Sequence[Box], Sequence[Box]]
) -> Exposures:
    """Each image's `boxes` are fractions of itself."""
    shape = first.shape[:2]
    our_paint, their_paint = _paint(first, boxes[0]), _paint(second, boxes[1])
    their_frame = warp_onto_first(np.full_like(their_paint, 255), move, shape, cv2.BORDER_CONSTANT) > 0
    our_frame = warp_onto_first(
        np.full_like(our_paint, 255), np.linalg.inv(move), second.shape[:2], cv2.BORDER_CONSTANT
    )
    ours = cv2.blur(first, (3, 3))
    theirs = cv2.blur(warp_onto_first(second, move, shape), (3, 3))
    we_painted, they_painted = our_paint > 0, warp_onto_first(their_paint, move, shape) > 0
    inside = cv2.erode(their_frame.view(np.uint8), _NEAR, iterations=3, borderValue=0) > 0
    shared = inside & ~we_painted & ~they_painted
    # Only the image with more in it can be fitted to the other: grey gives no colour, nor a clipped sky its clouds.
    differing = _differences(ours, theirs, shared)
    if (differing & shared).any():
        differing = _differences(theirs, ours, shared)
    our_picture, their_picture = max((~we_painted).sum(), 1), max((their_paint == 0).sum(), 1)
    they_lack = (~we_painted & (~their_frame | (they_painted & differing))).sum()
    we_lack = ((their_paint == 0) & (our_frame == 0)).sum()
    we_lack += (inside & we_painted & ~they_painted & differing).sum() * abs(np.linalg.det(move))
    return Exposures(bool((differing & shared).any()), (they_lack / our_picture, we_lack / their_picture))


def _paint(rgb: Pixels, boxes: Sequence[Box]) -> Array:
    """Masks, padding, blank corners and blown highlights, with their edges: flat black, grey or white."""
    red, green, blue = cv2.split(rgb)
    tint = cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green))
    relief = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, _NEAR, iterations=2)
    flat = ((relief <= _PAINT_RELIEF) & (tint <= _PAINT_TINT)).view(np.uint8)
    if not flat.any():
        return flat
    paint = cv2.dilate(flat, _NEAR, iterations=8)
    for box in boxes:
        x1, y1, x2, y2 = map(round, scaled(box, rgb.shape[1], rgb.shape[0]))
        boxed = paint[y1:y2, x1:x2]
        if boxed.sum() > _BOXED_PAINT_SHARE * boxed.size:
            boxed[:] = 0
    return paint


def _differences(source: Array, target: Array, shared: Array) -> Array:
    """Where `target` is not `source` under other lighting."""
    positions = np.flatnonzero(shared)
    if not len(positions):
        return np.zeros_like(shared)
    positions = positions[:: len(positions) // _TONE_SAMPLES + 1]
    expected = _with_tones_of(source, target, positions)
    errors = cv2.absdiff(_sampled(expected, positions), _sampled(target, positions)).ravel()
    usual = np.partition(errors, int(0.9 * len(errors)))[int(0.9 * len(errors))]
    # The gap between the ranges of nearby values, so that blur and a shift of one pixel are no difference.
    lighter = cv2.subtract(cv2.erode(target, _NEAR), cv2.dilate(expected, _NEAR))
    darker = cv2.subtract(cv2.erode(expected, _NEAR), cv2.dilate(target, _NEAR))
    red, green, blue = cv2.split(cv2.max(lighter, darker))
    gap = cv2.max(cv2.max(red, green), blue)
    DEBUG.append((int(gap[shared].max()), int(usual)))
    return gap > _CHANGE_LEVELS + _CHANGE_TIMES_USUAL * usual


DEBUG = []


def _sampled(rgb: Array, positions: Array) -> Array:
    return rgb.reshape(-1, 3).take(positions, axis=0)


def _with_tones_of(source: Array, target: Array, positions: Array) -> Array:
    """A linear mix of the channels undoes hue and saturation. A curve for each then undoes gamma and clipping."""
    ours, theirs = _sampled(source, positions).astype(float), _sampled(target, positions)
    brightest = theirs.max()
    unclipped = np.maximum(np.maximum(theirs[:, 0], theirs[:, 1]), theirs[:, 2]) < brightest - float(_CLIPPING_LEVELS)
    if unclipped.mean() < 0.1:
        unclipped[:] = True
    inputs, outputs = ours[unclipped], theirs[unclipped].astype(float)
    input_mean, output_mean = inputs.mean(axis=0), outputs.mean(axis=0)
    inputs -= input_mean
    ridge = _RIDGE * len(inputs) * np.eye(3)
    mix = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ outputs + ridge).T
    mixed = cv2.transform(source, np.column_stack([mix, output_mean - mix @ input_mean]))
    ranks = (_QUANTILES * len(positions)).astype(int)
    starts = np.sort(_sampled(mixed, positions).T, kind="stable")[:, ranks].astype(float)
    ends = np.sort(theirs.T, kind="stable")[:, ranks].astype(float)
    levels = np.arange(256)
    curves = [levels + np.interp(levels, start, end - start) for start, end in zip(starts, ends, strict=True)]
    table = np.clip(np.dstack(curves).round(), target.min(), target.max()).astype(np.uint8)
    return cv2.LUT(mixed, table)
