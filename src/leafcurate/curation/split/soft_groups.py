"""Photos that may show one subject though nothing proves it: consecutive shots of a series, and bursts."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise

from leafcurate.curation.split.balance import SoftLink
from leafcurate.curation.store import Contents

# A download may hold any subset of a series, so even distant neighbours can be shots of one leaf.
_WEAKEST_IN_SERIES = 0.5
_BURST_SECONDS = 10
_SECONDS_APART = 60


def soft_groups_between(contents: Contents, numbers: Mapping[str, int]) -> list[SoftLink]:
    """Ties between the groups in `numbers`, in the order of shooting, and weaker as the gap grows."""
    shots: dict[tuple[str, ...], set[tuple[float, int]]] = defaultdict(set)
    times: set[tuple[float, int]] = set()
    for origin in contents.origins:
        image = contents.images[origin.image]
        if (group := numbers.get(image.group)) is None:
            continue
        if origin.series and origin.shot is not None:
            shots[origin.series, *sorted(origin.labels)].add(
                (origin.shot, group)
            )  # several classes share a series name
        if image.captured:
            times.add((datetime.fromisoformat(image.captured).replace(tzinfo=UTC).timestamp(), group))
    ties = [
        (first, second, max(1 / max(later - earlier, 0.5), _WEAKEST_IN_SERIES))
        for series in sorted(shots)
        for (earlier, first), (later, second) in pairwise(sorted(shots[series]))
    ]
    ties += [
        (first, second, _BURST_SECONDS / max(later - earlier, _BURST_SECONDS / 2))
        for (earlier, first), (later, second) in pairwise(sorted(times))
        if later - earlier <= _SECONDS_APART
    ]
    return [tie for tie in ties if tie[0] != tie[1]]
