"""Whether a photo was taken in the lab or in the field: by the ground that it shows, and by the photos around it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from leafcurate.files.images import Pixels
from leafcurate.schemas.records import Setting

THUMBNAIL_SIDE = 32  # a JPEG of 256 pixels decodes to this as quickly as it can be checked at all

# Distances are in Lab's a and b, which a shadow barely changes.
_SAME_GROUND = 7  # the vignetting and noise of one backdrop stay within this
_SUBJECT = 9  # and a dull leaf is at least this far from it
_GREENEST_GROUND = -6  # a: anything greener is foliage
_YELLOWEST_GROUND = 14  # b: anything yellower is foliage, soil or straw
_LEAST_SUBJECT_SHARE = 0.015  # under this, the photo shows only ground
_CUT_OUT_WHITE = 247  # L of 255: no photographed backdrop is so bright all round

# Shares of a photo's border. A lab leaf may touch the border, but seldom covers a third of it.
_PLAIN = 0.7
_PLAIN_IN_A_LAB_BATCH = 0.25
# Shares of a batch's photos. Up to a fifth of field photos have a plain border too: mulch, sky, or a dark blur.
_LAB_BATCH = 0.8
_MIXED_BATCH = 0.4
_SMALLEST_BATCH = 10  # fewer plain photos than this turn up by chance in a folder of field photos

_border = np.ones((THUMBNAIL_SIDE, THUMBNAIL_SIDE), bool)
_border[1:-1, 1:-1] = False
_BORDER = np.flatnonzero(_border)


class Ground(Struct, gc=False):
    """What a thumbnail shows behind the subject. It is cheap enough to measure on every photo."""

    plain_share: float = 0.0  # of the photo's border; 0 if the border is foliage or nothing lies inside it
    cut_out: bool = False  # painted white, as in stock photos
    subject: bytes = b""  # a bit for each pixel of the thumbnail

    def subject_mask(self) -> NDArray[Any]:
        return np.unpackbits(np.frombuffer(self.subject, np.uint8)).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE)


def measure_ground(rgb: Pixels) -> Ground:
    thumbnail = cv2.resize(rgb, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2Lab).reshape(-1, 3)
    lightness, a, b = np.sort(lab[_BORDER], axis=0)[len(_BORDER) // 2].tolist()
    if a - 128 < _GREENEST_GROUND or b - 128 > _YELLOWEST_GROUND:
        return Ground()
    distance = np.hypot(lab[:, 1] - np.float32(a), lab[:, 2] - np.float32(b))
    subject = distance > _SUBJECT
    if np.count_nonzero(subject) < _LEAST_SUBJECT_SHARE * subject.size:
        return Ground()
    plain_share = int(np.count_nonzero(distance[_BORDER] <= _SAME_GROUND)) / len(_BORDER)
    return Ground(round(plain_share, 3), lightness >= _CUT_OUT_WHITE, np.packbits(subject).tobytes())


class Measured(NamedTuple):
    path: str
    size: tuple[int, int]
    ground: Ground


def settings_of(photos: Sequence[Measured]) -> list[Setting]:
    """The setting of each photo of one source.

    A plain ground alone does not make a lab photo: collections from the web are full of sprigs and fruit on white.
    Lab photos are taken in batches, so a photo is one only if its source, its folder, or the photos of its size are.
    """
    if not photos:
        return []
    in_source = sum(photo.ground.plain_share >= _PLAIN for photo in photos) / len(photos)
    on_backdrop = [photo for photo in photos if _is_on_backdrop(photo.ground)]
    sizes = Counter(batch for photo in photos for batch in _batches(photo))
    counts = Counter(batch for photo in on_backdrop for batch in _batches(photo))
    shares = {batch: count / sizes[batch] for batch, count in counts.items() if count >= _SMALLEST_BATCH}

    def is_lab(photo: Measured) -> bool:
        in_batch = max(len(on_backdrop) / len(photos), *(shares.get(batch, 0.0) for batch in _batches(photo)))
        if max(in_source, in_batch) >= _LAB_BATCH:
            return photo.ground.plain_share >= _PLAIN_IN_A_LAB_BATCH
        return in_batch >= _MIXED_BATCH and _is_on_backdrop(photo.ground)

    return ["lab" if is_lab(photo) else "field" for photo in photos]


def _is_on_backdrop(ground: Ground) -> bool:
    return ground.plain_share >= _PLAIN and not ground.cut_out


def _batches(photo: Measured) -> tuple[Hashable, Hashable]:
    return photo.path.rpartition("/")[0], photo.size
