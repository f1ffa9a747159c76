"""Photos that may show one subject though nothing proves it: consecutive shots of a series, and bursts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import pairwise

from leafcurate.curation.store import Contents

_SHOTS_APART = 8
_BURST_SECONDS = 10
_SECONDS_APART = 60


def ties_between(contents: Contents, numbers: Mapping[str, int]) -> list[tuple[int, int, float]]:
    """Ties between the groups in `numbers`, weaker as the gap grows."""
    shots: dict[str, set[tuple[float, int]]] = defaultdict(set)
    times: set[tuple[float, int]] = set()
    for origin in contents.origins:
        image = contents.images[origin.image]
        if (group := numbers.get(image.group)) is None:
            continue
        if origin.series and origin.shot is not None:
            shots[origin.series].add((origin.shot, group))
        if image.captured:
            times.add((datetime.fromisoformat(image.captured).replace(tzinfo=UTC).timestamp(), group))
    return sorted(
        [*_neighbours(shots.values(), 1, _SHOTS_APART), *_neighbours([times], _BURST_SECONDS, _SECONDS_APART)]
    )


def _neighbours(
    sequences: Iterable[set[tuple[float, int]]], usual_gap: float, widest_gap: float
) -> Iterator[tuple[int, int, float]]:
    for sequence in sequences:
        for (earlier, first), (later, second) in pairwise(sorted(sequence)):
            if first != second and later - earlier <= widest_gap:
                yield first, second, usual_gap / max(later - earlier, usual_gap / 2)
