"""Pairs worth comparing, from the fingerprints' near codes: no image is compared with every other."""

import numpy as np

from leafcurate.curation.dedupe.fingerprints import KEYPOINTS, Array
from leafcurate.curation.dedupe.neighbours import MOST_CODES, near_codes

MOST_IMAGES = MOST_CODES // (2 * KEYPOINTS)
_SIGNATURE_WINDOW = 8
_DESCRIPTOR_WINDOW = 2
_SIGNATURE_BITS_OFF = 64
_DESCRIPTOR_BITS_OFF = 44
_LEAST_VOTES = 3
_PARTNERS = 12  # of each image, by votes; further copies are reached through these
_SAME_TURN = 16  # in 256ths
_VOTING_IMAGES = 1024  # at a time


def candidate_pairs(prints: Array, is_new: Array, threads: int = 1) -> Array:
    """Rows of (first, second) positions in `prints`, each with at least one new image."""
    pairs = np.concatenate([_by_signature(prints, is_new, threads), _by_keypoints(prints, is_new, threads)])
    return np.unique(pairs, axis=0)


def _halves(near: Array) -> tuple[Array, Array]:
    return (near >> 32).astype(np.int64), (near & 0xFFFFFFFF).astype(np.int64)


def _by_signature(prints: Array, is_new: Array, threads: int) -> Array:
    signatures = prints["signatures"]
    present = np.ones(signatures.shape[:2], bool)
    near = near_codes(signatures, present, is_new, _SIGNATURE_BITS_OFF, _SIGNATURE_WINDOW, threads)
    return np.stack(_halves(near), axis=1) // signatures.shape[1]


def _by_keypoints(prints: Array, is_new: Array, threads: int) -> Array:
    present = np.tile(np.arange(KEYPOINTS) < prints["count"][:, None], 2)
    descriptors = prints["descriptors"].reshape(len(prints), 2 * KEYPOINTS, 32)
    near = near_codes(descriptors, present, is_new, _DESCRIPTOR_BITS_OFF, _DESCRIPTOR_WINDOW, threads)
    starts = np.arange(0, present.size, _VOTING_IMAGES * 2 * KEYPOINTS, dtype=np.uint64)[1:]
    counted = [_votes(prints, block) for block in np.split(near, np.searchsorted(near, starts << 32))]
    pairs, votes = (np.concatenate(column) for column in zip(*counted, strict=True))
    ranked = pairs[np.argsort(-votes, kind="stable")]
    ranked = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
    return _best_partners(np.stack(np.divmod(ranked, len(prints)), axis=1))


def _votes(prints: Array, near: Array) -> tuple[Array, Array]:
    """Pairs of images with several near descriptors that agree on one mirroring and one turn, and how many."""
    first, second = _halves(near)
    pair = first // (2 * KEYPOINTS) * len(prints) + second // (2 * KEYPOINTS)
    flipped = (first ^ second) // KEYPOINTS & 1
    # Both mirror images of one pair of keypoints are one vote.
    _, once = np.unique((pair * 2 + flipped) * KEYPOINTS + first % KEYPOINTS, return_index=True)
    first, second, pair, flipped = first[once], second[once], pair[once], flipped[once]
    angles = [prints["angles"][side // (2 * KEYPOINTS), side % KEYPOINTS].astype(np.int64) for side in (first, second)]
    turn = np.where(flipped, angles[0] + angles[1], angles[0] - angles[1]) % 256
    # Each vote goes into two overlapping bins, so that no turn falls between bins.
    bins = [(turn // _SAME_TURN + shift) % (256 // _SAME_TURN) for shift in (0, 1)]
    ballots, votes = np.unique(np.concatenate([(pair * 2 + flipped) * 256 + b for b in bins]), return_counts=True)
    return ballots[votes >= _LEAST_VOTES] // 512, votes[votes >= _LEAST_VOTES]


def _best_partners(ranked: Array) -> Array:
    """Keep the pairs that are among the first few of either image: a watermark would pair each bearer with all."""
    images = ranked.ravel()
    order = np.argsort(images, kind="stable")
    place = np.empty(len(images), np.int64)
    place[order] = np.arange(len(images)) - np.searchsorted(images[order], images[order])
    return ranked[place.reshape(-1, 2).min(axis=1, initial=_PARTNERS) < _PARTNERS]
