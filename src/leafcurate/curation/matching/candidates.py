"""Pairs worth comparing, from sorted indexes of the fingerprints' bits: no image is compared with every other."""

from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np

from leafcurate.curation.matching.fingerprints import KEYPOINTS, Array

_ORDERS = 16  # each 32-bit word, from either end
_MOST_THREADS = 4  # each holds a sorted copy of the index
_SIGNATURE_WINDOW = 8  # how many neighbours in each sorted order are looked at
_DESCRIPTOR_WINDOW = 2
_SIGNATURE_BITS_OFF = 64
_DESCRIPTOR_BITS_OFF = 44
_LEAST_VOTES = 3
_PARTNERS = 12  # of each image, by votes; further copies are reached through these
_SAME_TURN = 16  # in 256ths


def candidate_pairs(prints: Array, is_new: Array, threads: int = 1) -> Array:
    """Rows of (first, second) positions in `prints`, each with at least one new image."""
    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as executor:
        pairs = np.concatenate([_by_signature(prints, is_new, executor), _by_keypoints(prints, is_new, executor)])
    return np.unique(np.sort(pairs, axis=1), axis=0)


def _near_codes(
    codes: Array, owners: Array, is_new: Array, bits_off: int, window: int, executor: Executor
) -> tuple[Array, Array]:
    """Pairs of 256-bit codes that differ in few bits. Such codes lie close when sorted by one of their words."""
    words = codes.view(np.uint64)
    first_words, positions = words[:, 0].copy(), np.arange(len(codes), dtype=np.uint64)

    def neighbours(index: int) -> Array:
        word = codes.view(np.uint32)[:, index // 2]
        # Sorting keys with their positions packed in is several times faster than argsort.
        keys = (word.byteswap() if index % 2 else word).astype(np.uint64) << np.uint64(32) | positions
        keys.sort()
        order = keys.astype(np.uint32)
        ordered, pairs = first_words.take(order), []
        for step in range(1, window + 1):
            near = np.flatnonzero(np.bitwise_count(ordered[step:] ^ ordered[:-step]) <= bits_off // 4)
            first, second = order[near], order[near + step]
            apart = np.bitwise_count(words.take(first, axis=0) ^ words.take(second, axis=0))
            close = apart[:, 1] + apart[:, 2] + apart[:, 3] <= bits_off - apart[:, 0]
            first, second = first[close].astype(np.int64), second[close].astype(np.int64)
            useful = (owners[first] != owners[second]) & (is_new[owners[first]] | is_new[owners[second]])
            pairs.append((np.minimum(first, second) << 32 | np.maximum(first, second))[useful])
        return np.concatenate(pairs)

    found = np.sort(np.concatenate(list(executor.map(neighbours, range(_ORDERS)))))
    found = found[np.diff(found, prepend=-1) > 0]
    return found >> 32, found & 0xFFFFFFFF


def _by_signature(prints: Array, is_new: Array, executor: Executor) -> Array:
    owners = np.repeat(np.arange(len(prints)), 8)
    first, second = _near_codes(
        prints["signatures"].reshape(-1, 32).copy(), owners, is_new, _SIGNATURE_BITS_OFF, _SIGNATURE_WINDOW, executor
    )
    return np.stack([owners[first], owners[second]], axis=1)


def _by_keypoints(prints: Array, is_new: Array, executor: Executor) -> Array:
    """Pairs with several near descriptors that agree on one mirroring and one turn."""
    present = np.broadcast_to(np.arange(KEYPOINTS) < prints["count"][:, None, None], (len(prints), 2, KEYPOINTS))
    owners, mirrored, slots = (axis.astype(np.int32) for axis in np.nonzero(present))
    first, second = _near_codes(
        prints["descriptors"][present], owners, is_new, _DESCRIPTOR_BITS_OFF, _DESCRIPTOR_WINDOW, executor
    )
    flipped = (mirrored[first] ^ mirrored[second]).astype(np.int64)
    # Both mirror images of one pair of keypoints are one vote.
    pair = owners[first].astype(np.int64) * len(prints) + owners[second]
    _, once = np.unique((pair * 2 + flipped) * KEYPOINTS + slots[first], return_index=True)
    first, second, pair, flipped = first[once], second[once], pair[once], flipped[once]
    angles = [prints["angles"][owners[side], slots[side]].astype(np.int64) for side in (first, second)]
    turn = np.where(flipped, angles[0] + angles[1], angles[0] - angles[1]) % 256
    # Each vote goes into two overlapping bins, so that no turn falls between bins.
    bins = [(turn // _SAME_TURN + shift) % (256 // _SAME_TURN) for shift in (0, 1)]
    ballots, votes = np.unique(np.concatenate([(pair * 2 + flipped) * 256 + b for b in bins]), return_counts=True)
    strong = np.flatnonzero(votes >= _LEAST_VOTES)
    ranked = ballots[strong[np.argsort(-votes[strong], kind="stable")]] // 512
    ranked = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
    return _best_partners(np.stack([ranked // len(prints), ranked % len(prints)], axis=1))


def _best_partners(ranked: Array) -> Array:
    """Keep the pairs that are among the first few of either image: a watermark would pair each bearer with all."""
    images = ranked.ravel()
    order = np.argsort(images, kind="stable")
    place = np.empty(len(images), np.int64)
    place[order] = np.arange(len(images)) - np.searchsorted(images[order], images[order])
    return ranked[place.reshape(-1, 2).min(axis=1, initial=_PARTNERS) < _PARTNERS]
