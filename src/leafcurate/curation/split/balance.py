"""Dealing groups into parts so that every count is near its share, and few ties are cut."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafcurate.curation.resolve.groups import Components

Array = NDArray[Any]
SoftLink = tuple[int, int, float]  # two groups, and how likely they are to show one subject
FREE = -1

_TIE_COST = 2.5e-5  # as much as one count that is half a point off its share
_RARE = 20  # a smaller total cannot meet a share, and must not outweigh those that can
_SWAP_SAMPLE = 400
_LONG_RUN = 20
_MOST_ROUNDS = 3000
_NO_GAIN = -1e-7  # well clear of rounding, or swaps would go round in circles


def deal(
    counts: Array, importance: Array, shares: Sequence[float], ties: list[SoftLink], placed: Array, seed: int
) -> Array:
    """The part of each group. `counts` is groups by things counted; a group not FREE in `placed` stays there."""
    rng = np.random.default_rng(seed)
    scaled = counts * (importance / np.maximum(counts.sum(axis=0, dtype=float), _RARE)).astype(np.float32)
    targets = _targets(scaled, np.array(shares))
    # First whole runs of tied groups are dealt. Then single groups move, which cuts a run only where that pays.
    runs, begun = _runs(scaled / importance, np.array(shares), ties, placed, rng)
    roots, run_of = np.unique(runs, return_inverse=True)
    run_counts = np.zeros((len(roots), counts.shape[1]), np.float32)
    for column in range(counts.shape[1]):
        run_counts[:, column] = np.bincount(run_of, scaled[:, column])
    parts = _first_deal(run_counts, np.array(shares), begun[roots], rng)
    between_runs = [(run_of[a], run_of[b], strength) for a, b, strength in ties if run_of[a] != run_of[b]]
    parts = _Search(run_counts, targets, parts, begun[roots] == FREE, between_runs).improved(rng)[run_of]
    return _Search(scaled, targets, parts, placed == FREE, ties).improved(rng) if ties else parts


def _runs(
    fractions: Array, shares: Array, ties: list[SoftLink], placed: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each group's run, and its part so far. A run too large to go whole is cut into one stretch for each part."""
    tied = Components[int]()
    for first, second, _ in ties:
        if placed[first] == placed[second] == FREE:
            tied.join(first, second)
    members = defaultdict(list)
    for group in dict.fromkeys(group for tie in ties for group in tie[:2] if placed[group] == FREE):
        members[tied.find(group)].append(group)
    runs, parts, open_parts = np.arange(len(placed)), placed.copy(), np.flatnonzero(shares)
    for root, run in members.items():
        heaviest = fractions[run, fractions[run].sum(axis=0).argmax()]
        if len(run) < _LONG_RUN or heaviest.sum() <= shares[open_parts].min():
            runs[run] = root
            continue
        order = rng.permutation(open_parts)
        middles = (heaviest.cumsum() - heaviest / 2) / heaviest.sum()
        parts[run] = order[np.searchsorted(shares[order].cumsum()[:-1], middles)]
    return runs, parts


def _targets(counts: Array, shares: Array) -> Array:
    """Each part's due. What stands in enough groups is due at least once in every part."""
    totals = counts.sum(axis=0, dtype=float)
    smallest = np.min(counts, axis=0, where=counts > 0, initial=np.inf)
    least = np.where(np.count_nonzero(counts, axis=0) >= np.count_nonzero(shares), smallest, 0)
    due = np.maximum(np.outer(shares, totals), np.outer(shares > 0, least))
    due[shares.argmax()] -= due.sum(axis=0) - totals
    return due


def _first_deal(counts: Array, shares: Array, placed: Array, rng: np.random.Generator) -> Array:
    """Largest first, each to the part that keeps the shares so far, so that every part gets groups of every size."""
    parts, sizes = placed.copy(), np.einsum("gf,gf->g", counts, counts)
    surplus = np.array([counts[placed == part].sum(axis=0, dtype=float) for part in range(len(shares))])
    surplus -= np.outer(shares, surplus.sum(axis=0))
    closed = np.where(shares > 0, 0, np.inf)
    steps = np.eye(len(shares))[:, :, None] - shares[:, None]
    order = np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes)), kind="stable")
    for group in order[placed[order] == FREE].tolist():
        part = parts[group] = (surplus @ counts[group] - sizes[group] * shares + closed).argmin()
        surplus += steps[part] * counts[group]
    return parts


class _Search:
    """Moves and swaps that lower the squared error of the shares plus the cost of the cut ties."""

    def __init__(self, counts: Array, targets: Array, parts: Array, free: Array, ties: list[SoftLink]) -> None:
        self.counts, self.parts, self.free = counts, parts, free
        self.sizes = np.einsum("gf,gf->g", counts, counts)
        self.errors = (
            np.array([counts[parts == part].sum(axis=0, dtype=float) for part in range(len(targets))]) - targets
        )
        self.open_parts = np.flatnonzero(targets.any(axis=1)).tolist()
        self.neighbours: dict[int, list[tuple[int, float]]] = {}
        self.pull = np.zeros((len(counts), len(targets)))  # what each group's ties into each part are worth
        for first, second, strength in ties:
            for group, other in ((first, second), (second, first)):
                self.neighbours.setdefault(group, []).append((other, strength * _TIE_COST))
                self.pull[group, parts[other]] += strength * _TIE_COST

    def improved(self, rng: np.random.Generator) -> Array:
        for _ in range(_MOST_ROUNDS):
            costs = self._costs(np.arange(len(self.parts)))
            group, part = divmod(int(costs.argmin()), costs.shape[1])
            own, gain = int(self.parts[group]), min(costs[group, part], _NO_GAIN)
            # Passing groups along through a third part may do the same as this move without its new cut.
            cuts = costs[group, part] < _NO_GAIN and self.pull[group, own] > self.pull[group, part]
            detours = ((own, via, part) for via in self.open_parts if cuts and via not in (own, part))
            swaps = ((one, other, one) for one, other in combinations(self.open_parts, 2))
            if not (
                any(self._move_two(costs, route, gain, rng) for route in detours)
                or self._move_with_followers(group, part)
                or any(self._move_two(costs, route, gain, rng) for route in swaps)
            ):
                break
        return self.parts

    def _costs(self, groups: Array) -> Array:
        """Of moving each of these groups to each part."""
        counts = self.counts if len(groups) == len(self.counts) else self.counts[groups]
        strain = 2 * (counts @ self.errors.T.astype(np.float32)) - self.pull[groups]
        rows, own = np.arange(len(groups)), self.parts[groups]
        costs = np.full(strain.shape, np.inf)
        costs[:, self.open_parts] = (strain - (strain[rows, own] - 2 * self.sizes[groups])[:, None])[:, self.open_parts]
        costs[rows, own] = costs[~self.free[groups]] = np.inf
        return costs

    def _move(self, group: int, part: int) -> float:
        cost, old = self._costs(np.array([group]))[0, part], self.parts[group]
        self.errors[old] -= self.counts[group]
        self.errors[part] += self.counts[group]
        self.parts[group] = part
        for other, worth in self.neighbours.get(group, []):
            self.pull[other, old] -= worth
            self.pull[other, part] += worth
        return float(cost)

    def _move_with_followers(self, group: int, part: int) -> bool:
        """A cut slides along its run at no cost, so the neighbours follow for as long as that helps."""
        waiting, moved = [group], False
        while waiting:
            group = waiting.pop()
            if self._costs(np.array([group]))[0, part] < _NO_GAIN:
                self._move(group, part)
                waiting += [other for other, _ in self.neighbours.get(group, [])]
                moved = True
        return moved

    def _move_two(self, costs: Array, route: tuple[int, int, int], to_beat: float, rng: np.random.Generator) -> bool:
        """One group from the route's first part to its second, and another from the second to the third."""
        start, via, end = route
        ours, theirs = (self._sample(costs, part, towards, rng) for part, towards in pairwise(route))
        if not (len(ours) and len(theirs)):
            return False
        cancelled = (4 if end == start else 2) * self.counts[ours] @ self.counts[theirs].T
        joint = costs[ours, via][:, None] + costs[theirs, end] - cancelled
        row, column = divmod(int(joint.argmin()), len(theirs))
        first, second = int(ours[row]), int(theirs[column])
        if joint[row, column] >= to_beat:
            return False
        if self._move(first, via) + self._move(second, end) >= to_beat:  # the two were tied to each other
            self._move(first, start)
            self._move(second, via)
            return False
        for group, part in ((first, via), (second, end)):
            for other, _ in self.neighbours.get(group, []):
                self._move_with_followers(other, part)
        return True

    def _sample(self, costs: Array, part: int, towards: int, rng: np.random.Generator) -> Array:
        members = np.flatnonzero((self.parts == part) & self.free)
        if len(members) <= 2 * _SWAP_SAMPLE:
            return members
        cheapest = members[np.argsort(costs[members, towards], kind="stable")[:_SWAP_SAMPLE]]
        return np.concatenate([cheapest, rng.choice(members, _SWAP_SAMPLE, replace=False)])
