"""Assigning groups to splits so that every count is near its share, and few soft links are cut.

A fold is a split here too. `counts` is always a matrix of groups by the things counted, such as a class's boxes.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from leafcurate.curation.resolve.components import group_names
from leafcurate.curation.split.local_search import Array, LocalSearch, SoftLink

UNASSIGNED = -1

_RARE_TOTAL = 20  # a smaller total cannot meet a share, and must not outweigh those that can
_LONG_CHAIN = 20  # groups; a shorter chain is left to the local search to cut
_SIZE_JITTER = 0.5  # sizes are shuffled within a factor of two, so that the seed changes the result


def assign_groups(
    counts: Array, importance: Array, shares: Sequence[float], links: list[SoftLink], fixed: Array, seed: int
) -> Array:
    """The number of each group's split. A group that is not UNASSIGNED in `fixed` stays where that puts it.

    Whole chains of linked groups are assigned first. Then single groups move, which cuts a chain only where that pays.
    """
    rng, wanted = np.random.default_rng(seed), np.array(shares)
    totals = np.maximum(counts.sum(axis=0, dtype=float), _RARE_TOTAL)
    weighted = counts * (importance / totals).astype(np.float32)
    targets = _targets(weighted, wanted)

    first_in_chain, begun = _chains(weighted / importance, wanted, links, fixed, rng)
    firsts, chain_of = np.unique(first_in_chain, return_inverse=True)
    chain_counts = np.zeros((len(firsts), counts.shape[1]), np.float32)
    for column in range(counts.shape[1]):
        chain_counts[:, column] = np.bincount(chain_of, weighted[:, column])
    chain_links = [(chain_of[a], chain_of[b], strength) for a, b, strength in links if chain_of[a] != chain_of[b]]
    chain_splits = _assign_greedily(chain_counts, wanted, begun[firsts], rng)
    chain_splits = LocalSearch(chain_counts, targets, chain_splits, begun[firsts] == UNASSIGNED, chain_links).run(rng)

    splits = chain_splits[chain_of]
    if not links:
        return splits
    return LocalSearch(weighted, targets, splits, fixed == UNASSIGNED, links).run(rng)


def _chains(
    fractions: Array, shares: Array, links: list[SoftLink], fixed: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The first group of each group's chain, and each group's split so far.

    A chain too large to go whole into the smallest split is cut into one unbroken stretch for each split.
    """
    first_in_chain, splits, open_splits = np.arange(len(fixed)), fixed.copy(), np.flatnonzero(shares)
    for chain in _linked_free_groups(links, fixed):
        heaviest_column = fractions[chain].sum(axis=0).argmax()
        weights = fractions[chain, heaviest_column]
        if len(chain) < _LONG_CHAIN or weights.sum() <= shares[open_splits].min():
            first_in_chain[chain] = min(chain)
            continue
        order = rng.permutation(open_splits)
        midpoints = (weights.cumsum() - weights / 2) / weights.sum()
        splits[chain] = order[np.searchsorted(shares[order].cumsum()[:-1], midpoints)]
    return first_in_chain, splits


def _linked_free_groups(links: list[SoftLink], fixed: Array) -> list[list[int]]:
    """Each chain's groups in the order of the links, which is the order of shooting."""
    chain_names = group_names((a, b) for a, b, _ in links if fixed[a] == fixed[b] == UNASSIGNED)
    chains = defaultdict(list)
    for group in dict.fromkeys(group for first, second, _ in links for group in (first, second)):
        if fixed[group] == UNASSIGNED:
            chains[chain_names.get(group, group)].append(group)
    return list(chains.values())


def _targets(counts: Array, shares: Array) -> Array:
    """The counts that each split should have. A thing found in enough groups is wanted at least once in every split."""
    totals = counts.sum(axis=0, dtype=float)
    smallest = np.min(counts, axis=0, where=counts > 0, initial=np.inf)
    in_enough_groups = np.count_nonzero(counts, axis=0) >= np.count_nonzero(shares)
    least = np.where(in_enough_groups, smallest, 0)
    targets = np.maximum(np.outer(shares, totals), np.outer(shares > 0, least))
    targets[shares.argmax()] -= targets.sum(axis=0) - totals  # the largest split gives up what the others gained
    return targets


def _assign_greedily(counts: Array, shares: Array, fixed: Array, rng: np.random.Generator) -> Array:
    """Largest first, each to the split that keeps the shares so far, so that every split gets groups of every size."""
    splits, sizes = fixed.copy(), np.einsum("gf,gf->g", counts, counts)
    surplus = np.array([counts[fixed == split].sum(axis=0, dtype=float) for split in range(len(shares))])
    surplus -= np.outer(shares, surplus.sum(axis=0))
    barred = np.where(shares > 0, 0, np.inf)
    # How one count given to a split changes the surplus of each split.
    change = np.eye(len(shares))[:, :, None] - shares[:, None]
    order = np.argsort(-sizes * rng.uniform(_SIZE_JITTER, 1, len(sizes)), kind="stable")
    for group in order[fixed[order] == UNASSIGNED].tolist():
        split = (surplus @ counts[group] - sizes[group] * shares + barred).argmin()
        splits[group] = split
        surplus += change[split] * counts[group]
    return splits
