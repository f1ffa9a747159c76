"""The rules of `label` alone, on made-up detections."""

import numpy as np
import pytest

from leafcurate.detectors.labelling.acceptance import choose_rule
from leafcurate.detectors.labelling.finder import Candidates, candidates_from
from leafcurate.schemas.records import Object

LATE, EARLY = "tomato/late_blight", "tomato/early_blight"
PLACES = [(20 * index, 0, 20 * index + 10, 10) for index in range(5)]


def found(*scores):
    return Candidates(np.array(PLACES[: len(scores)], float).reshape(-1, 4), np.array(scores, float))


def drawn(*places, label=LATE):
    return [Object(label, PLACES[place]) for place in places]


def rule_from(*photos):
    return choose_rule(*zip(*photos, strict=True), usual_threshold=0.25)


EASY = (found(0.9, 0.05), drawn(0))
# Three middling boxes, of which one is right.
CROWDED = [(found(0.9, 0.4, 0.4, 0.4), drawn(0, place)) for place in (1, 2, 3)]


def test_a_photo_that_may_lack_a_box_waits_however_sure_its_best_box_is():
    rule = rule_from(*[EASY] * 15, *CROWDED * 10)
    assert rule.on_val == (15, 1, 1)
    assert rule.doubt_about(found(0.9, 0.05)) is None
    assert rule.doubt_about(found(0.99, 0.4, 0.4)) == "a box may be wrong or missing"
    assert rule.doubt_about(found()) == "the model found nothing to box"
    assert rule.boxes_of(found(0.99, 0.9, 0.4)).scores.tolist() == [0.99, 0.9]
    assert rule.boxes_of(found(0.02, 0.01)).scores.tolist() == [0.02]


@pytest.mark.parametrize(
    ("photos", "accepts"),
    [
        ([EASY] * 10, True),
        ([EASY] * 9, False),
        ([EASY] * 9 + [(found(0.9), drawn(1))], False),  # nine in ten may be luck
        ([EASY] * 90 + [(found(0.9), drawn(1))] * 10, True),
        ([EASY] * 780 + [(found(0.9), drawn(1))] * 220, False),
        ([(found(0.9), drawn(0, 1))] * 50, False),  # every box is right, but half are missing
        ([(found(0.9, 0.9, 0.9), drawn(0, 1) + drawn(2, label=EARLY))] * 50, False),
        ([(found(), drawn(0))] * 50, False),
    ],
)
def test_nothing_is_accepted_unless_val_shows_the_boxes_to_be_right_and_complete(photos, accepts):
    assert (rule_from(*photos).doubt_about(photos[0][0]) is None) == accepts


def test_every_class_counts_as_evidence_of_one_object_and_a_part_of_it_is_marked_down():
    leaf, other, part = (0, 0, 40, 40), (60, 0, 100, 40), (5, 5, 20, 20)
    boxes, scores = np.array([other, part, leaf, leaf, leaf], float), np.array([0.4, 0.45, 0.3, 0.3, 0.2])
    candidates = candidates_from(boxes, scores, np.array([0, 0, 0, 1, 1]))
    assert candidates.boxes == pytest.approx(np.array([leaf, other, part]))
    assert candidates.scores[0] == pytest.approx((1 - 0.7 * 0.7) ** 0.5)
    assert not len(candidates_from(np.empty((0, 4)), np.empty(0), np.empty(0)).scores)
