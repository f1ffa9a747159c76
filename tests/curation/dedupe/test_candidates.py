import numpy as np

from leafcurate.curation.dedupe.candidates import best_partners, by_keypoints, by_signature, spanning
from leafcurate.curation.dedupe.fingerprints import FINGERPRINT, KEYPOINTS


def proposed(prints, is_new):
    rankings = by_signature(prints, is_new, 2), by_keypoints(prints, is_new, [], 2)
    return sorted(map(tuple, np.concatenate(rankings).tolist()))


def test_the_index_finds_the_same_partners_for_a_few_newcomers_as_for_all():
    rng, prints = np.random.default_rng(0), np.zeros(1500, FINGERPRINT)
    for field in ("signatures", "descriptors"):
        prints[field] = rng.integers(0, 256, prints[field].shape, np.uint8)
    prints["count"], prints["points"] = KEYPOINTS, rng.uniform(0, 160, prints["points"].shape)
    pairs = [(number, 1499 - number) for number in range(0, 700, 50)]
    for original, copy in pairs:
        noise = np.packbits(rng.random((2, KEYPOINTS, 256)) < 0.06, axis=2)
        prints["descriptors"][copy] = prints["descriptors"][original] ^ noise
        prints["points"][copy] = 0.7 * prints["points"][original] + 20
    assert proposed(prints, np.ones(1500, bool)) == pairs
    assert proposed(prints, np.arange(1500) > 1300) == pairs[:4]


def test_a_pair_is_chosen_if_it_is_among_the_best_of_either_member():
    ranked = np.array([(0, 1), (0, 2), (1, 2), (0, 3)])
    assert best_partners(ranked, 1).tolist() == [True, True, False, True]


def test_the_earliest_pairs_that_link_everything_span():
    ranked = np.array([(0, 1), (1, 2), (0, 2), (5, 6), (1, 0), (3, 3), (2, 6)])
    assert spanning(ranked).tolist() == [True, True, False, True, False, False, True]
