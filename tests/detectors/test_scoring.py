import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from leafcurate.converters import coco
from leafcurate.converters.entries import Exported
from leafcurate.curation.examples.splits import Context, Example
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation.figures import measure, resampled
from leafcurate.detectors.evaluation.scoring import coco_results, match
from leafcurate.detectors.inference.detections import Detections
from leafcurate.schemas.records import Object, Place

CLASSES = ["x/a", "x/b", "x/c"]
BOX = (10, 10, 50, 50)


def example(number, *objects):
    return Example(str(number), "", (400, 400), True, list(objects), [])


def detections(*rows):
    """Rows of box, score, class and, if any, the stage's number."""
    rows = sorted(rows, key=lambda row: -row[1])
    boxes, scores, classes = ([row[column] for row in rows] for column in range(3))
    stages = np.array([np.eye(3)[row[3]] if row[3:] else np.zeros(3) for row in rows]).reshape(-1, 3)
    return Detections(np.array(boxes, float).reshape(-1, 4), np.array(scores), np.array(classes, int), stages)


def noisy(count):
    rng, examples, found = np.random.default_rng(0), [], []
    for number in range(count):
        true = [
            (np.tile(rng.uniform(0, 300, 2), 2) + np.array([0, 0, 80, 60]), rng.integers(3))
            for _ in range(rng.integers(4))
        ]
        examples.append(
            example(number, *(Object(CLASSES[c], tuple(box), difficult=rng.random() < 0.2) for box, c in true))
        )
        rows = [(box + rng.normal(0, 7, 4), rng.random(), (c + (rng.random() < 0.3)) % 3) for box, c in true * 2]
        found.append(detections(*rows))
    return examples, found


def by_pycocotools(examples, found):
    truth = COCO()
    images = [
        Exported(path="", id="", split="val", width=400, height=400, objects=e.objects, group="") for e in examples
    ]
    truth.dataset = coco.document(CLASSES, images)
    for row, item in zip(truth.dataset["annotations"], (o for e in examples for o in e.objects), strict=True):
        row["iscrowd"] = int(item.difficult)
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(coco_results(found)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return [evaluation.stats[1], evaluation.stats[0]]


def test_a_resample_scores_what_pycocotools_gives_for_those_images_repeated():
    examples, found = noisy(40)
    matches, weights = match(CLASSES, examples, found), resampled([e.id for e in examples])[:3]
    assert [matches.score.map50, matches.score.map50_95] == pytest.approx(by_pycocotools(examples, found))
    ours = np.mean([own.figures(weights, 0.5) for own in matches.classes.values()], 0)[:, 3:]
    for row, counts in zip(ours, weights.astype(int), strict=True):
        drawn = np.repeat(np.arange(40), counts)
        assert row == pytest.approx(by_pycocotools([examples[i] for i in drawn], [found[i] for i in drawn]))


def test_a_group_is_resampled_whole():
    weights = resampled(["a", "b", "a", "c"])
    assert (weights[:, 0] == weights[:, 2]).all()
    assert (weights[:, 0] != weights[:, 1]).any()


def test_hundreds_of_boxes_in_one_photo_can_all_be_found():
    boxes = [(x, y, x + 10, y + 10) for x in range(0, 400, 20) for y in range(0, 400, 20)]
    crowded = example(0, *(Object("x/a", box) for box in boxes))
    assert match(CLASSES, [crowded], [detections(*((box, 0.9, 0) for box in boxes))]).score.map50 == pytest.approx(1)


def figures_of(*pairs):
    config = ModelConfig(model="", classes=CLASSES, confidence=0.5, stage_counts={"x/a": [1, 0, 5], "x/b": [0, 0, 3]})
    contexts = {e.id: Context(Place("lab" if e.id == "4" else "field", ""), e.id, [], None, None) for e, _ in pairs}
    return measure(config, *map(list, zip(*pairs, strict=True)), contexts).figures


def test_a_difficult_object_is_neither_a_miss_nor_a_false_alarm():
    crowd = Object("x/a", (100, 100, 300, 300), difficult=True)
    figures = figures_of(
        (example(0, Object("x/a", BOX), crowd), detections(((120, 120, 150, 150), 0.9, 0), (BOX, 0.8, 0))),
        (example(1, Object("x/b", BOX, difficult=True)), detections()),
    )
    assert [own.value for own in figures.headline.figures.values()] == pytest.approx([1] * 6)
    assert (figures.headline.boxes, list(figures.classes), np.sum(figures.confusion)) == (1, ["x/a"], 1)


def test_accuracy_counts_only_what_is_confident_enough_to_be_shown():
    pairs = [(example(n, Object("x/a", BOX)), detections((BOX, score, 0))) for n, score in enumerate((0.9, 0.01))]
    assert figures_of(*pairs).headline.figures["accuracy"].value == 0.5


def test_field_photos_with_drawn_boxes_alone_make_the_headline_and_model_boxes_never_score():
    lab = example(1, Object("x/a", BOX))
    lab.setting = "lab"
    others = [(e, detections((BOX, 0.9, 0))) for e in (lab, example(2, Object("x/a", BOX, provenance="model")))]
    figures = figures_of((example(0, Object("x/a", BOX)), detections()), *others)
    rows = figures.headline, figures.lab, figures.drawn
    assert [(row.images, row.figures["recall"].value) for row in rows] == [(1, 0), (1, 1), (2, 0.5)]
    assert (figures.automatic, figures_of(*others).photos) == (None, "lab photos with drawn boxes")


def test_figures_worked_out_by_hand():
    pairs = [
        (example(0, Object("x/a", BOX, "early")), detections((BOX, 0.9, 0, 0))),
        (example(1, Object("x/a", BOX, "late")), detections((BOX, 0.8, 1, 0))),
        (example(2, Object("x/b", BOX, "late")), detections((BOX, 0.7, 1, 2), ((200, 200, 250, 250), 0.6, 0, 2))),
        (example(3, Object("x/b", BOX, "late")), detections()),
        (example(4, Object("x/a", BOX, provenance="auto")), detections((BOX, 0.99, 0))),
    ]
    figures = figures_of(*pairs)
    values = {name: own.value for name, own in figures.headline.figures.items()}
    average = (51 / 101 + 0.5 * 51 / 101) / 2
    assert values == pytest.approx(
        {"precision": 0.5, "recall": 0.5, "f1": 0.5, "map50": average, "map50_95": average, "accuracy": 0.5}
    )
    assert (figures.headline.images, figures.automatic.figures["map50"].value) == (4, pytest.approx(1))
    assert list(figures.sources) == ["field: field photos with drawn boxes", "lab: photos with automatic boxes"]
    assert figures.confusion == [[1, 1, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]]
    assert figures.stages.confusion == [[1, 0, 0, 0], [0, 0, 0, 0], [1, 0, 1, 1]]
    assert (figures.stages.balanced_accuracy.value, figures.stages.majority_balanced_accuracy.value) == pytest.approx(
        (2 / 3, 0.5)
    )
