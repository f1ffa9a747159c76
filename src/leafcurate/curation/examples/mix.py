"""The mix: the most that lab photos, field photos or one source may make up of the training examples."""

from collections import Counter
from collections.abc import Iterable, Mapping

from leafcurate.schemas.errors import UsageError

Mix = dict[str, float]  # `lab`, `field` or a source's name, and its largest share of the examples

# Drawn in proportion, 16,000 lab photos beside 300 field ones made a worse field detector than the 300 alone. A quarter
# leaves the field photos most of a short run's steps. benchmarks/field_mix.py measures it.
DEFAULT_LAB_SHARE = 0.25
# A handful of field photos must not fill three quarters of every batch: the model would learn them by heart.
MOST_SHARE_OF_ONE_PHOTO = 0.05
# An export lists its other photos this many times over at most, to thin out a large source.
_LEAST_SHARE = 0.01
# Lab photos add little to a class that has this many field photos, and are all that there is for one that has none.
ENOUGH_FIELD_PHOTOS = 15
_NEEDED_TIMES = 5  # as often as the other lab photos, those of a class with fewer are drawn


def parse_mix(stated: Mapping[str, float] | Iterable[str] | str | None) -> Mix:
    """From a mapping, or from texts such as `lab=0.5` and `plantvillage=10%`."""
    if isinstance(stated, Mapping):
        stated = [f"{name}={share}" for name, share in stated.items()]
    mix = {}
    for text in [stated] if isinstance(stated, str) else stated or []:
        name, _, number = text.rpartition("=")
        try:
            share = float(number[:-1]) / 100 if number.endswith("%") else float(number)
        except ValueError:
            share = -1
        if not name or not (share == 0 or _LEAST_SHARE <= share <= 1):
            raise UsageError(f"mix '{text}' must be NAME=SHARE, such as lab=0.5, with 0 or from {_LEAST_SHARE} to 1")
        mix[name] = share
    return mix


def default_lab_share(field_photos: int) -> float:
    return max(DEFAULT_LAB_SHARE, 1 - MOST_SHARE_OF_ONE_PHOTO * field_photos)


def sampling_rates(counts: Counter[str], mix: Mix) -> dict[str, float] | None:
    """The part of each group's examples that one epoch takes, so that no group is over its share.

    Groups that are under theirs are taken whole. None if no such group is left, so that the shares cannot be met.
    """
    limited: set[str] = set()
    while limited != counts.keys():
        whole = sum(count for name, count in counts.items() if name not in limited)
        epoch_size = whole / (1 - sum(mix[name] for name in limited))
        over = {name for name in counts.keys() - limited if counts[name] / epoch_size > mix.get(name, 1) + 1e-9}
        if not over:
            return {name: mix[name] * epoch_size / counts[name] if name in limited else 1.0 for name in counts}
        limited |= over
    return None


def favouring_needed(rate: float, needed: int, others: int) -> tuple[float, float]:
    """A group's sampling rate as one for its needed examples and one for the others. As many are drawn in all."""
    if not (needed and others):
        return rate, rate
    drawn = rate * (needed + others)
    of_needed = min(_NEEDED_TIMES * drawn / (_NEEDED_TIMES * needed + others), 1)
    return of_needed, (drawn - of_needed * needed) / others
