"""Synthetic pictures of diseased leaves, for the demonstration and the tests."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image

from leafcurate.augment.layout import Array
from leafcurate.augment.sample import Rng
from leafcurate.files.images import Pixels
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box

MARK = "synthetic"
NOTICE = """\
Synthetic images. They show no real plant or disease.
Credit: synthetic, drawn by leafcurate
Licence: Apache-2.0
"""


class Lesions(NamedTuple):
    colour: tuple[int, int, int]
    number: int
    radius: float  # as a share of the leaf's length


HEALTHY = Lesions((0, 0, 0), 0, 0)
BROWN_PATCHES = Lesions((105, 62, 30), 4, 0.13)
YELLOW_SPOTS = Lesions((235, 210, 50), 16, 0.045)
WHITE_POWDER = Lesions((228, 235, 215), 7, 0.08)


def draw_scene(rng: Rng, leaves: Sequence[Lesions], size: tuple[int, int], *, field: bool) -> tuple[Pixels, list[Box]]:
    """Leaves side by side, on soil or on a grey laboratory card, and the box of each."""
    width, height = size
    ground = (110, 88, 66) if field else (150, 144, 152)
    canvas = np.array(ground, np.float32) * rng.uniform(0.85, 1.15) + _mottle(rng, size, 14) * (22 if field else 3)
    drawn = []
    for place, lesions in enumerate(leaves):
        room = min(width / len(leaves), height)
        length = room * rng.uniform(0.7, 0.9)
        slack = (np.array([width / len(leaves), height]) - length) / 2
        centre = ((place + 0.5) * width / len(leaves), height / 2) + rng.uniform(-0.8, 0.8, 2) * slack
        drawn.append(_draw_leaf(canvas, rng, centre, length, lesions))
    pixels = np.clip(canvas + _mottle(rng, size, 3) * 3, 0, 255).astype(np.uint8)
    cv2.putText(pixels, MARK, (2, height - 3), cv2.FONT_HERSHEY_PLAIN, 0.6, (200, 200, 200))
    return pixels, drawn


def as_jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).save(buffer, "JPEG", quality=quality, comment=f"{MARK}: drawn by leafcurate")
    return buffer.getvalue()


def _mottle(rng: Rng, size: tuple[int, int], grain: int) -> Array:
    coarse = rng.standard_normal((size[1] // grain + 2, size[0] // grain + 2), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)[..., None]


def _draw_leaf(canvas: Array, rng: Rng, centre: Array, length: float, lesions: Lesions) -> Box:
    turn = np.exp(1j * rng.uniform(0, 2 * np.pi)) * length

    def at(points: Array | complex) -> Array:
        """From the leaf's own frame, where the real axis is its midrib from -0.5 to 0.5."""
        placed = np.atleast_1d(points) * turn + complex(*centre)
        return np.stack([placed.real, placed.imag], axis=1).round().astype(np.int32)

    along = np.linspace(0, 1, 40)
    half_width = rng.uniform(0.26, 0.36) * np.sin(np.pi * along ** rng.uniform(0.65, 1))
    edges = [along - 0.5 + side * 1j * half_width * rng.uniform(0.9, 1.05, len(along)) for side in (1, -1)]
    outline = at(np.concatenate([edges[0], edges[1][::-1]]))
    green = np.array([62, 132, 52]) + rng.uniform(-14, 14, 3)
    blade = np.full(canvas.shape, green, np.float32)
    cv2.polylines(blade, [at(np.array([-0.5, 0.5]))], False, (green + 40).tolist(), 2)
    for start in rng.uniform(-0.45, 0.3, 9):
        vein = np.array([start, start + rng.uniform(0.1, 0.25) + 0.4j * rng.choice([-1, 1])])
        cv2.polylines(blade, [at(vein)], False, (green + 30).tolist(), 1)
    for _ in range(lesions.number):
        spot = at(rng.uniform(-0.32, 0.28) + 1j * rng.uniform(-0.2, 0.2))[0].tolist()
        radius = max(round(lesions.radius * length * rng.uniform(0.6, 1.2)), 1)
        cv2.circle(blade, spot, radius, lesions.colour, cv2.FILLED)
    inside = cv2.fillPoly(np.zeros(canvas.shape[:2], np.uint8), [outline], (1,)) > 0
    canvas[inside] = (cv2.blur(blade, (2, 2)) + _mottle(rng, canvas.shape[1::-1], 5) * 9)[inside]
    x1, y1, x2, y2 = boxes.around(outline.ravel().astype(float).tolist())
    return x1, y1, x2 + 1, y2 + 1
