"""Laying one image over another. A move is a 3×3 matrix from the first's pixels, or unit square, to the second's."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from leafcurate.curation.dedupe.fingerprints import Array, orientation, signature_distances, turns_agree, turns_between
from leafcurate.files.images import Pixels

_SIGNATURE_BITS_OFF = 80  # of 256; unrelated images differ in about 128
_DESCRIPTOR_BITS_OFF = 64
_LEAST_INLIERS = 7  # fewer keypoints agree by chance
_SAME_TURN = 20  # in 256ths, either way: a stretch turns each keypoint a little differently
_MOST_SCALE = 2.6  # beyond what the keypoints' pyramid spans, so such a fit is chance too
_MOST_CORRECTION = 0.25  # of the scale; a larger one means that the tracker lost its way
_SIGNS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) * 2 - 1


def in_pixels(move: Array, first: Pixels, second: Pixels) -> Array:
    return _unit_to_pixels(second.shape[1::-1]) @ move @ _pixels_to_unit(first.shape[1::-1])


def in_units(move: Array, first: Pixels, second: Pixels) -> Array:
    return _pixels_to_unit(second.shape[1::-1]) @ move @ _unit_to_pixels(first.shape[1::-1])


def inverse(move: Array) -> Array:
    return np.vstack([cv2.invertAffineTransform(move[:2]), (0, 0, 1)])


def area_ratio(move: Array) -> float:
    return float(abs(move[0, 0] * move[1, 1] - move[0, 1] * move[1, 0]))


def _unit_to_pixels(size: Any) -> Array:
    """OpenCV puts whole numbers at pixel centres."""
    return np.array([[size[0], 0, -0.5], [0, size[1], -0.5], [0, 0, 1]], float)


def _pixels_to_unit(size: Any) -> Array:
    return np.array([[1 / size[0], 0, 0.5 / size[0]], [0, 1 / size[1], 0.5 / size[1]], [0, 0, 1]])


def proposed_moves(first: Any, second: Any, known: Array | None) -> Iterator[Array]:
    """Between the unit squares: a move known already, a flip or quarter turn, and then fits of the keypoints."""
    if known is not None:
        yield known
    distances = signature_distances(first, second)
    if distances.min() <= _SIGNATURE_BITS_OFF:
        yield orientation(int(distances.argmin()))
    if min(first["count"], second["count"]) < _LEAST_INLIERS:
        return
    # As vectors of ±1, one matrix product gives every Hamming distance, several times faster than OpenCV's matcher.
    ours, theirs = first["descriptors"][:, : first["count"]], second["descriptors"][0, : second["count"]]
    agreements = (_signs(ours).reshape(-1, 256) @ _signs(theirs).T).reshape(2, first["count"], -1)
    fits = [_fit_keypoints(first, second, mirrored, agreements[mirrored]) for mirrored in (0, 1)]
    for _, move in sorted(filter(None, fits), key=lambda fit: -fit[0]):
        yield _pixels_to_unit(second["size"]) @ move @ _unit_to_pixels(first["size"])


def _fit_keypoints(first: Any, second: Any, mirrored: int, agreement: Array) -> tuple[int, Array] | None:
    """How many keypoints agree on a move between the thumbnails, and that move."""
    nearest, rows = agreement.argmax(axis=1), np.arange(len(agreement))
    mutual = agreement.argmax(axis=0)[nearest] == rows
    good = np.flatnonzero(mutual & (agreement[rows, nearest] >= 256 - 2 * _DESCRIPTOR_BITS_OFF))
    if len(good) < _LEAST_INLIERS:
        return None
    # True pairs agree on the turn. Leaving out the others lets RANSAC find a fit in its few tries.
    turns = turns_between(first["angles"][good], second["angles"][nearest[good]], mirrored)
    alike = turns_agree(turns[:, None], turns, _SAME_TURN)
    good = good[alike[alike.sum(axis=1).argmax()]]
    if len(good) < _LEAST_INLIERS:
        return None
    mirror = np.diag([1 - 2 * mirrored, 1, 1]).astype(np.float32)
    starts = first["points"][good].astype(np.float32) * mirror.diagonal()[:2]
    ends = second["points"][nearest[good]].astype(np.float32)
    # A loose similarity is found in few tries; it admits a stretch, which the affine fit then measures.
    similarity, agreeing = cv2.estimateAffinePartial2D(
        starts, ends, ransacReprojThreshold=8, maxIters=60, refineIters=0
    )
    if similarity is None or agreeing.sum() < _LEAST_INLIERS:
        return None
    affine, inliers = cv2.estimateAffine2D(starts, ends, ransacReprojThreshold=2.5, maxIters=300, refineIters=3)
    if affine is None or inliers.sum() < _LEAST_INLIERS or not _plausible(affine):
        return None
    return int(inliers.sum()), np.vstack([affine, (0, 0, 1)]) @ mirror


def _signs(descriptors: Array) -> Array:
    return _SIGNS_OF_BYTE.take(descriptors, axis=0).reshape(*descriptors.shape[:-1], 256)


def _plausible(move: Array) -> bool:
    most, least = np.linalg.svd(move[:2, :2], compute_uv=False)
    return bool(least > 1 / _MOST_SCALE and most < _MOST_SCALE)


def warp_onto_first(
    second: Array,
    move: Array,
    shape: tuple[int, ...],
    border: int = cv2.BORDER_REPLICATE,
    method: int = cv2.INTER_LINEAR,
) -> Array:
    return cv2.warpAffine(second, move[:2], shape[::-1], flags=method | cv2.WARP_INVERSE_MAP, borderMode=border)


def refined(first: Pixels, warped: Pixels, move: Array, centres: Array) -> Array:
    """Correct a move by tracking patches of the first image into the warped second."""
    if len(centres) < _LEAST_INLIERS:
        return move
    ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
        _evened(first), _evened(warped), centres, centres.copy(), winSize=(15, 15), maxLevel=1, criteria=(3, 6, 0.03)
    )
    good = tracked.ravel() > 0
    if good.sum() < _LEAST_INLIERS:
        return move
    correction, _ = cv2.estimateAffine2D(
        centres[good], ends[good], ransacReprojThreshold=0.6, maxIters=100, refineIters=3
    )
    if correction is None or np.abs(correction[:, :2] - np.eye(2)).max() > _MOST_CORRECTION:
        return move
    return move @ np.vstack([correction, (0, 0, 1)])


def _evened(grey: Pixels) -> Array:
    """Local contrast alone: the tracker assumes that a patch keeps its brightness."""
    detail = cv2.subtract(grey, cv2.blur(grey, (15, 15)), dtype=cv2.CV_32F)
    relative = cv2.divide(detail, cv2.blur(np.abs(detail), (15, 15)) + 2)
    return cv2.addWeighted(relative, 40, relative, 0, 128, dtype=cv2.CV_8U)
