"""Runs of near-identical images, such as the frames of a video. Each frame needs about one comparison, not several."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from leafcurate.curation.dedupe.fingerprints import Array, signature_distances
from leafcurate.curation.dedupe.verdict import Shot
from leafcurate.curation.resolve.components import connected_groups
from leafcurate.curation.resolve.duplicates import same_time

SHORTEST_RUN = 16  # images: more than the copies that augmenting makes of one photo, and those are cheap to compare
# Bits of a signature's 256.
_SAME_VIEW_BITS_OFF = 12  # leaves that have swayed further seldom pass for one exposure
_IDENTICAL_BITS_OFF = 2  # as a sensor's noise or a second saving leaves them


class Frames(NamedTuple):
    """What can be said without comparing pixels. A frame is a row of both `shots` and `prints`."""

    shots: Sequence[Shot]
    prints: Array

    def pairs_with_key_frames(self, alike: Array) -> list[tuple[int, int]]:
        """(Key frame, frame that may repeat it), in each run that the pairs of alike frames form."""
        runs = (members for members in connected_groups(alike.tolist()) if len(members) >= SHORTEST_RUN)
        return [pair for run in runs for pair in self._around_key_frames(run) if self.may_be_one_exposure(*pair)]

    def may_be_one_exposure(self, first: int, second: int) -> bool:
        if max(first, second) >= len(self.shots):  # a tile of a mosaic
            return False
        times = self.shots[first].captured, self.shots[second].captured
        return same_time(*times) and self._bits_off(first, second) <= _SAME_VIEW_BITS_OFF

    def look_identical(self, first: int, second: int) -> bool:
        return self._bits_off(first, second) <= _IDENTICAL_BITS_OFF

    def _bits_off(self, first: int, second: int) -> int:
        return int(signature_distances(self.prints[first], self.prints[second]).min())

    def _around_key_frames(self, run: list[int]) -> Iterator[tuple[int, int]]:
        """The best frame is the key frame of all that show its view, and so on with the rest."""
        remaining = np.array(sorted(run, key=self._likely_merit, reverse=True))
        words = self.prints["signatures"][remaining, 0].view(np.uint64)
        while len(remaining):
            same_view = np.bitwise_count(words ^ words[0]).sum(axis=1) <= _SAME_VIEW_BITS_OFF
            key_frame, *others = remaining[same_view].tolist()
            yield from ((key_frame, other) for other in others)
            remaining, words = remaining[~same_view], words[~same_view]

    def _likely_merit(self, row: int) -> tuple[bool, int, int, str]:
        """Nearly the order in which copies are kept. Where it errs, frames are compared again with the kept one."""
        shot = self.shots[row]
        return bool(shot.boxes), math.prod(shot.file.size), len(shot.boxes), shot.id
