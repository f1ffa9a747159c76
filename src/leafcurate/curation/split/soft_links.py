"""Photos that may show one subject though nothing proves it: consecutive shots of a series, and bursts."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise

from leafcurate.curation.split.local_search import SoftLink
from leafcurate.curation.store import Contents

# A link's strength is 1 for the next shot of a series, or a photo taken _BURST_SECONDS later, and falls with the gap.
_STRONGEST = 2.0  # for shots with no gap between them
_WEAKEST_IN_SERIES = 0.5  # a download may hold any subset of a series, so even distant neighbours can show one leaf
_BURST_SECONDS = 10  # time enough for a second shot, but hardly to find another leaf
_MOST_SECONDS_APART = 60  # time enough to walk to the next plant


def soft_links_between(contents: Contents, rows: Mapping[str, int]) -> list[SoftLink]:
    """Links between the groups in `rows`, in the order of shooting."""
    shots: dict[tuple[str, ...], set[tuple[float, int]]] = defaultdict(set)
    times: set[tuple[float, int]] = set()
    for origin in contents.origins:
        image = contents.images[origin.image]
        row = rows.get(image.group)
        if row is None:
            continue
        if origin.series and origin.shot is not None:
            series = origin.series, *sorted(origin.labels)  # several classes share a series name
            shots[series].add((origin.shot, row))
        if image.captured:
            times.add((datetime.fromisoformat(image.captured).replace(tzinfo=UTC).timestamp(), row))
    links = []
    for series in sorted(shots):
        for (earlier, first), (later, second) in pairwise(sorted(shots[series])):
            links.append((first, second, max(_strength(later - earlier), _WEAKEST_IN_SERIES)))
    for (earlier, first), (later, second) in pairwise(sorted(times)):
        if later - earlier <= _MOST_SECONDS_APART:
            links.append((first, second, _strength((later - earlier) / _BURST_SECONDS)))
    return [(first, second, strength) for first, second, strength in links if first != second]


def _strength(gap: float) -> float:
    return 1 / max(gap, 1 / _STRONGEST)
