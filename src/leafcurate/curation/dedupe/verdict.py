"""Whether two images are copies of one photo, shots of one subject, or neither. When in doubt, they are two shots."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import (
    area_ratio,
    in_pixels,
    in_units,
    inverse,
    proposed_moves,
    refined,
    warp_onto_first,
)
from leafcurate.curation.dedupe.backdrop import BACKDROP_SIDE, foliage, only_backdrop_is_shared
from leafcurate.curation.dedupe.exposure import painted_share, shares_lacking, working_side
from leafcurate.curation.dedupe.fingerprints import (
    FINGERPRINT,
    THUMBNAIL_SIDE,
    WHOLE,
    Array,
    View,
    thumbnail_size,
    tiles_of,
    to_thumbnail,
)
from leafcurate.curation.dedupe.overlay import Overlay, best_overlay
from leafcurate.curation.resolve.duplicates import UNIT_CORNERS, move_of, same_time
from leafcurate.files.images import Pixels, StoredFile, resize, shrunk
from leafcurate.schemas.records import Box, Match

Kind = Literal["copy", "overlap", "subject", "tile"]

_TRUE_DETAIL = 0.7  # of a small file's own pixels; anything finer is compression noise
_LEAST_SCALE = 0.45  # of a thumbnail, which still leaves enough patches to judge
_SAME_FRAME = 0.002  # of a side
_CONTAINED = 0.02  # the share of a copy that its original may lack, for rounding and misalignment
_WIDER_BY = 0.005
_IN_A_CORNER = 0.005  # of a side
_LARGEST_TILE = 0.7  # of a mosaic's area
_SKEW = 0.03  # the sine of a turn that is no mere misalignment
_THUMBNAILS_ALIGN_UP_TO = 320  # pixels; above that, their error would pass for a change
_TRACKED_POINTS = 7  # along each side


class Shot(NamedTuple):
    """An image, with what says how closely to look at it."""

    id: str
    file: StoredFile
    boxes: Sequence[Box] = ()  # in its pixels
    captured: str | None = None


class Pair(NamedTuple):
    shots: tuple[Shot, Shot]
    prints: bytes  # of the two images, or of a tile of either
    known_move: Array | None = None  # between the unit squares, where an earlier comparison shows how they lie


class _Side(NamedTuple):
    shot: Shot
    view: View
    fingerprint: Any

    @property
    def boxes(self) -> Sequence[Box]:
        """As fractions of the view."""
        if self.view.region != WHOLE:
            return ()
        width, height = self.shot.file.size
        return [(x1 / width, y1 / height, x2 / width, y2 / height) for x1, y1, x2, y2 in self.shot.boxes]


class _Aligned(NamedTuple):
    first: _Side  # the one that shows the less detail
    second: _Side
    move: Array  # between the views' unit squares
    overlay: Overlay

    @property
    def same_pixels(self) -> bool:
        same_frame = np.abs(self.move - self.move.round()).max() < _SAME_FRAME
        return self.overlay.has_same_pixels(same_frame)

    @property
    def boxes(self) -> tuple[Sequence[Box], Sequence[Box]]:
        return self.first.boxes, self.second.boxes


def judge_pairs(pairs: Sequence[Pair]) -> list[Match]:
    matches = []
    for pair in pairs:
        aligned = _align(pair)
        if aligned is None:
            continue
        whole_images = aligned.first.view.region == aligned.second.view.region == WHOLE
        match = _judge_images(aligned) if whole_images else _judge_tiles(aligned)
        if match:
            matches.append(match)
    return matches


def side_to_compare_at(first: Shot, second: Shot, move: Array) -> int:
    """The long side of the first image at which the pair must be compared to call it one exposure."""
    scale = _pixel_scale(first.file.size, second.file.size, move)
    available = max(first.file.size) * min(scale, 1)
    to_first = max(first.file.size) / (max(second.file.size) / scale)
    ours = working_side(available, first.file.size, first.boxes)
    theirs = working_side(available / to_first, second.file.size, second.boxes) * to_first
    return max(ours, int(theirs), 1)


def _pixel_scale(first_size: Sequence[float], second_size: Sequence[float], move: Array) -> float:
    """How many of the second's pixels lie across one of the first's."""
    return math.sqrt(area_ratio(move) * math.prod(second_size) / math.prod(first_size))


def _align(pair: Pair) -> _Aligned | None:
    """The best way to lay the thumbnails over each other, if they then show one scene."""
    sides = [
        _Side(shot, View(shot.file, tuple(fingerprint["region"].tolist())), fingerprint)
        for shot, fingerprint in zip(pair.shots, np.frombuffer(pair.prints, FINGERPRINT), strict=True)
    ]
    both_are_tiles = all(side.view.region != WHOLE for side in sides)
    least_side = math.sqrt(min(math.prod(side.view.size) for side in sides))
    best = None
    for move in proposed_moves(sides[0].fingerprint, sides[1].fingerprint, pair.known_move):
        first, second = sides
        if both_are_tiles and not foliage(_small(first.view).colour).any():
            return None  # two photos with one ruler or caption share a tile too
        if area_ratio(move) < 1:
            first, second, move = second, first, inverse(move)
        ours, theirs = (_without_false_detail(_small(side.view).thumbnail, least_side) for side in (first, second))
        found = best_overlay(ours, theirs, in_pixels(move, ours, theirs))
        if found is None:
            continue
        aligned = _Aligned(first, second, in_units(found.move, ours, theirs), found)
        if aligned.same_pixels:
            return aligned
        if found.has_same_scene() and (best is None or found.score > best.overlay.score):
            best = aligned
        if best and best.overlay.is_aligned():
            break
    return best


class _Small(NamedTuple):
    colour: Pixels  # as decoded, which is often large enough for the other checks too
    thumbnail: Pixels


@lru_cache(32)  # an image is in several pairs running
def _small(view: View) -> _Small:
    size = thumbnail_size(view)
    colour = view.decode(max(size))
    if max(colour.shape) > 2 * max(size):  # only a JPEG decodes at a fraction of its size
        colour = resize(colour, shrunk((colour.shape[1], colour.shape[0]), 2 * max(size)))
    return _Small(colour, to_thumbnail(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), size))


def _without_false_detail(grey: Pixels, least_side: float) -> Pixels:
    scale = max(_TRUE_DETAIL * least_side / THUMBNAIL_SIDE, _LEAST_SCALE)
    if scale >= 1:
        return grey
    return np.asarray(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def _judge_images(aligned: _Aligned) -> Match | None:
    first, second = aligned.first, aligned.second
    match = None
    if aligned.same_pixels:
        if _lies_in_a_tile(aligned.move, second):
            match = _match(aligned, "tile")
        elif _lies_in_a_tile(inverse(aligned.move), first):
            match = _match(_reversed(aligned), "tile")
        elif same_time(first.shot.captured, second.shot.captured) and aligned.overlay.covers_enough_for_a_copy():
            match = _as_one_exposure(aligned)
    # Two leaves of one colour and outline pass for one exposure, and differ only in their detail.
    in_doubt = match is None or aligned.overlay.has_other_detail()
    if in_doubt and _only_backdrop_is_shared(aligned):
        return None
    return match or _match(aligned, "subject")


def _only_backdrop_is_shared(aligned: _Aligned) -> bool:
    return only_backdrop_is_shared(*_in_colour(aligned, BACKDROP_SIDE), aligned.boxes)


def _as_one_exposure(aligned: _Aligned) -> Match | None:
    side = side_to_compare_at(aligned.first.shot, aligned.second.shot, aligned.move)
    ours, theirs, move = _in_colour(aligned, side)
    if side > _THUMBNAILS_ALIGN_UP_TO:
        move = _refined_in_colour(ours, theirs, move)
    lacking = shares_lacking(ours, theirs, move, aligned.boxes)
    if lacking is None:
        return None
    they_lack, we_lack = lacking
    contained = min(lacking) < _CONTAINED and not _may_be_a_tile(aligned.move)
    match = _match(aligned, "copy" if contained else "overlap")
    if max(lacking) < _CONTAINED and _is_turned_askew(move):
        # Both show it all, but the turned one has blank corners and looser boxes.
        match.wider_view = 1 if painted_share(ours) < painted_share(theirs) else -1
    elif abs(they_lack - we_lack) > _WIDER_BY:
        match.wider_view = 1 if they_lack > we_lack else -1
    match.compared_side = side_to_compare_at(aligned.first.shot, aligned.second.shot, move_of(match))
    return match


def _may_be_a_tile(move: Array) -> bool:
    """Whether one image fills a corner of the other, which may then be a mosaic whose seams are too faint to find."""
    if area_ratio(move) > 1:
        move = inverse(move)
    corners = move[:2] @ UNIT_CORNERS
    in_a_corner = (np.minimum(abs(corners), abs(1 - corners)).max(axis=0) < _IN_A_CORNER).any()
    return bool(in_a_corner and area_ratio(move) < _LARGEST_TILE)


def _is_turned_askew(move: Array) -> bool:
    return bool(min(abs(move[0, 0]), abs(move[0, 1])) > _SKEW * math.hypot(*move[0, :2]))


def _judge_tiles(aligned: _Aligned) -> Match | None:
    if _only_backdrop_is_shared(aligned):
        return None
    if not aligned.same_pixels:
        return _match(aligned, "subject")
    if aligned.first.view.region == WHOLE:
        return _match(aligned, "tile")
    if aligned.second.view.region == WHOLE:
        return _match(_reversed(aligned), "tile")
    return _match(aligned, "overlap")


def _lies_in_a_tile(move: Array, mosaic: _Side) -> bool:
    xs, ys = move[:2] @ UNIT_CORNERS
    return any(
        min(xs.min() - x1, ys.min() - y1, x2 - xs.max(), y2 - ys.max()) > -_CONTAINED
        for x1, y1, x2, y2 in tiles_of(mosaic.fingerprint)
    )


def _in_colour(aligned: _Aligned, side: int) -> tuple[Pixels, Pixels, Array]:
    """The first with about that long side, the second at the same scale, and the move between their pixels."""
    first, second = aligned.first.view, aligned.second.view
    scale = _pixel_scale(first.size, second.size, aligned.move)
    ours = _decoded_near(first, side)
    theirs = _decoded_near(second, max(second.size) * max(ours.shape[:2]) / (max(first.size) * scale))
    return ours, theirs, in_pixels(aligned.move, ours, theirs)


def _decoded_near(view: View, side: float) -> Pixels:
    """A JPEG decodes quickest to a half, quarter or eighth of its size, so one of those is taken if it is near."""
    least_side = math.ceil(0.9 * min(side, max(view.size)))
    pixels = _small(view).colour
    if max(pixels.shape[:2]) < least_side:
        pixels = view.decode(least_side)
    if max(pixels.shape[:2]) < 1.3 * side:
        return pixels
    return resize(pixels, shrunk((pixels.shape[1], pixels.shape[0]), math.ceil(side)))


def _refined_in_colour(ours: Pixels, theirs: Pixels, move: Array) -> Array:
    first, second = (np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8) for pixels in (ours, theirs))
    steps = (np.arange(_TRACKED_POINTS) + 0.5) / _TRACKED_POINTS
    grid = np.stack(np.meshgrid(steps * first.shape[1], steps * first.shape[0]), axis=-1)
    return refined(first, warp_onto_first(second, move, first.shape), move, grid.reshape(-1, 2).astype(np.float32))


def _reversed(aligned: _Aligned) -> _Aligned:
    return _Aligned(aligned.second, aligned.first, inverse(aligned.move), aligned.overlay)


def _match(aligned: _Aligned, kind: Kind) -> Match:
    move = _tile_to_image(aligned.second.view) @ aligned.move @ inverse(_tile_to_image(aligned.first.view))
    score = round(aligned.overlay.score, 3)
    return Match(aligned.first.shot.id, aligned.second.shot.id, kind, score, 0, move[:2].round(5).ravel().tolist())


def _tile_to_image(view: View) -> Array:
    x1, y1, x2, y2 = view.region
    return np.array([[x2 - x1, 0, x1], [0, y2 - y1, y1], [0, 0, 1]])
