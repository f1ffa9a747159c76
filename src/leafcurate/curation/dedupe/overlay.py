"""How well two thumbnails agree, patch by patch, once one is laid over the other."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import warp_onto_first
from leafcurate.curation.dedupe.fingerprints import Array
from leafcurate.files.images import Pixels

_PATCH = 12
_LEAST_DETAIL = 0.8  # grey levels, below which a patch says nothing
_LEAST_PATCHES = 10
_FLAT = 1  # grey levels between the lightest and darkest pixel nearby
_PLAIN_DETAIL = 12
_FULLER_BY = 0.005
_SKEW = 0.03  # the sine of a turn that is no mere misalignment
_CENTRE = 0.22  # of the side, either way from the middle


class Overlay(NamedTuple):
    correlations: Array  # of the patches that say something
    weights: Array
    centres: Array
    central: Array  # which patches lie where the subject usually is
    matched_detail: Array  # which have about as much detail in both: a watermark adds its own to one alone
    shown: tuple[float, float]  # the share of each image's content that the other shows too
    warped: Pixels

    @property
    def score(self) -> float:
        return float(self.correlations @ self.weights)


def overlay(first: Pixels, second: Pixels, move: Array) -> Overlay | None:
    """None where they have too little in common to judge."""
    warped = warp_onto_first(second, move, first.shape)
    # Masks and padding are left out. A drawing is flat nearly everywhere, and there all of it counts.
    ours, theirs = _unpainted(first), _unpainted(second)
    photographic = min(ours.mean(), theirs.mean()) * first.size >= 1.5 * _LEAST_PATCHES * _PATCH**2
    if not photographic:
        ours, theirs = np.ones_like(first), np.ones_like(second)
    shared = (ours & warp_onto_first(theirs, move, first.shape, cv2.BORDER_CONSTANT)).astype(np.float32)
    our_detail, their_detail = _detail(first) * shared, _detail(warped) * shared
    energies = np.sqrt([_patch_means(our_detail * our_detail), _patch_means(their_detail * their_detail)])
    telling = (_patch_means(shared) > 0.4) & (energies.max(axis=0) > _LEAST_DETAIL)
    if telling.sum() < _LEAST_PATCHES:
        return None
    correlations = _patch_means(our_detail * their_detail)[telling] / (energies.prod(axis=0)[telling] + 1e-3)
    # In a photo, detail that only one image has is a watermark or blur; in a drawing it is another drawing.
    weights = np.sqrt(energies.min(axis=0) if photographic else energies.max(axis=0))[telling] + 1e-3
    size = np.array(first.shape[::-1])
    centres = (np.argwhere(telling)[:, ::-1] + 0.5) * _PATCH + size % _PATCH // 2
    central = np.abs(centres / size - 0.5).max(axis=1) < _CENTRE
    matched_detail = (energies.max(axis=0) < 2 * energies.min(axis=0))[telling]
    area = float(shared.sum())
    shown = area / cv2.countNonZero(ours), area * abs(np.linalg.det(move)) / cv2.countNonZero(theirs)
    return Overlay(
        correlations, weights / weights.sum(), centres.astype(np.float32), central, matched_detail, shown, warped
    )


def _detail(grey: Array) -> Array:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (3, 3), 0.7) - cv2.blur(values, (5, 5))


def _patch_means(values: Array) -> Array:
    (rows, spare_rows), (columns, spare_columns) = (divmod(side, _PATCH) for side in values.shape)
    whole = values[spare_rows // 2 :, spare_columns // 2 :][: rows * _PATCH, : columns * _PATCH]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _unpainted(grey: Pixels) -> Array:
    """All but the areas of one flat tone and their edges: masks, padding and blown highlights."""
    return cv2.erode((_relief(grey) > _FLAT).astype(np.uint8), np.ones((13, 13), np.uint8))


def _relief(grey: Pixels) -> Array:
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))


def fuller(first: Pixels, second: Pixels, move: Array) -> int:
    """1 if the first shows more of the photo, -1 if the second does, 0 if neither."""
    ours, theirs = _relief(first), _relief(second)
    if min(abs(move[0, 0]), abs(move[0, 1])) > _SKEW * math.hypot(*move[0, :2]):
        surplus = (theirs <= _FLAT).mean() - (ours <= _FLAT).mean()  # a turned copy has blank corners
        return int(np.sign(surplus))
    surplus = _lacking(ours, theirs, move) - _lacking(theirs, ours, np.linalg.inv(move))
    return int(surplus > _FULLER_BY) - int(surplus < -_FULLER_BY)


def _lacking(relief: Array, other: Array, move: Array) -> float:
    """The share of an image's plain detail where the other is cropped off or painted over."""
    there = cv2.dilate(warp_onto_first(other, move, relief.shape, cv2.BORDER_CONSTANT), np.ones((3, 3), np.uint8))
    detailed = relief > _PLAIN_DETAIL
    return float((detailed & (there <= _FLAT)).sum() / max(detailed.sum(), 1))
