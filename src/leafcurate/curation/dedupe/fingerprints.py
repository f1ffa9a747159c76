"""What is kept of each image to look for its copies: one signature of the whole, and keypoints for its parts."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.curation.dedupe.mosaics import MOST_TILES, find_tiles
from leafcurate.files.images import Pixels, StoredFile
from leafcurate.schemas.boxes import scaled
from leafcurate.schemas.records import Box

Array = NDArray[Any]

THUMBNAIL_SIDE = 160  # enough to align two photos, and quick to decode from any JPEG
KEYPOINTS = 128
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
_SIGNATURE_SIDE = 16  # cosines, for 256 bits
_ODD = (-1) ** np.arange(_SIGNATURE_SIDE)  # mirroring changes the sign of every odd cosine
_FLIP_SIGNS = np.array(
    [np.outer(down, across) for down in (abs(_ODD), _ODD) for across in (abs(_ODD), _ODD)], np.float32
)
_EXTREMES = 0.07  # the share of the lightest pixels, and of the darkest, that a watermark may take
FINGERPRINT = np.dtype(
    [
        ("id", "S32"),
        ("region", np.float32, 4),  # the part of the image that this describes: all of it, or one tile
        ("tiles", np.float32, (MOST_TILES, 4)),  # of a mosaic; the unused rows are 0
        ("size", np.int16, 2),  # of the thumbnail
        ("count", np.int16),
        ("signatures", np.uint8, (8, 32)),  # of each flip and quarter turn, numbered as in `orientation`
        ("points", np.float16, (KEYPOINTS, 2)),
        ("angles", np.uint8, KEYPOINTS),  # in 256ths of a turn
        ("descriptors", np.uint8, (2, KEYPOINTS, 32)),  # as they are, and in the mirror image
    ]
)


class View(NamedTuple):
    """An image, or one tile of it."""

    file: StoredFile
    region: Box = WHOLE  # as fractions of the image

    @property
    def size(self) -> tuple[float, float]:
        x1, y1, x2, y2 = self.region
        return self.file.size[0] * (x2 - x1), self.file.size[1] * (y2 - y1)

    def decode(self, least_side: int, *, grey: bool = False) -> Pixels:
        """With a long side of `least_side` or more, if the file has that."""
        if self.region == WHOLE:
            return self.file.decode(least_side, grey=grey)
        pixels = self.file.decode(round(least_side * max(self.file.size) / max(self.size)), grey=grey)
        x1, y1, x2, y2 = map(round, scaled(self.region, pixels.shape[1], pixels.shape[0]))
        return pixels[y1:y2, x1:x2]


def tiles_of(fingerprint: Any) -> list[Box]:
    return [(x1, y1, x2, y2) for x1, y1, x2, y2 in fingerprint["tiles"].tolist() if x2]


def thumbnail_size(view: View) -> list[int]:
    """A thumbnail has the view's own proportions and a fixed area."""
    scale = THUMBNAIL_SIDE / math.sqrt(math.prod(view.size))
    return [min(max(round(side * scale), THUMBNAIL_SIDE // 4), THUMBNAIL_SIDE * 4) for side in view.size]


def to_thumbnail(grey: Array, size: list[int]) -> Pixels:
    if grey.shape[1] > size[0]:
        grey = cv2.GaussianBlur(grey, (0, 0), 0.4 * grey.shape[1] / size[0])
    return np.asarray(cv2.resize(grey, size), np.uint8)


def orientation(number: int) -> Array:
    """The 3×3 move of the unit square: bit 0 mirrors x, bit 1 mirrors y, and bit 2 then swaps them."""
    flip_x, flip_y = number & 1, number >> 1 & 1
    move = np.array([[1 - 2 * flip_x, 0, flip_x], [0, 1 - 2 * flip_y, flip_y], [0, 0, 1]], float)
    return move[[1, 0, 2]] if number & 4 else move


def signature_distances(first: Any, second: Any) -> Array:
    """In how many bits two fingerprints differ, for each orientation of the first."""
    return np.bitwise_count(first["signatures"] ^ second["signatures"][0]).sum(axis=1)


def turns_between(first_angles: Array, second_angles: Array, mirrored: Array | int) -> Array:
    """How far each keypoint is turned against its partner, in 256ths."""
    first, second = first_angles.astype(np.int64), second_angles.astype(np.int64)
    return np.where(mirrored, first + second, first - second) % 256


def turns_agree(first: Array, second: Array, tolerance: int) -> Array:
    """In 256ths, so 255 is next to 0."""
    return (first - second + tolerance) % 256 <= 2 * tolerance


def fingerprint_views(views: Sequence[tuple[str, View]]) -> list[Array]:
    """One array for the whole shard, which crosses between processes faster than its rows would."""
    orb = cv2.ORB.create(KEYPOINTS, scaleFactor=1.35, nlevels=3, edgeThreshold=12, fastThreshold=30)
    prints = np.zeros(len(views), FINGERPRINT)
    for row, (view_id, view) in zip(prints, views, strict=True):
        size = thumbnail_size(view)
        decoded = view.decode(max(size), grey=True)
        grey = to_thumbnail(decoded, size)
        row["id"], row["region"], row["size"] = view_id, view.region, size
        row["signatures"] = _signatures(grey)
        _add_keypoints(row, grey, orb)
        if view.region == WHOLE:
            for number, tile in enumerate(find_tiles(decoded)):
                row["tiles"][number] = tile
    return [prints]


def _signatures(grey: Pixels) -> Array:
    """Signs of the low-frequency cosines, as in pHash. A flip or turn only changes their signs and order."""
    square = cv2.resize(cv2.blur(grey, (3, 3)), (64, 64)).astype(np.float32)
    # Evening out the contrast keeps a mask or a watermark from deciding every sign.
    detail = np.clip(square - cv2.blur(square, (9, 9)), -8, 8)
    cosines = cv2.dct(detail)[:_SIGNATURE_SIDE, :_SIGNATURE_SIDE]
    flips = cosines * _FLIP_SIGNS > 0
    return np.packbits(np.concatenate([flips, flips.swapaxes(1, 2)]).reshape(8, -1), axis=1)


def _add_keypoints(row: Any, grey: Pixels, orb: cv2.ORB) -> None:
    even = _stretched(grey)
    keypoints, descriptors = orb.detectAndCompute(even, None)
    if not keypoints:
        return
    keypoints = keypoints[:KEYPOINTS]
    count = row["count"] = len(keypoints)
    points = np.array(cv2.KeyPoint.convert(keypoints))
    angles = np.array([keypoint.angle for keypoint in keypoints])
    row["points"][:count] = points
    row["angles"][:count] = (angles * 256 / 360).astype(int) % 256
    row["descriptors"][0, :count] = descriptors[:count]
    last_column = grey.shape[1] - 1
    for index, (keypoint, (x, y)) in enumerate(zip(keypoints, points.tolist(), strict=True)):
        keypoint.pt = (last_column - x, y)
        keypoint.angle = (180 - keypoint.angle) % 360
        keypoint.class_id = index
    described, mirrored = orb.compute(cv2.flip(even, 1), keypoints)  # it may drop and reorder them
    if described:
        row["descriptors"][1, [keypoint.class_id for keypoint in described]] = mirrored


def _stretched(grey: Pixels) -> Array:
    """To full contrast, less the extremes: white lettering would otherwise take every keypoint."""
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum()
    low, high = counts.searchsorted((_EXTREMES * grey.size, (1 - _EXTREMES) * grey.size)).tolist()
    gain = 255 / max(high - low, 1)
    return cv2.addWeighted(grey, gain, grey, 0, -gain * low)
