"""What was done to a photo to make its copy, in words."""

import math

import numpy as np

from leafcurate.curation.resolve.duplicates import both_ways
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Match

# The alignment of two thumbnails is only so exact, and smaller changes than these go unnamed.
_LEAST_TURN = 2  # degrees
_LEAST_STRETCH = 0.05
_LEAST_RESIZE = 0.02
_LEAST_CROP = 0.05  # of the area


def describe_copy(contents: Contents, match: Match) -> str:
    """The original is the one that shows more of the photo, or else the larger."""
    sizes = {image_id: contents.images[image_id].size for image_id in (match.first, match.second)}
    backwards = (match.wider_view, math.prod(sizes[match.first])) < (0, math.prod(sizes[match.second]))
    original, copy, move = both_ways(match)[backwards]
    linear = np.diag(sizes[copy]) @ move[:2, :2] / sizes[original]
    words = []
    if np.linalg.det(linear) < 0:
        words.append("mirrored")
        linear = linear * (-1, 1)
    (a, b), (c, d) = linear
    turn = round(math.degrees(math.atan2(c - b, a + d))) % 360
    if _LEAST_TURN <= turn <= 360 - _LEAST_TURN:
        words.append(f"turned {turn}° clockwise")
    most, least = np.linalg.svd(linear, compute_uv=False)
    if most > 1 + _LEAST_RESIZE or least < 1 - _LEAST_RESIZE:
        words.append("stretched" if most > (1 + _LEAST_STRETCH) * least else "resized")
    shown = 1 / abs(np.linalg.det(move))
    if abs(shown - 1) > _LEAST_CROP:
        words.append(f"cropped to {shown:.0%}" if shown < 1 else "with a wider frame")
    return ", ".join(words) or "re-encoded or retouched"
