"""How well two thumbnails agree, patch by patch, once one is laid over the other."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from leafcurate.curation.dedupe.alignment import area_ratio, refined, warp_onto_first
from leafcurate.curation.dedupe.fingerprints import Array
from leafcurate.files.images import Pixels

# Measuring
_PATCH = 12  # pixels
_LEAST_DETAIL = 0.8  # grey levels, below which a patch says nothing
_LEAST_PATCHES = 10
_FLAT = 1  # grey levels between the lightest and darkest pixel nearby
_CENTRE = 0.22  # of the side, either way from the middle: where the subject usually is
_WORTH_REFINING = 0.15  # a score that unrelated photos do not reach
_ALIGNED = 0.95  # a typical correlation that refining cannot better
_TRACKED_PATCHES = 40

# Judging. All are correlations, or shares of the patches.
_AGREES = 0.4
_PERFECT = 0.85
# Pairs of (score, typical patch) that show the same pixels. Compression wears every patch a little. A watermark spoils
# a few and leaves the rest perfect. A second shot leaves none perfect.
_SAME_PIXELS = ((0.88, 0.0), (0.8, 0.92), (0.72, 0.98))
_SAME_PIXELS_IN_SAME_FRAME = 0.82  # a hand-held camera never repeats its frame
_CENTRE_OF_A_COPY_AGREES = 0.5
_OTHER_CENTRE = 0.12  # the share of central patches with other detail, above which the subject itself differs
_COPY_COVERS = 0.3, 0.6  # the least share of the wider image, and of the narrower
_SCENE_SCORE = 0.3
_ENOUGH_PATCHES = 80  # with fewer, two leaves of one outline reach that score by chance, so more is asked
_SCENE_AGREES = 0.25
_SCENE_PATCHES = 20
_CENTRE_OF_A_SCENE_AGREES = 0.35
_CENTRE_AGREES_AS_THE_REST = 0.7  # different leaves on one background agree everywhere but in the middle
_SMALL_CHANGE = 0.85  # with this share agreeing, the middle may hold a lesion and not another subject
_WATERMARK_COVERS = 0.55  # different photos under one watermark agree perfectly there, and nowhere else
_WATERMARK_PERFECT = 0.45


class Overlay(NamedTuple):
    move: Array
    correlations: Array  # of the patches that say something
    score: float  # their mean, weighted by detail
    typical: float  # their median
    centres: Array
    central: Array  # which patches lie where the subject usually is
    matched_detail: Array  # which have about as much detail in both: a watermark adds its own to one alone
    shown: tuple[float, float]  # the share of each image's content that the other shows too
    warped: Pixels

    def has_same_pixels(self, same_frame: bool) -> bool:
        """As far as a thumbnail shows."""
        alike = any(self.score >= score and self.typical >= typical for score, typical in _SAME_PIXELS)
        if not (alike or (same_frame and self.score >= _SAME_PIXELS_IN_SAME_FRAME)):
            return False
        agreeing = self.correlations[self.central] > _AGREES
        other_detail = self._other_detail()[self.central]
        return bool(agreeing.mean() >= _CENTRE_OF_A_COPY_AGREES and other_detail.mean() <= _OTHER_CENTRE)

    def has_other_detail(self) -> bool:
        """Whether some patch shows one thing in the first and another in the second."""
        return bool(self._other_detail().any())

    def _other_detail(self) -> Array:
        return (self.correlations <= _AGREES) & self.matched_detail

    def is_aligned(self) -> bool:
        return self.typical > _ALIGNED

    def covers_enough_for_a_copy(self) -> bool:
        return min(self.shown) >= _COPY_COVERS[0] and max(self.shown) >= _COPY_COVERS[1]

    def has_same_scene(self) -> bool:
        agreeing = self.correlations > _AGREES
        overall, centre = agreeing.mean(), agreeing[self.central].mean()
        least_score = _SCENE_SCORE * math.sqrt(max(_ENOUGH_PATCHES / agreeing.size, 1))
        if self.score < least_score or overall < _SCENE_AGREES or agreeing.size < _SCENE_PATCHES:
            return False
        if overall >= _SMALL_CHANGE:
            return True
        if centre < max(_CENTRE_OF_A_SCENE_AGREES, _CENTRE_AGREES_AS_THE_REST * overall):
            return False
        perfect = (self.correlations[agreeing] > _PERFECT).mean()
        return not (overall < _WATERMARK_COVERS and perfect > _WATERMARK_PERFECT)


def best_overlay(first: Pixels, second: Pixels, move: Array) -> Overlay | None:
    """After refining the move. None where they have too little in common to judge."""
    if area_ratio(move) > 1.3:  # shrinking the second would alias
        second = np.asarray(cv2.GaussianBlur(second, (0, 0), 0.5 * math.sqrt(area_ratio(move) - 1)), np.uint8)
    ours, theirs = _unpainted(first), _unpainted(second)
    best = _overlay(first, second, ours, theirs, move)
    if best is None or best.score < _WORTH_REFINING:
        return None
    for _ in range(2):
        if best.is_aligned():
            break
        tracked = best.centres[:: len(best.centres) // _TRACKED_PATCHES + 1].copy()
        better = _overlay(first, second, ours, theirs, refined(first, best.warped, best.move, tracked))
        if better is None or better.score < best.score + 0.005:
            break
        best = better
    return best


def _overlay(first: Pixels, second: Pixels, ours: Array, theirs: Array, move: Array) -> Overlay | None:
    """`ours` and `theirs` mark what is not painted over in each."""
    warped = warp_onto_first(second, move, first.shape)
    # Masks and padding are left out. A drawing is flat nearly everywhere, and there all of it counts.
    least_content = min(cv2.countNonZero(ours) / ours.size, cv2.countNonZero(theirs) / theirs.size)
    photographic = least_content * first.size >= 1.5 * _LEAST_PATCHES * _PATCH**2
    if not photographic:
        ours, theirs = np.ones_like(first), np.ones_like(second)
    shared = (ours & warp_onto_first(theirs, move, first.shape, cv2.BORDER_CONSTANT)).astype(np.float32)
    our_detail, their_detail = _detail(first) * shared, _detail(warped) * shared
    energies = np.sqrt([_patch_means(our_detail * our_detail), _patch_means(their_detail * their_detail)])
    weaker, stronger = energies.min(axis=0), energies.max(axis=0)
    telling = (_patch_means(shared) > 0.4) & (stronger > _LEAST_DETAIL)
    if telling.sum() < _LEAST_PATCHES:
        return None
    correlations = (_patch_means(our_detail * their_detail) / (weaker * stronger + 1e-3))[telling]
    # In a photo, detail that only one image has is a watermark or blur; in a drawing it is another drawing.
    weights = np.sqrt(weaker if photographic else stronger)[telling] + 1e-3
    size = np.array(first.shape[::-1])
    centres = (np.argwhere(telling)[:, ::-1] + 0.5) * _PATCH + size % _PATCH // 2
    central = np.abs(centres / size - 0.5).max(axis=1) < _CENTRE
    area = float(shared.sum())
    return Overlay(
        move=move,
        correlations=correlations,
        score=float(correlations @ weights / weights.sum()),
        typical=float(np.sort(correlations)[len(correlations) // 2]),
        centres=centres.astype(np.float32),
        central=central if central.sum() >= 4 else np.ones_like(central),
        matched_detail=(stronger < 2 * weaker)[telling],
        shown=(area / cv2.countNonZero(ours), area * area_ratio(move) / cv2.countNonZero(theirs)),
        warped=warped,
    )


def _detail(grey: Array) -> Array:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (3, 3), 0.7) - cv2.blur(values, (5, 5))


def _patch_means(values: Array) -> Array:
    rows, spare_rows = divmod(values.shape[0], _PATCH)
    columns, spare_columns = divmod(values.shape[1], _PATCH)
    whole = values[spare_rows // 2 :, spare_columns // 2 :][: rows * _PATCH, : columns * _PATCH]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _unpainted(grey: Pixels) -> Array:
    """All but the areas of one flat tone and their edges: masks, padding and blown highlights."""
    relief = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    return cv2.erode((relief > _FLAT).view(np.uint8), np.ones((13, 13), np.uint8))
