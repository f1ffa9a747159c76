"""Synthetic videos of a row of plants, which is made of the corpus's photos."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

SIDE = 416  # as PlantDoc's photos, with which the frames are compared
_ROW_HEIGHT = 560
_BLEND = 140  # pixels over which one photo fades into the next, so that no seam shows
_NOISE = 3  # levels


class Camera(NamedTuple):
    speed: float = 0  # pixels a frame
    shake: float = 0  # pixels
    wind: float = 0  # how many pixels the leaves sway


CAMERAS = {"still": Camera(), "windy": Camera(wind=3), "pan": Camera(speed=1), "walk": Camera(8, shake=12, wind=2)}


def film(folder: Path, photos: Sequence[Path], camera: Camera, count: int) -> Path:
    folder.mkdir(parents=True)
    row = _row(photos, round(camera.speed * count) + _ROW_HEIGHT)
    rng = np.random.default_rng(0)
    noise = rng.normal(0, _NOISE, (2 * SIDE, 2 * SIDE, 3)).astype(np.int8)
    gusts = [cv2.resize(rng.normal(0, camera.wind, (5, 5, 2)).astype(np.float32), (SIDE, SIDE)) for _ in range(2)]
    grid = np.dstack(np.meshgrid(*[np.arange(SIDE, dtype=np.float32) - SIDE / 2] * 2))
    for frame in range(count):
        up, turn, zoom = (camera.shake * math.sin(frame / period) for period in (2.5, 7.1, 17.3))
        move = cv2.getRotationMatrix2D((0, 0), turn / 4, 1 + zoom / 150)
        move[:, 2] = _ROW_HEIGHT / 2 + camera.speed * frame, _ROW_HEIGHT / 2 + up
        sway = cv2.addWeighted(gusts[0], math.sin(frame / 5.3), gusts[1], math.sin(frame / 13.1), 0)
        pixels = cv2.remap(row, cv2.transform(grid + sway, move), None, cv2.INTER_LINEAR)
        top, left = rng.integers(SIDE, size=2)
        pixels = cv2.add(pixels, noise[top : top + SIDE, left : left + SIDE], dtype=cv2.CV_8U)
        cv2.imwrite(str(folder / f"frame-{frame:05}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])
    return folder


def _row(photos: Sequence[Path], width: int) -> np.ndarray:
    row = np.zeros((_ROW_HEIGHT, width + _ROW_HEIGHT, 3), np.uint8)
    weight = np.minimum(np.arange(_ROW_HEIGHT) / _BLEND, 1)[:, None]
    for photo, left in zip(photos, range(0, width, _ROW_HEIGHT - _BLEND), strict=False):
        place = row[:, left : left + _ROW_HEIGHT]
        place[:] = weight * cv2.resize(cv2.imread(str(photo)), place.shape[:2]) + (1 - weight) * place
    return row
