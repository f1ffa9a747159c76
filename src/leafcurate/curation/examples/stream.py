"""The one stream of training examples. `train` draws its epochs from it, and `export` writes it out."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leafcurate.augment.recipe import Recipe
from leafcurate.augment.sample import Donors
from leafcurate.curation.examples.copies import donors_of, save_donors
from leafcurate.curation.examples.mix import (
    ENOUGH_FIELD_PHOTOS,
    Mix,
    default_lab_share,
    favouring_needed,
    sampling_rates,
)
from leafcurate.curation.examples.splits import Example
from leafcurate.schemas.errors import UsageError


class Draw(NamedTuple):
    row: int  # in the stream's examples
    copy: int  # 0 is the photo itself


class _Group(NamedTuple):
    """Examples that are drawn equally often."""

    name: str  # in the mix
    needed: bool  # lab photos of a class that has too few field photos


class ExampleStream:
    """The training photos and a recipe's copies of them, in the proportions of a mix."""

    def __init__(self, examples: list[Example], recipe: Recipe | None = None, mix: Mix | None = None) -> None:
        self.examples, self.recipe, self.mix = examples, recipe, mix or {}
        self._check_names()
        self._scarce_classes = _scarce_in_field(examples)
        self._groups = list(map(self._group_of, examples))
        self._first_copies = self._copies_in(0)
        self._sizes = [count + 1 for count in self._first_copies]
        self._counts = Counter[_Group]()
        for group, size in zip(self._groups, self._sizes, strict=True):
            self._counts[group] += size
        self._rates = self._choose_rates()

    def copies(self, epoch: int = 0) -> list[int]:
        """How many augmented copies each example has. An export writes those of epoch 0."""
        return self._copies_in(epoch) if epoch else self._first_copies

    def epoch(self, number: int, seed: int = 0) -> list[Draw]:
        """One epoch's draws, shuffled. A group that is over its share gives another part of itself each time."""
        by_group: dict[_Group, list[tuple[int, int]]] = defaultdict(list)
        for row, count in enumerate(self.copies(number)):
            by_group[self._groups[row]] += [(row, copy) for copy in range(count + 1)]
        draws = []
        for group, own in by_group.items():
            taken = self._taken(group)
            turns = np.random.default_rng(seed).permutation(len(own))
            draws += [own[turn] for turn in turns.take(range(number * taken, (number + 1) * taken), mode="wrap")]
        return [Draw(*draws[index]) for index in np.random.default_rng((seed, number)).permutation(len(draws))]

    def epoch_size(self) -> int:
        return sum(map(self._taken, self._counts))

    def repeats(self) -> list[int]:
        """How often a list must name each example, and each of its copies, to hold the mix and every photo in it."""
        rarest = min(filter(None, self._rates.values()), default=1.0)
        seen, repeats = Counter[_Group](), []
        for group in self._groups:
            times = self._rates[group] / rarest  # a fraction is spread evenly over the group
            repeats.append(round(times * (seen[group] + 1)) - round(times * seen[group]))
            seen[group] += 1
        return repeats

    def donors(self) -> Donors:
        """They follow the mix too, or lab photos would fill three tiles in four of a field photo's mosaic."""
        return donors_of(self.examples, self.repeats())

    def save_donors(self, folder: Path) -> Path:
        return save_donors(folder, self.examples, self.repeats())

    def shares(self) -> dict[str, float]:
        """What lab and field photos, and each source that the mix names, make up of the examples."""
        drawn: dict[str, float] = defaultdict(float)
        for example, group, size in zip(self.examples, self._groups, self._sizes, strict=True):
            for name in {group.name, example.domain}:
                drawn[name] += size * self._rates[group]
        total = sum(count * self._rates[group] for group, count in self._counts.items())
        return {name: round(drawn[name] / total, 3) for name in sorted(drawn)}

    def describe(self) -> str | None:
        """The mix in a sentence. None where all the photos are of one kind."""
        shares = self.shares()
        if len(shares) < 2:
            return None
        photos = Counter[str]()
        for example, group in zip(self.examples, self._groups, strict=True):
            photos.update({group.name, example.domain})
        parts = [f"{share:.0%} {name} ({photos[name]:,} photos)" for name, share in shares.items()]
        return f"Mix of the training examples: {', '.join(parts)}"

    def _copies_in(self, epoch: int) -> list[int]:
        return self.recipe.copies(self.examples, epoch) if self.recipe else [0] * len(self.examples)

    def _taken(self, group: _Group) -> int:
        return math.ceil(round(self._rates[group] * self._counts[group], 6))

    def _group_of(self, example: Example) -> _Group:
        named = example.source in self.mix and example.source not in ("lab", "field")
        needed = example.domain == "lab" and any(item.label in self._scarce_classes for item in example.objects)
        return _Group(example.source if named else example.domain, needed)

    def _check_names(self) -> None:
        known = {"lab", "field", *(example.source for example in self.examples)}
        for name in self.mix:
            if name not in known:
                raise UsageError(f"the mix names '{name}', but the training photos have {', '.join(sorted(known))}")

    def _choose_rates(self) -> dict[_Group, float]:
        rates = {}
        for name, rate in self._rates_by_name().items():
            needed, others = _Group(name, True), _Group(name, False)
            rates[needed], rates[others] = favouring_needed(rate, self._counts[needed], self._counts[others])
        return rates

    def _rates_by_name(self) -> dict[str, float]:
        """The default limit on lab photos holds unless the user's own shares leave no room for it."""
        counts = Counter[str]()
        for group, count in self._counts.items():
            counts[group.name] += count
        field_photos = sum(example.domain == "field" and bool(example.objects) for example in self.examples)
        for mix in ({"lab": default_lab_share(field_photos)} | self.mix, self.mix):
            rates = sampling_rates(counts, mix)
            if rates is not None:
                return rates
        if self.examples:
            raise UsageError("the mix limits every training photo, and its shares add up to less than 1")
        return {}


def _scarce_in_field(examples: list[Example]) -> set[str]:
    field_photos = Counter[str]()
    for example in examples:
        field_photos.update({item.label: example.domain == "field" for item in example.objects})
    return {label for label, count in field_photos.items() if count < ENOUGH_FIELD_PHOTOS}
