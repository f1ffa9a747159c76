"""Bitmap masks as polygons."""

import cv2

from leafcurate.files.images import Pixels
from leafcurate.schemas.records import Box


def rings_of(mask: Pixels, left: float = 0, top: float = 0) -> tuple[list[list[float]], Box | None]:
    """The outer outlines of a mask's parts, and the box around every set pixel."""
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return [], None
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # Contours run through pixel centres; stretch them to the pixels' outer edges, where the box is.
    stretch = (width / max(width - 1, 1), height / max(height - 1, 1))
    rings = [((c[:, 0] - (x, y)) * stretch + (x + left, y + top)).ravel().tolist() for c in contours if len(c) >= 3]
    return rings, (x + left, y + top, x + left + width, y + top + height)
