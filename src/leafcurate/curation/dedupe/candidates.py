"""Pairs worth comparing, from the fingerprints' near codes: no image is compared with every other."""

import numpy as np

from leafcurate.curation.dedupe.fingerprints import KEYPOINTS, Array, turns_between
from leafcurate.curation.dedupe.neighbours import MOST_CODES, near_codes

MOST_IMAGES = MOST_CODES // (2 * KEYPOINTS)
# How many neighbours in each sorted order are tried, and how many of 256 bits may differ.
_SIGNATURE_WINDOW = 8
_DESCRIPTOR_WINDOW = 2
_SIGNATURE_BITS_OFF = 64
_DESCRIPTOR_BITS_OFF = 60  # a zoomed crop changes its descriptors this much
_LEAST_VOTES = 4  # keypoints that agree; three often do so by chance
_SAME_TURN = 16  # in 256ths
_VOTING_IMAGES = 1024  # at a time, to bound the memory


def ranked_candidates(prints: Array, is_new: Array, threads: int = 1) -> list[Array]:
    """For each index, rows of (first, second) positions in `prints`, likeliest first. Each pair has a new image."""
    return [_by_signature(prints, is_new, threads), _by_keypoints(prints, is_new, threads)]


def best_partners(ranked: Array, count: int) -> Array:
    """Which of the pairs are among the first `count` of either member."""
    members = ranked.ravel()
    order = np.argsort(members, kind="stable")
    place = np.empty(len(members), np.int64)
    place[order] = np.arange(len(members)) - np.searchsorted(members[order], members[order])
    return place.reshape(-1, 2).min(axis=1, initial=count) < count


def _ranked_once(pairs: Array, costs: Array, images: int) -> Array:
    """`pairs` are `first * images + second`."""
    ranked = pairs[np.argsort(costs, kind="stable")]
    _, first_places = np.unique(ranked, return_index=True)
    return np.stack(np.divmod(ranked[np.sort(first_places)], images), axis=1)


def _halves(near: Array) -> tuple[Array, Array]:
    return (near >> 32).astype(np.int64), (near & 0xFFFFFFFF).astype(np.int64)


def _by_signature(prints: Array, is_new: Array, threads: int) -> Array:
    signatures = prints["signatures"]
    present = np.ones(signatures.shape[:2], bool)
    near = near_codes(signatures, present, is_new, _SIGNATURE_BITS_OFF, _SIGNATURE_WINDOW, threads)
    (first, first_turn), (second, second_turn) = (np.divmod(half, signatures.shape[1]) for half in _halves(near))
    distances = np.bitwise_count(signatures[first, first_turn] ^ signatures[second, second_turn]).sum(axis=1)
    return _ranked_once(first * len(prints) + second, distances, len(prints))


def _by_keypoints(prints: Array, is_new: Array, threads: int) -> Array:
    present = np.tile(np.arange(KEYPOINTS) < prints["count"][:, None], 2)
    descriptors = prints["descriptors"].reshape(len(prints), 2 * KEYPOINTS, 32)
    near = near_codes(descriptors, present, is_new, _DESCRIPTOR_BITS_OFF, _DESCRIPTOR_WINDOW, threads)
    starts = np.arange(0, present.size, _VOTING_IMAGES * 2 * KEYPOINTS, dtype=np.uint64)[1:]
    counted = [_votes(prints, block) for block in np.split(near, np.searchsorted(near, starts << 32))]
    pairs, votes = (np.concatenate(column) for column in zip(*counted, strict=True))
    return _ranked_once(pairs, -votes, len(prints))


def _votes(prints: Array, near: Array) -> tuple[Array, Array]:
    """Pairs of images with several near descriptors that agree on one mirroring and one turn, and how many."""
    first, second = _halves(near)
    pair = first // (2 * KEYPOINTS) * len(prints) + second // (2 * KEYPOINTS)
    flipped = (first ^ second) // KEYPOINTS & 1
    # Both mirror images of one pair of keypoints are one vote.
    _, once = np.unique((pair * 2 + flipped) * KEYPOINTS + first % KEYPOINTS, return_index=True)
    first, second, pair, flipped = first[once], second[once], pair[once], flipped[once]
    angles = [prints["angles"][side // (2 * KEYPOINTS), side % KEYPOINTS] for side in (first, second)]
    turn = turns_between(angles[0], angles[1], flipped)
    # Each vote goes into two overlapping bins, so that no turn falls between bins.
    bins = [(turn // _SAME_TURN + shift) % (256 // _SAME_TURN) for shift in (0, 1)]
    ballots, votes = np.unique(np.concatenate([(pair * 2 + flipped) * 256 + b for b in bins]), return_counts=True)
    return ballots[votes >= _LEAST_VOTES] // 512, votes[votes >= _LEAST_VOTES]
