"""Telling a shared backdrop from a shared subject: different leaves on one sheet of graph paper align perfectly."""

from collections.abc import Sequence

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import warp_onto_first
from leafcurate.curation.dedupe.fingerprints import Array
from leafcurate.files.images import Pixels
from leafcurate.schemas.boxes import scaled
from leafcurate.schemas.records import Box

BACKDROP_SIDE = 320  # a leaf a tenth of the frame wide still shows its veins
_LEAST_SUBJECT_SHARE = 0.002  # of the frame; a smaller patch of colour is a speck on the backdrop
_GREEN_LEVELS = 6  # of 255, by which green exceeds the mean of red and blue
_WARM_LEVELS = 25  # by which red exceeds blue in fruit and dry leaves
# Correlations of fine detail. One subject shot twice agrees about as well as the ground around it.
_SUBJECT_DIFFERS = 0.35
_GROUND_AGREES_MORE_BY = 0.25


def only_backdrop_is_shared(
    first: Pixels, second: Pixels, move: Array, boxes: tuple[Sequence[Box], Sequence[Box]]
) -> bool:
    """Whether each image shows a subject, and the other has a different picture there though the rest agrees."""
    shape = first.shape[:2]
    frame = warp_onto_first(np.ones(second.shape[:2], np.uint8), move, shape, cv2.BORDER_CONSTANT)
    ours = _detail(first)
    theirs = _detail(warp_onto_first(second, move, shape))
    products = [ours * theirs, ours * ours, theirs * theirs]

    def agreement(mask: Array) -> float:
        both, our_energy, their_energy = (cv2.mean(product, mask)[0] for product in products)
        return both / (np.sqrt(our_energy * their_energy) + 1e-3)

    our_subject, their_subject = _subject(first, boxes[0]), _subject(second, boxes[1])
    if not (our_subject.any() and their_subject.any()):
        return False
    their_subject = warp_onto_first(their_subject, move, shape, cv2.BORDER_CONSTANT)
    subject_agreement = max(agreement(our_subject & frame), agreement(their_subject))
    ground_agreement = agreement(frame & ~(our_subject | their_subject))
    DEBUG.append((round(subject_agreement, 2), round(ground_agreement, 2)))
    return subject_agreement < min(_SUBJECT_DIFFERS, ground_agreement - _GROUND_AGREES_MORE_BY)


DEBUG = []


def shows_a_subject(rgb: Pixels) -> bool:
    return bool(_subject(rgb, ()).any())


def _detail(rgb: Array) -> Array:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.subtract(cv2.GaussianBlur(grey, (3, 3), 0.8), cv2.blur(grey, (7, 7)), dtype=cv2.CV_32F)


def _subject(rgb: Pixels, boxes: Sequence[Box]) -> Array:
    """What is green, or else what has the colours of fruit, or else what is boxed. Outlines are left out."""
    red, green, blue = cv2.split(cv2.blur(rgb, (3, 3)))
    is_green = (cv2.subtract(green, cv2.addWeighted(red, 0.5, blue, 0.5, 0)) > _GREEN_LEVELS) & (green > red)
    is_warm = cv2.subtract(red, blue) > _WARM_LEVELS
    is_boxed = np.zeros_like(is_green)
    for box in boxes:
        x1, y1, x2, y2 = map(round, scaled(box, rgb.shape[1], rgb.shape[0]))
        is_boxed[y1:y2, x1:x2] = True
    for mask in (is_green, is_warm, is_boxed):
        inner = cv2.erode(mask.view(np.uint8), np.ones((7, 7), np.uint8))
        if cv2.countNonZero(inner) >= _LEAST_SUBJECT_SHARE * inner.size:
            return inner
    return np.zeros(is_green.shape, np.uint8)
