"""Whether two images are copies of one photo, shots of one subject, or neither."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import proposed_moves, refined, unit_to_pixels
from leafcurate.curation.dedupe.fingerprints import FINGERPRINT, THUMBNAIL_SIDE, Array, thumbnail
from leafcurate.curation.dedupe.overlay import Overlay, fuller, overlay
from leafcurate.files.images import Pixels, StoredFile
from leafcurate.schemas.records import Match

_AGREES = 0.4  # a patch's correlation
_WORTH_REFINING = 0.15
_ALIGNED = 0.95
_LEAST_SUBJECT_PATCHES = 20
_SAME_FRAME = 0.002  # of a side
_PERFECT = 0.85
_TRUE_DETAIL = 0.7  # of a file's own pixels
_LEAST_SCALE = 0.45


class Pair(NamedTuple):
    files: tuple[StoredFile, StoredFile]
    prints: bytes
    known_move: Array | None = None  # between the unit squares, where a third image shows how they lie

    @property
    def least_side(self) -> float:
        """Of the smaller file, were it square."""
        return math.sqrt(min(math.prod(file.size) for file in self.files))


def judge_pairs(pairs: Sequence[Pair]) -> list[Match]:
    load = lru_cache(16)(thumbnail)
    return [match for pair in pairs if (match := _judge(pair, load))]


def _judge(pair: Pair, load: Callable[[StoredFile], Pixels]) -> Match | None:
    prints = np.frombuffer(pair.prints, FINGERPRINT)
    best = None
    for proposed in proposed_moves(prints[0], prints[1], pair.known_move):
        # Compare in the frame of the image that has the less detail.
        order = [0, 1] if abs(np.linalg.det(proposed)) >= 1 else [1, 0]
        ours, theirs = prints[order]
        first, second = (_without_false_detail(load(pair.files[side]), pair.least_side) for side in order)
        frames = [unit_to_pixels(grey.shape[::-1]) for grey in (first, second)]
        move = np.linalg.inv(proposed) if order[0] else proposed
        move = np.linalg.inv(unit_to_pixels(theirs["size"])) @ move @ unit_to_pixels(ours["size"])
        aligned = _align(first, second, frames[1] @ move @ np.linalg.inv(frames[0]))
        if not aligned:
            continue
        laid, move = aligned
        transform = (np.linalg.inv(frames[1]) @ move @ frames[0])[:2].round(5).ravel()
        if not (kind := _grade(laid, same_frame=np.abs(transform - transform.round()).max() < _SAME_FRAME)):
            continue
        ids = ours["id"].decode(), theirs["id"].decode()
        best = Match(*ids, kind, round(laid.score, 3), fuller(first, second, move), transform.tolist())
        if kind == "copy":
            break
    return best


def _without_false_detail(grey: Pixels, least_side: float) -> Pixels:
    """The finest detail of a very small file is compression noise, so such a pair is compared smaller still."""
    scale = max(_TRUE_DETAIL * least_side / THUMBNAIL_SIDE, _LEAST_SCALE)
    return grey if scale >= 1 else np.asarray(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def _align(first: Pixels, second: Pixels, move: Array) -> tuple[Overlay, Array] | None:
    if (area_ratio := abs(np.linalg.det(move))) > 1.3:
        second = np.asarray(cv2.GaussianBlur(second, (0, 0), 0.5 * math.sqrt(area_ratio - 1)), np.uint8)
    laid = overlay(first, second, move)
    if laid is None or laid.score < _WORTH_REFINING:
        return None
    for _ in range(2):
        if np.median(laid.correlations) > _ALIGNED:
            break
        better_move = refined(first, laid.warped, move, laid.centres[:: len(laid.centres) // 40 + 1].copy())
        better = overlay(first, second, better_move)
        if better is None or better.score < laid.score + 0.005:
            break
        laid, move = better, better_move
    return laid, move


def _grade(laid: Overlay, same_frame: bool) -> Literal["copy", "subject"] | None:
    agreeing = laid.correlations > _AGREES
    middle = laid.central if laid.central.sum() >= 4 else np.ones_like(agreeing)
    centre, typical = agreeing[middle].mean(), np.median(laid.correlations)
    # Compression wears every patch a little, in the very same frame. A watermark spoils a few and leaves the rest
    # perfect. A second shot leaves none perfect, and a small leaf on the same ground puts other detail in the middle.
    same_pixels = (
        laid.score >= (0.82 if same_frame else 0.88)
        or (laid.score >= 0.8 and typical >= 0.92)
        or (laid.score >= 0.72 and typical >= 0.98)
    )
    other_subject = (~agreeing & laid.matched_detail)[middle].mean() > 0.12
    if same_pixels and centre >= 0.5 and not other_subject:
        return "copy" if min(laid.shown) >= 0.3 and max(laid.shown) >= 0.6 else "subject"
    # Different leaves on one background agree everywhere but in the middle.
    if laid.score < 0.3 or agreeing.mean() < 0.25 or centre < max(0.35, 0.7 * agreeing.mean()):
        return None
    # Different photos under one watermark agree perfectly there, and nowhere else.
    stamped = agreeing.mean() < 0.55 and (laid.correlations[agreeing] > _PERFECT).mean() > 0.45
    return None if stamped or len(agreeing) < _LEAST_SUBJECT_PATCHES else "subject"
