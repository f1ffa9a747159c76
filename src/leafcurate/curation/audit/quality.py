"""Measurements that show a photo to be blank, blurred or in negative colours."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from leafcurate.curation.store import Store
from leafcurate.curation.store.array_cache import Batches, Records, cached
from leafcurate.files.images import Pixels, StoredFile
from leafcurate.parallel.pool import Workers, stream_shards
from leafcurate.schemas.records import Image

_CACHE = "cache/quality-1"
_RECORD = np.dtype([("id", "S32"), ("quality", float, 4)])
_TINY_SIDE = 64  # two cells of a detector's coarsest grid
_WORKING_SIDE = 208  # blur that does not show at this size hardly hinders a detector
_BLANK_CONTRAST = 8  # grey levels; compression noise alone gives a few
_BLURRED_BELOW = 0.33  # fine detail over coarse; a sharp edge anywhere lifts a photo above it
_COLOURED = 14  # Lab chroma; below it, a hue is mostly noise
_LIVING_HUES = (20, 160)  # degrees in Lab: from red, through brown and yellow, to green
# A negative has hardly any plant colours until it is inverted. A blue flower or card leaves some either way.
_LEAST_OPPOSITE_SHARE = 0.04
_OPPOSITE_OVER_LIVING = 3


class Quality(NamedTuple):
    contrast: float
    sharpness: float
    living: float  # the share of pixels with the colours of plants, fruit and soil
    opposite: float  # the same share in the photo's negative

    @property
    def faults(self) -> dict[str, str]:
        if self.contrast < _BLANK_CONTRAST:
            return {"blank": "is all one tone"}
        faults = {"blurred": "has no sharp edge anywhere"} if self.sharpness < _BLURRED_BELOW else {}
        if self.opposite > max(_LEAST_OPPOSITE_SHARE, _OPPOSITE_OVER_LIVING * self.living):
            faults["inverted"] = "looks like a colour negative: its foliage is purple and blue"
        return faults


def faults_of(store: Store, images: list[Image], workers: Workers, *, save_cache: bool) -> dict[str, dict[str, str]]:
    """Each poor photo's faults, by kind."""

    def work_out(missing: list[int]) -> Batches:
        chosen = [images[row] for row in missing]
        rows = list(zip([image.id for image in chosen], store.files_of(chosen), strict=True))
        return stream_shards(measure_files, rows, "Checking photos", workers.sharing(store.root))

    records = cached(store.root / _CACHE, _RECORD, [image.id for image in images], work_out, save=save_cache)
    found = {}
    for image, measured in zip(images, records["quality"].tolist(), strict=True):
        faults = Quality(*measured).faults
        if min(image.size) < _TINY_SIDE:
            faults["tiny"] = f"is only {image.width}×{image.height}"
        if faults:
            found[image.id] = faults
    return found


def measure_files(files: Sequence[tuple[str, StoredFile]]) -> list[Records]:
    return [np.array([(key, measure(file.decode(_WORKING_SIDE, fit=True))) for key, file in files], _RECORD)]


def measure(rgb: Pixels) -> Quality:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    soft = cv2.GaussianBlur(grey, (0, 0), 1)
    # Fine detail against coarse, where each is strongest: a sharp leaf on a soft background is a good photo.
    fine, coarse = (np.percentile(np.abs(band[::2, ::2]), 99) for band in (grey - soft, soft - cv2.blur(soft, (9, 9))))
    top, left = (side // 5 for side in grey.shape)  # the middle alone: a blue card behind a leaf is no negative
    small = np.ascontiguousarray(rgb[top : len(grey) - top : 2, left : grey.shape[1] - left : 2])
    return Quality(float(np.ptp(soft)), float(fine / (coarse + 1e-3)), _living_share(small), _living_share(255 - small))


def _living_share(rgb: Pixels) -> float:
    a, b = np.moveaxis(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)[..., 1:].astype(np.float32) - 128, -1, 0)
    hue = np.degrees(np.arctan2(b, a))
    return float(((np.hypot(a, b) > _COLOURED) & (hue > _LIVING_HUES[0]) & (hue < _LIVING_HUES[1])).mean())
