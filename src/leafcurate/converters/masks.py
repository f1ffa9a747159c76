"""Bitmap masks as polygons: one mask as one object, or a mask file as an object for each connected region."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.files.images import Photo, Pixels
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Box

Value = int | tuple[int, int, int]  # an index or grey level, or a colour
WHITE = 255

_MOST_REGIONS = 5000  # a leaf full of rust has some hundreds of pustules
_MOST_VALUES = 256
_SAME_COLOUR = 48  # JPEG and resizing move a flat colour by less
_BLUR_PIXELS = 9  # a JPEG block
_MOST_STRAY_SHARE = 0.02
_LEAST_BACKGROUND_SHARE = 0.9  # of the border


class Region(NamedTuple):
    value: Value
    box: Box
    ring: list[float] | None


def rings_of(mask: Pixels, left: float = 0, top: float = 0) -> tuple[list[list[float]], Box | None]:
    """The outer outlines of a mask's parts, and the box around every set pixel."""
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return [], None
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rings = [_ring(contour, (x, y, width, height), left, top) for contour in contours if len(contour) >= 3]
    return rings, (x + left, y + top, x + left + width, y + top + height)


def _ring(contour: NDArray[Any], bounds: tuple[int, int, int, int], left: float, top: float) -> list[float]:
    """Contours run through pixel centres; stretch them to the pixels' outer edges, where the box is."""
    x, y, width, height = bounds
    stretch = (width / max(width - 1, 1), height / max(height - 1, 1))
    return ((contour[:, 0] - (x, y)) * stretch + (x + left, y + top)).ravel().tolist()


def has_white_background(mask: Photo) -> bool:
    values = _values(mask)
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    return bool((border > WHITE - _SAME_COLOUR).mean() >= _LEAST_BACKGROUND_SHARE and values.min() < WHITE // 2)


def regions_of(mask: Photo, *, white_background: bool = False) -> list[Region]:
    """Each group of touching pixels that share a value, but for the background."""
    values = _values(mask)
    if white_background:
        values = _swap_black_and_white(values, blurred=mask.suffix == ".jpg")
    brightest = values if values.ndim == 2 else cv2.max(cv2.max(values[..., 0], values[..., 1]), values[..., 2])
    foreground = brightest if brightest.dtype == np.uint8 else (brightest > 0).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(foreground)
    if not width:
        return []
    window = np.s_[top : top + height, left : left + width]
    layers = None if mask.suffix == ".jpg" else _exact_layers(values[window])
    regions: list[Region] = []
    for value, layer in layers or [_blurred_layer(mask, values[window], brightest[window])]:
        # Two levels, so that a lesion inside the hole of another is found.
        contours, hierarchy = cv2.findContours(layer, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        if len(regions) + len(contours) > _MOST_REGIONS:
            raise FileError(mask.name, f"has over {_MOST_REGIONS:,} regions")
        for contour, (*_, parent) in zip(contours, hierarchy[0].tolist(), strict=True):
            if parent < 0:
                x, y, across, down = cv2.boundingRect(contour)
                box = (float(x + left), float(y + top), float(x + left + across), float(y + top + down))
                ring = _ring(contour, (x, y, across, down), left, top) if len(contour) >= 3 else None
                regions.append(Region(0 if white_background and value == WHITE else value, box, ring))
    return sorted(regions, key=lambda region: region.box)


def _values(mask: Photo) -> NDArray[Any]:
    """One channel, or three where they differ. What is transparent is background."""
    values = mask.mask_values()
    if values.dtype == bool:
        return values.astype(np.uint8) * np.uint8(WHITE)
    if values.ndim == 2:
        return values
    channels = list(cv2.split(values))
    if len(channels) in (2, 4):
        *channels, alpha = channels
        if alpha.min() == 0:
            channels = [np.where(alpha > 0, channel, 0) for channel in channels]
            if not any(map(cv2.countNonZero, channels)):
                return alpha
    if all(np.array_equal(channels[0], channel) for channel in channels[1:]):
        return channels[0]
    return cv2.merge(channels)


def _swap_black_and_white(values: NDArray[Any], *, blurred: bool) -> NDArray[Any]:
    """So that the background is 0. In an exact mask, every other value keeps its meaning."""
    if blurred or (values.ndim == 2 and len(np.unique(values)) > _SAME_COLOUR):
        return WHITE - values
    channels = np.atleast_3d(values)
    extreme = (channels == 0).all(axis=2) | (channels == WHITE).all(axis=2)
    swapped = values.copy()
    swapped[extreme] = WHITE - values[extreme]
    return swapped


def _exact_layers(values: NDArray[Any]) -> list[tuple[Value, Pixels]] | None:
    """A bitmap for each value, or None if most values are only the soft edges that resizing or a brush leaves."""
    packed = values
    if values.ndim == 3:
        packed = cv2.cvtColor(values, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
    # A value shows where a run of it starts, and those places are few.
    flat = packed.ravel()
    found = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()
    if len(found) > _MOST_VALUES:
        return None
    layers: list[tuple[Value, Pixels]] = []
    for number in filter(None, found):
        value = value_of((number & 255, number >> 8 & 255, number >> 16)) if values.ndim == 3 else int(number)
        layers.append((value, (packed == number).view(np.uint8)))
    if len(layers) > 1 and values.max() > WHITE // 2:
        solid = sum(cv2.erode(layer, np.ones((3, 3), np.uint8), borderValue=(0,)).any() for _, layer in layers)
        if 2 * solid < len(layers):
            return None
    return layers


def _blurred_layer(mask: Photo, values: NDArray[Any], brightest: NDArray[Any]) -> tuple[Value, Pixels]:
    """A blurred mask can be read only if it has one colour: a blend of two may look like a third."""
    peak = int(brightest.max())
    layer, visible = brightest > peak // 2, brightest > _SAME_COLOUR
    colour = np.median(values[layer], axis=0)
    # Away from the edges, where blur lies, every pixel must be the background or that colour.
    kernel = np.ones((_BLUR_PIXELS, _BLUR_PIXELS), np.uint8)
    edges = cv2.morphologyEx(layer.view(np.uint8), cv2.MORPH_GRADIENT, kernel) > 0
    distances = np.abs(values[visible & ~edges] - colour)
    strays = (distances if distances.ndim == 1 else distances.max(axis=1)) > _SAME_COLOUR
    if not visible.any() or strays.sum() > _MOST_STRAY_SHARE * visible.sum():
        raise FileError(mask.name, "its colours are blurred or too many to be classes: save masks as PNG, unsmoothed")
    # To the nearest of none, half and full, so that every file of a set gives the same value.
    red, green, blue = (min(round(channel / 128) * 128, WHITE) for channel in np.broadcast_to(colour, 3).tolist())
    return value_of((red, green, blue)), layer.view(np.uint8)


def value_of(colour: tuple[int, int, int]) -> Value:
    return colour[0] if colour[0] == colour[1] == colour[2] else colour
