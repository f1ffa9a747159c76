"""Pairs worth comparing, from the fingerprints' near codes: no image is compared with every other."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import rustworkx

from leafcurate.curation.dedupe.fingerprints import KEYPOINTS, Array, turns_agree, turns_between
from leafcurate.curation.dedupe.neighbours import MOST_CODES, near_codes
from leafcurate.parallel.executors import thread_pool

MOST_IMAGES = MOST_CODES // (2 * KEYPOINTS)
# How many neighbours in each sorted order are tried, and how many of 256 bits may differ.
_SIGNATURE_WINDOW = 8
_DESCRIPTOR_WINDOW = 2
_SIGNATURE_BITS_OFF = 64
_DESCRIPTOR_BITS_OFF = 60  # a zoomed crop changes its descriptors this much
_LEAST_AGREEING_LINES = 3  # between matched keypoints; two often agree by chance
_LINES_OF_A_KEYPOINT = 2  # to the next ones in the order of their turns
_SHORTEST_LINE = 6  # pixels: one corner is found at several scales
_SAME_TURN = 16  # in 256ths
_VOTING_IMAGES = 256  # at a time, to bound the memory


def best_partners(ranked: Array, count: int) -> Array:
    """Which of the pairs are among the first `count` of either member."""
    members = ranked.ravel()
    order = np.argsort(members, kind="stable")
    place = np.empty(len(members), np.int64)
    place[order] = np.arange(len(members)) - np.searchsorted(members[order], members[order])
    return place.reshape(-1, 2).min(axis=1, initial=count) < count


def spanning(ranked: Array) -> Array:
    """Which of the pairs link two members that no pairs before them do, even through others."""
    graph: rustworkx.PyGraph[None, int] = rustworkx.PyGraph()
    graph.extend_from_weighted_edge_list(list(zip(*ranked.T.tolist(), range(len(ranked)), strict=True)))
    needed = np.zeros(len(ranked), bool)
    needed[[rank for _, _, rank in rustworkx.minimum_spanning_edges(graph, float)]] = True
    return needed


def _ranked_once(pairs: Array, costs: Array, images: int) -> Array:
    """`pairs` are `first * images + second`."""
    ranked = pairs[np.argsort(costs, kind="stable")]
    _, first_places = np.unique(ranked, return_index=True)
    return np.stack(np.divmod(ranked[np.sort(first_places)], images), axis=1)


def _halves(near: Array) -> tuple[Array, Array]:
    return (near >> 32).astype(np.int64), (near & 0xFFFFFFFF).astype(np.int64)


def by_signature(prints: Array, is_new: Array, threads: int) -> Array:
    """Rows of (first, second) positions in `prints`, likeliest first. Each pair has a new image."""
    signatures = prints["signatures"]
    present = np.ones(signatures.shape[:2], bool)
    near = near_codes(signatures, present, is_new, _SIGNATURE_BITS_OFF, _SIGNATURE_WINDOW, threads)
    (first, first_turn), (second, second_turn) = (np.divmod(half, signatures.shape[1]) for half in _halves(near))
    distances = np.bitwise_count(signatures[first, first_turn] ^ signatures[second, second_turn]).sum(axis=1)
    return _ranked_once(first * len(prints) + second, distances, len(prints))


def by_keypoints(prints: Array, is_new: Array, left_out: Sequence[int], threads: int) -> Array:
    """As `by_signature`, among all but the rows that are left out."""
    present = np.tile(np.arange(KEYPOINTS) < prints["count"][:, None], 2)
    present[left_out] = False
    descriptors = prints["descriptors"].reshape(len(prints), 2 * KEYPOINTS, 32)
    near = near_codes(descriptors, present, is_new, _DESCRIPTOR_BITS_OFF, _DESCRIPTOR_WINDOW, threads)
    starts = np.arange(0, present.size, _VOTING_IMAGES * 2 * KEYPOINTS, dtype=np.uint64)[1:]
    with thread_pool(threads) as executor:
        counted = list(executor.map(partial(_votes, prints), np.split(near, np.searchsorted(near, starts << 32))))
    pairs, votes = (np.concatenate(column) for column in zip(*counted, strict=True))
    return _ranked_once(pairs, -votes, len(prints))


def _votes(prints: Array, near: Array) -> tuple[Array, Array]:
    """Pairs of images whose near descriptors agree on one mirroring, one turn and their layout, and how many do."""
    first, second = _halves(near)
    pair = first // (2 * KEYPOINTS) * len(prints) + second // (2 * KEYPOINTS)
    flipped = (first ^ second) // KEYPOINTS & 1
    way = pair * 2 + flipped
    # Both mirror images of one pair of keypoints are one vote.
    keys, once = np.unique(way * KEYPOINTS + first % KEYPOINTS, return_index=True)
    once = once[_run_lengths(keys // KEYPOINTS) >= _LEAST_AGREEING_LINES]
    first, second, way = first[once], second[once], way[once]
    places = [(side // (2 * KEYPOINTS), side % KEYPOINTS) for side in (first, second)]
    turn = turns_between(prints["angles"][places[0]], prints["angles"][places[1]], way & 1)
    points = [prints["points"][place].astype(np.float32) for place in places]

    # The line between two true keypoints turns just as they do. The teeth of two leaves' edges match in any order.
    order = np.lexsort((turn, way))
    agreeing = []
    for step in range(1, _LINES_OF_A_KEYPOINT + 1):
        start, end = order[:-step], order[step:]
        alike = (way[start] == way[end]) & turns_agree(turn[start], turn[end], _SAME_TURN)
        start, end = start[alike], end[alike]
        lines = [side[end] - side[start] for side in points]
        directions = [np.arctan2(line[:, 1], line[:, 0]) * (128 / np.pi) for line in lines]
        long_enough = np.minimum(np.hypot(*lines[0].T), np.hypot(*lines[1].T)) >= _SHORTEST_LINE
        line_turn = turns_between(directions[0], directions[1], way[start] & 1)
        turned_alike = turns_agree(line_turn, turn[start], _SAME_TURN) & turns_agree(line_turn, turn[end], _SAME_TURN)
        agreeing.append(way[start][long_enough & turned_alike])
    ways, votes = np.unique(np.concatenate(agreeing), return_counts=True)
    enough = votes >= _LEAST_AGREEING_LINES
    return ways[enough] // 2, votes[enough]


def _run_lengths(ordered: Array) -> Array:
    """For each of the sorted values, how often it occurs."""
    counts = np.diff(np.flatnonzero(np.diff(ordered, prepend=-1, append=-1)))
    return np.repeat(counts, counts)
