import numpy as np
import pytest

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import Outputs, decode
from leafcurate.detectors.inference.voting import context_weight
from leafcurate.schemas.records import Object

HEALTHY, SICK = 0, 1


def shown(boxes, scores, weight=0.5):
    config = ModelConfig(model="", classes=["x/healthy", "x/rot"], imgsz=640, context_weight=weight)
    outputs = Outputs(np.array([boxes], np.float32), np.array([scores], np.float32))
    return decode(config, outputs, 0, (640, 640)).confident(0.1)


def class_of_last_leaf(own_scores, weight):
    boxes = [(60 * n, 0, 60 * n + 50, 50) for n in range(10)]
    found = shown(boxes, [(0.9, 0)] * 9 + [own_scores], weight)
    assert len(found.boxes) == 10
    return found.classes[found.boxes[:, 0].argmax()]


@pytest.mark.parametrize(
    ("own_scores", "weight", "named"),
    [((0.3, 0.5), 0.5, HEALTHY), ((0.3, 0.5), 0, SICK), ((0.01, 0.9), 0.5, SICK)],
)
def test_the_other_leaves_decide_a_doubtful_leaf_and_not_a_sure_one(own_scores, weight, named):
    assert class_of_last_leaf(own_scores, weight) == named


def test_guesses_at_one_leaf_are_averaged_and_its_neighbours_are_not():
    boxes = [(0, 0, 100, 100), (8, 0, 108, 100), (70, 0, 170, 100), (0, 6, 100, 106)]
    found = shown(boxes, [(0.6, 0), (0.2, 0), (0.5, 0), (0, 0.05)], weight=0)
    assert found.boxes == pytest.approx(np.array([(2, 0, 102, 100), (70, 0, 170, 100)]), abs=1e-3)


def test_a_photo_with_nothing_in_it_has_no_boxes():
    assert len(shown([(0, 0, 9, 9), (700, 700, 720, 720)], [(0, 0), (0.9, 0)]).boxes) == 0


@pytest.mark.parametrize(
    ("photos", "weight"),
    [
        (["aaa", "bb", "c"], 0.5),
        (["aa", "bb", "ab", "ab"], 0),
        (["ab", "abc"], 0),
        (["aa", "bb", "aa", "bb", "ab"], 0.3),
        (["a", "b", ""], 0),
        (["aa", "aaa", "b"], 0),
    ],
)
def test_the_labels_say_how_far_a_photo_has_one_class(photos, weight):
    assert context_weight([Object(label, (0, 0, 1, 1)) for label in photo] for photo in photos) == weight
