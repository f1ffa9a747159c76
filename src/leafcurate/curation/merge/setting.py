"""Whether a photo was taken in the lab or in the field: by the ground that it shows, and by the photos around it."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import cv2
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from leafcurate.files.images import Pixels, resize
from leafcurate.schemas.records import Setting

THUMBNAIL_SIDE = 32  # a JPEG of 256 pixels decodes to this as quickly as it can be checked at all

# Distances are in Lab's a and b, which a shadow barely changes.
_SAME_GROUND = 7  # the vignetting and noise of one backdrop stay within this
_SUBJECT = 9  # and a dull leaf is at least this far from it
_GREENEST_GROUND = -6  # a: anything greener is foliage,
_BLUEST_FOLIAGE = -2  # b: unless it is bluer than this, as only paint and paper are
_YELLOWEST_GROUND = 14  # b: anything yellower is foliage, soil or straw,
_CREAM_LIGHTNESS, _YELLOWEST_CREAM = 200, 25  # unless it is as pale as paper
_VIVID = 20  # a ground with more colour than this varies in proportion to it
_LEAST_SUBJECT_SHARE = 0.015  # under this, the photo shows only ground
_CUT_OUT_WHITE = 247  # L of 255: no photographed backdrop is so bright all round

# Shares of a photo's border. A lab leaf may touch the border, but seldom covers a third of it.
_PLAIN = 0.7
_PLAIN_IN_A_LAB_BATCH = 0.5
# Shares of a batch's photos. Up to a fifth of field photos have a plain border too: mulch, sky, or a dark blur.
_LAB_BATCH = 0.8
_MIXED_BATCH = 0.4
_SMALLEST_BATCH = 10  # fewer plain photos than this turn up together by chance
_WHOLE_SOURCE = None

_border = np.ones((THUMBNAIL_SIDE, THUMBNAIL_SIDE), bool)
_border[1:-1, 1:-1] = False
_BORDER = np.flatnonzero(_border)


class Ground(Struct, gc=False):
    """What a thumbnail shows behind the subject. It is cheap enough to measure on every photo."""

    plain_share: float = 0.0  # of the photo's border; 0 if the border is foliage or nothing lies inside it
    cut_out: bool = False  # painted white, as in stock photos
    subject: bytes = b""  # a bit for each pixel of the thumbnail

    @property
    def may_be_lab(self) -> bool:
        return self.plain_share >= _PLAIN_IN_A_LAB_BATCH

    def subject_mask(self) -> NDArray[Any]:
        return np.unpackbits(np.frombuffer(self.subject, np.uint8)).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE)


def measure_ground(rgb: Pixels) -> Ground:
    thumbnail = resize(rgb, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    lab = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2Lab).reshape(-1, 3)
    lightness, a, b = np.sort(lab.take(_BORDER, axis=0), axis=0, kind="stable")[len(_BORDER) // 2].tolist()
    is_foliage = a - 128 < _GREENEST_GROUND and b - 128 > _BLUEST_FOLIAGE
    yellowest = _YELLOWEST_CREAM if lightness >= _CREAM_LIGHTNESS else _YELLOWEST_GROUND
    if is_foliage or b - 128 > yellowest:
        return Ground()
    distance = np.hypot(lab[:, 1] - np.float32(a), lab[:, 2] - np.float32(b))
    distance /= max(math.hypot(a - 128, b - 128) / _VIVID, 1)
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
    Lab photos are taken in batches, so a photo is one only if many in its batch have a plain ground too.
    """
    plain = [photo.ground.plain_share >= _PLAIN for photo in photos]
    if sum(plain) < _LAB_BATCH * len(photos):  # in a source of nothing else, white is a scanner's lid
        plain = [is_plain and not photo.ground.cut_out for photo, is_plain in zip(photos, plain, strict=True)]
    batches = list(map(_batches, photos))
    sizes = Counter(chain.from_iterable(batches))
    plain_counts = Counter(chain.from_iterable(compress(batches, plain)))

    settings: list[Setting] = []
    for photo, is_plain, own in zip(photos, plain, batches, strict=True):
        batch = next((batch for batch in own if sizes[batch] >= _SMALLEST_BATCH), _WHOLE_SOURCE)
        share = plain_counts[batch] / sizes[batch]
        if share >= _LAB_BATCH:
            is_lab = photo.ground.may_be_lab
        else:
            by_chance = plain_counts[batch] < _SMALLEST_BATCH and sizes[batch] < len(photos)
            is_lab = is_plain and share >= _MIXED_BATCH and not by_chance
        settings.append("lab" if is_lab else "field")
    return settings


def _batches(photo: Measured) -> tuple[Hashable, ...]:
    """From the narrowest to the widest. Photos of one size are mostly from one camera."""
    folder = photo.path.rpartition("/")[0]
    return (folder, photo.size), photo.size, folder, _WHOLE_SOURCE
