"""Detections against labels. pycocotools matches them and gives the mAP; the rest is read from its matches."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from leafcurate.curation.examples.splits import Example
from leafcurate.detectors.config import DEFAULT_CONFIDENCE
from leafcurate.detectors.inference.detections import Detections

Array = NDArray[np.float64]
RECALLS = np.linspace(0, 1, 101)
EVALUATOR = "pycocotools"
_COCO_MOST_PER_CLASS = 100
_CONFIDENCES = np.arange(1, 96) / 100  # a briefly trained model is sure of nothing, and its best may be very low


class Score(Struct):
    images: int
    boxes: int
    map50: float
    map50_95: float


class ClassMatches(NamedTuple):
    """One class's detections over all the images, most confident first."""

    image: NDArray[np.intp]
    scores: Array
    hits: NDArray[np.bool_]  # at IoU 0.5, 0.55 ... 0.95, for each detection
    ignored: NDArray[np.bool_]  # likewise: it lies on a difficult object, so it is neither right nor wrong
    boxes: NDArray[np.intp]  # how many true boxes each image has

    def precisions(self, weights: Array, overlap: int) -> Array:
        """COCO's precision at each of its 101 recalls, with each image counted `weights` times."""
        return self._precisions(weights[None], self._counted(weights[None], overlap), overlap)[0]

    def _counted(self, weights: Array, overlap: int) -> Array:
        """How many detections have been shown, up to each."""
        return np.cumsum(np.where(self.ignored[overlap], 0, weights[:, self.image]), 1)

    def _precisions(self, weights: Array, counted: Array, overlap: int) -> Array:
        # Only a hit can raise the precision or the recall, and hits are few.
        hits = np.flatnonzero(self.hits[overlap])
        found = np.cumsum(weights[:, self.image[hits]], 1)
        precision = np.pad(found / np.maximum(counted[:, hits], 1), ((0, 0), (0, 1)))
        recall = found / np.maximum(weights @ self.boxes, 1)[:, None]
        reached = np.array([row.searchsorted(RECALLS) for row in recall])
        return np.take_along_axis(np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1], reached, 1)

    def at_confidence(self, weights: Array, confidence: float) -> Array:
        """Precision, recall and F1 for each row of weights."""
        sure = (self.scores >= confidence) & ~self.ignored[0]
        found, shown = (weights[:, self.image[rows]].sum(1) for rows in (sure & self.hits[0], sure))
        true = weights @ self.boxes
        return np.stack([found / np.maximum(total, 0.5) for total in (shown, true, (shown + true) / 2)], 1)

    def figures(self, weights: Array, confidence: float) -> Array:
        """Those three, AP50 and AP50-95 for each row of weights. NaN where it draws no box of the class."""
        counted, areas = self._counted(weights, 0), np.empty((len(self.hits), len(weights)))
        for overlap in range(len(self.hits)):
            if overlap and self.ignored.any():
                counted = self._counted(weights, overlap)
            areas[overlap] = self._precisions(weights, counted, overlap).mean(1)
        figures = np.column_stack([self.at_confidence(weights, confidence), areas[0], areas.mean(0)])
        return np.where((weights @ self.boxes > 0)[:, None], figures, np.nan)


class Matches(NamedTuple):
    score: Score
    classes: dict[str, ClassMatches]  # those with a true box

    def best_confidence(self) -> float:
        """The threshold with the best mean F1."""
        once, thresholds = np.ones((1, self.score.images)), _CONFIDENCES
        sums = [sum(own.at_confidence(once, t)[0, 2] for own in self.classes.values()) for t in thresholds]
        best = thresholds[np.isclose(sums, max(sums))]
        return float(best[len(best) // 2]) if max(sums) else DEFAULT_CONFIDENCE


def match(classes: list[str], examples: Sequence[Example], detections: Sequence[Detections]) -> Matches:
    """`classes` names the detections' class numbers. A true label that it lacks is never found."""
    classes = [*classes, *sorted({item.label for example in examples for item in example.objects} - {*classes})]
    evaluation = _evaluate(classes, examples, detections)
    found = {}
    for class_id, label in enumerate(classes):
        entries = evaluation.evalImgs[class_id * len(examples) : (class_id + 1) * len(examples)]
        boxes = np.array([np.count_nonzero(entry["gtIgnore"] == 0) if entry else 0 for entry in entries])
        if boxes.any():
            image = np.repeat(np.arange(len(entries)), [len(entry["dtIds"]) if entry else 0 for entry in entries])
            scores = np.concatenate([entry["dtScores"] for entry in entries if entry])
            ignored = np.hstack([entry["dtIgnore"] for entry in entries if entry]).astype(bool)
            hits = (np.hstack([entry["dtMatches"] for entry in entries if entry]) > 0) & ~ignored
            order = np.argsort(-scores, kind="stable")
            found[label] = ClassMatches(image[order], scores[order], hits[:, order], ignored[:, order], boxes)
    precisions = evaluation.eval["precision"][:, :, [label in found for label in classes]]
    maps = (float(precisions[0].mean()), float(precisions.mean())) if found else (0.0, 0.0)
    true_boxes = sum(int(own.boxes.sum()) for own in found.values())
    return Matches(Score(len(examples), true_boxes, *maps), found)


def _evaluate(classes: list[str], examples: Sequence[Example], detections: Sequence[Detections]) -> COCOeval:
    truth, results = COCO(), COCO()
    truth.dataset = coco_truth(classes, examples)
    results.dataset = truth.dataset | {"annotations": coco_results(detections)}
    for dataset in (truth.dataset, results.dataset):
        for number, row in enumerate(dataset["annotations"], 1):  # as loadRes would, which fails on no results
            row |= {"id": number, "area": row["bbox"][2] * row["bbox"][3]}
    with redirect_stdout(io.StringIO()):
        truth.createIndex()
        results.createIndex()
        evaluation = COCOeval(truth, results, "bbox")
        evaluation.params.areaRng, evaluation.params.areaRngLbl = evaluation.params.areaRng[:1], ["all"]
        # COCO's limit would cap the recall on a photo with hundreds of lesions.
        evaluation.params.maxDets = [max(_COCO_MOST_PER_CLASS, *(2 * len(e.objects) for e in examples))]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


def coco_results(detections: Sequence[Detections]) -> list[dict[str, object]]:
    return [
        {"image_id": image_id, "category_id": class_id + 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
        for image_id, found in enumerate(detections, 1)
        for (x1, y1, x2, y2), score, class_id in zip(*(column.tolist() for column in found[:3]), strict=True)
    ]


def coco_truth(classes: list[str], examples: Sequence[Example]) -> dict[str, Any]:
    """A difficult object is a crowd to pycocotools, which then ignores it and whatever is detected inside it."""
    class_ids = {label: number for number, label in enumerate(classes, 1)}
    annotations = []
    for image_id, example in enumerate(examples, 1):
        for item in example.objects:
            x1, y1, x2, y2 = item.box
            row = {"image_id": image_id, "category_id": class_ids[item.label], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            annotations.append(row | {"iscrowd": int(item.difficult)})
    return {
        "images": [{"id": number} for number in range(1, len(examples) + 1)],
        "categories": [{"id": number} for number in class_ids.values()],
        "annotations": annotations,
    }
