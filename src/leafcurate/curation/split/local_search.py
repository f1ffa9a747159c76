"""Improving an assignment of groups to splits, a move or a swap at a time."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SoftLink = tuple[int, int, float]  # two groups, and how likely they are to show one subject

_CUT_COST = 2.5e-5  # of one soft link: as much as one count that is half a point off its share
_SWAP_SAMPLE = 400  # swaps are tried among so many of the cheapest groups and as many at random, as all pairs cost n²
_MOST_ROUNDS = 3000  # bounds the time; the last rounds gain next to nothing
_NO_GAIN = -1e-7  # well clear of rounding, or swaps would go round in circles


class LocalSearch:
    """Lowers the squared error of the splits' counts, plus the cost of the soft links that run between splits."""

    def __init__(self, counts: Array, targets: Array, splits: Array, movable: Array, links: list[SoftLink]) -> None:
        self.counts, self.splits, self.movable = counts, splits, movable
        self.sizes = np.einsum("gf,gf->g", counts, counts)
        reached = np.array([counts[splits == split].sum(axis=0, dtype=float) for split in range(len(targets))])
        self.errors = reached - targets
        self.open_splits = np.flatnonzero(targets.any(axis=1)).tolist()
        self.neighbours: dict[int, list[tuple[int, float]]] = defaultdict(list)
        self.link_worth = np.zeros((len(counts), len(targets)))  # of each group's links into each split
        for first, second, strength in links:
            for group, other in ((first, second), (second, first)):
                self.neighbours[group].append((other, strength * _CUT_COST))
                self.link_worth[group, splits[other]] += strength * _CUT_COST

    def run(self, rng: np.random.Generator) -> Array:
        for _ in range(_MOST_ROUNDS):
            if not self._improve(rng):
                break
        return self.splits

    def _improve(self, rng: np.random.Generator) -> bool:
        """Make the best single move, or else a swap. False if neither gains anything."""
        costs = self._costs(np.arange(len(self.splits)))
        group, target = divmod(int(costs.argmin()), costs.shape[1])
        current, to_beat = int(self.splits[group]), min(costs[group, target], _NO_GAIN)
        gains = costs[group, target] < _NO_GAIN
        cuts_a_link = self.link_worth[group, current] > self.link_worth[group, target]
        if gains and cuts_a_link:
            # Passing groups along through a third split may do the same as this move, without its new cut.
            for via in self.open_splits:
                if via not in (current, target) and self._move_two(costs, (current, via, target), to_beat, rng):
                    return True
        if self._move_with_neighbours(group, target):
            return True
        for one, other in combinations(self.open_splits, 2):
            if self._move_two(costs, (one, other, one), to_beat, rng):
                return True
        return False

    def _costs(self, groups: Array) -> Array:
        """Of moving each of these groups to each split."""
        counts = self.counts if len(groups) == len(self.counts) else self.counts[groups]  # no copy of the whole
        rows, current = np.arange(len(groups)), self.splits[groups]
        # Adding c to an error e costs 2ec + c², and taking it from one saves 2ec - c².
        entering = 2 * (counts @ self.errors.T.astype(np.float32)) - self.link_worth[groups]
        leaving = entering[rows, current] - 2 * self.sizes[groups]
        costs = np.full(entering.shape, np.inf)
        costs[:, self.open_splits] = (entering - leaving[:, None])[:, self.open_splits]
        costs[rows, current] = np.inf
        costs[~self.movable[groups]] = np.inf
        return costs

    def _cost(self, group: int, target: int) -> float:
        return float(self._costs(np.array([group]))[0, target])

    def _move(self, group: int, target: int) -> float:
        """Returns what the move cost."""
        cost, current = self._cost(group, target), self.splits[group]
        self.errors[current] -= self.counts[group]
        self.errors[target] += self.counts[group]
        self.splits[group] = target
        for other, worth in self.neighbours[group]:
            self.link_worth[other, current] -= worth
            self.link_worth[other, target] += worth
        return cost

    def _move_with_neighbours(self, group: int, target: int) -> bool:
        """A cut slides along its chain at no cost, so the neighbours follow for as long as that helps."""
        waiting, moved = [group], False
        while waiting:
            group = waiting.pop()
            if self._cost(group, target) < _NO_GAIN:
                self._move(group, target)
                waiting += [other for other, _ in self.neighbours[group]]
                moved = True
        return moved

    def _move_two(self, costs: Array, route: tuple[int, int, int], to_beat: float, rng: np.random.Generator) -> bool:
        """One group from the route's first split to its second, and another from the second to the third."""
        start, via, end = route
        firsts, seconds = self._candidates(costs, start, via, rng), self._candidates(costs, via, end, rng)
        if not (len(firsts) and len(seconds)):
            return False
        # What one group takes from a split the other brings: in the middle split, and in a swap in both.
        cancelled = (4 if end == start else 2) * self.counts[firsts] @ self.counts[seconds].T
        joint = costs[firsts, via][:, None] + costs[seconds, end] - cancelled
        row, column = divmod(int(joint.argmin()), len(seconds))
        if joint[row, column] >= to_beat:
            return False
        first, second = int(firsts[row]), int(seconds[column])
        true_cost = self._move(first, via) + self._move(second, end)
        if true_cost >= to_beat:  # the two were linked to each other
            self._move(first, start)
            self._move(second, via)
            return False
        for group, target in ((first, via), (second, end)):
            for other, _ in self.neighbours[group]:
                self._move_with_neighbours(other, target)
        return True

    def _candidates(self, costs: Array, current: int, target: int, rng: np.random.Generator) -> Array:
        members = np.flatnonzero((self.splits == current) & self.movable)
        if len(members) <= 2 * _SWAP_SAMPLE:
            return members
        cheapest = members[np.argsort(costs[members, target], kind="stable")[:_SWAP_SAMPLE]]
        return np.concatenate([cheapest, rng.choice(members, _SWAP_SAMPLE, replace=False)])
