"""Measurements that show a photo to be blank, blurred or in negative colours."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from leafcurate.curation.store import Store
from leafcurate.curation.store.array_cache import Batches, Records, cached
from leafcurate.files.images import Pixels, StoredFile, resize, shrunk
from leafcurate.parallel.pool import Workers, stream_shards
from leafcurate.schemas.records import Image

_CACHE = "cache/quality-1"
_RECORD = np.dtype([("id", "S32"), ("quality", float, 4)])
_TINY_SIDE = 64
_WORKING_SIDE = 208
_BLANK_CONTRAST = 8  # grey levels
_BLURRED_BELOW = 0.33
_COLOURED = 14  # Lab chroma
_LIVING_HUES = (20, 160)  # degrees in Lab: from red, through brown and yellow, to green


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
        if self.opposite > max(0.04, 3 * self.living):
            faults["inverted"] = "looks like a colour negative: its foliage is purple and blue"
        return faults


def faults_of(store: Store, images: list[Image], workers: Workers, *, save_cache: bool) -> dict[str, dict[str, str]]:
    """Each poor photo's faults, by kind."""

    def work_out(missing: list[int]) -> Batches:
        rows = list(
            zip([images[row].id for row in missing], store.files_of(images[row] for row in missing), strict=True)
        )
        return stream_shards(measure_files, rows, "Checking photos", workers.sharing(store.root))

    records, found = cached(store.root / _CACHE, _RECORD, [i.id for i in images], work_out, save=save_cache), {}
    for image, measured in zip(images, records["quality"].tolist(), strict=True):
        tiny = {"tiny": f"is only {image.width}×{image.height}"} if min(image.size) < _TINY_SIDE else {}
        if faults := Quality(*measured).faults | tiny:
            found[image.id] = faults
    return found


def measure_files(files: Sequence[tuple[str, StoredFile]]) -> list[Records]:
    small = ((key, resize(file.decode(_WORKING_SIDE), shrunk(file.size, _WORKING_SIDE))) for key, file in files)
    return [np.array([(key, measure(pixels)) for key, pixels in small], _RECORD)]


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
