"""Telling a shared backdrop from a shared subject: different leaves on one sheet of graph paper align perfectly."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import warp_onto_first
from leafcurate.curation.dedupe.fingerprints import Array
from leafcurate.files.images import Pixels
from leafcurate.schemas.boxes import scaled
from leafcurate.schemas.records import Box

BACKDROP_SIDE = 280  # a leaf a tenth of the frame wide still shows its veins
_LEAST_COLOURED_SHARE = 0.002  # of the frame; a smaller patch of colour is a speck on the backdrop
_LEAST_BOXED_SHARE = 0.01  # a smaller box holds a lesion, which may change beyond recognition
_GREEN_LEVELS = 6  # of 255, by which green exceeds the mean of red and blue
_WARM_LEVELS = 25  # by which red exceeds blue in fruit and dry leaves
_MOST_DETAIL = 4  # levels; with no limit, one new edge would outweigh all the texture that agrees
# Correlations of fine detail. One subject shot twice agrees about as well as the ground around it.
_SUBJECT_DIFFERS = 0.5  # of the ground's
_GROUND_AGREES_MORE_BY = 0.25


def only_backdrop_is_shared(
    first: Pixels, second: Pixels, move: Array, boxes: tuple[Sequence[Box], Sequence[Box]]
) -> bool:
    """Whether the ground agrees and the subjects do not. Each image's `boxes` are fractions of itself."""
    shape = first.shape[:2]

    def from_second(mask: Array) -> Array:
        return warp_onto_first(mask, move, shape, cv2.BORDER_CONSTANT)

    frame = from_second(np.ones(second.shape[:2], np.uint8))
    ours, theirs = _detail(first), warp_onto_first(_detail(second), move, shape)
    products = [ours * theirs, ours * ours, theirs * theirs]

    def agreement(mask: Array) -> float:
        both, our_energy, their_energy = (cv2.mean(product, mask)[0] for product in products)
        return both / (math.sqrt(our_energy * their_energy) + 1e-3)

    def differ(our_subject: Array, their_subject: Array) -> bool:
        their_subject = from_second(their_subject)
        subjects = max(agreement(our_subject & frame), agreement(their_subject))
        ground = agreement(frame & ~(our_subject | their_subject))
        return subjects < min(_SUBJECT_DIFFERS * ground, ground - _GROUND_AGREES_MORE_BY)

    our_foliage, their_foliage = foliage(first), foliage(second)
    if our_foliage.any() or their_foliage.any():
        return differ(our_foliage, their_foliage)
    # A lesion that appears in just one of them is warm and boxed too, so here both need a subject.
    others = (_warm(first), _warm(second)), (_boxed(first, boxes[0]), _boxed(second, boxes[1]))
    return any(one.any() and other.any() and differ(one, other) for one, other in others)


def foliage(rgb: Pixels) -> Array:
    red, green, blue = cv2.split(cv2.blur(rgb, (3, 3)))
    excess = cv2.subtract(green, cv2.addWeighted(red, 0.5, blue, 0.5, 0))
    return _inner((excess > _GREEN_LEVELS) & (green > red), _LEAST_COLOURED_SHARE)


def _warm(rgb: Pixels) -> Array:
    red, _, blue = cv2.split(cv2.blur(rgb, (3, 3)))
    return _inner(cv2.subtract(red, blue) > _WARM_LEVELS, _LEAST_COLOURED_SHARE)


def _boxed(rgb: Pixels, boxes: Sequence[Box]) -> Array:
    inside = np.zeros(rgb.shape[:2], bool)
    for box in boxes:
        x1, y1, x2, y2 = map(round, scaled(box, rgb.shape[1], rgb.shape[0]))
        inside[y1:y2, x1:x2] = True
    return _inner(inside, _LEAST_BOXED_SHARE)


def _inner(mask: Array, least_share: float) -> Array:
    """Without its outline, where any two leaves are alike; empty if little is left."""
    inner = cv2.erode(mask.view(np.uint8), np.ones((7, 7), np.uint8))
    return inner if cv2.countNonZero(inner) >= least_share * inner.size else np.zeros_like(inner)


def _detail(rgb: Array) -> Array:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    detail = cv2.subtract(cv2.GaussianBlur(grey, (3, 3), 0.8), cv2.blur(grey, (7, 7)), dtype=cv2.CV_32F)
    return np.clip(detail, -_MOST_DETAIL, _MOST_DETAIL)
