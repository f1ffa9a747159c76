"""Which classes and stages a model takes for which."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from leafcurate.curation.examples.splits import Example
from leafcurate.detectors.inference.detections import Detections
from leafcurate.schemas.boxes import area, intersection, match_boxes
from leafcurate.schemas.records import STAGES

Counts = NDArray[np.int64]
_SAME_OBJECT_IOU = 0.5  # as in mAP50


def pair_boxes(true: ArrayLike, found: ArrayLike) -> dict[int, int]:
    """{true: found}, whatever their classes. `found` is most confident first."""
    return match_boxes(found, true, _SAME_OBJECT_IOU, ranked=True)


def without_difficult(classes: list[str], example: Example, found: Detections) -> tuple[Example, Detections]:
    """As pycocotools sees them: no difficult object, and no detection that found nothing else and lies in one."""
    difficult = [item for item in example.objects if item.difficult]
    if not difficult:
        return example, found
    scored = [item for item in example.objects if not item.difficult]
    paired, rows = set(pair_boxes([item.box for item in scored], found.boxes).values()), []
    for row, (box, class_id) in enumerate(zip(found.boxes.tolist(), found.classes, strict=True)):
        inside = [area(intersection(box, item.box)) for item in difficult if item.label == classes[class_id]]
        if row in paired or max(inside, default=0) < _SAME_OBJECT_IOU * area(box):
            rows.append(row)
    return replace(example, objects=scored), found.take(np.array(rows, np.intp))


def class_confusion(labels: list[str], examples: Sequence[Example], shown: Sequence[Detections]) -> Counts:
    """[true, predicted], with the background last. `labels` starts with the detections' own classes."""
    counts, index = np.zeros((len(labels) + 1, len(labels) + 1), np.int64), {label: i for i, label in enumerate(labels)}
    for example, found in zip(examples, shown, strict=True):
        pairs = pair_boxes([item.box for item in example.objects], found.boxes)
        for number, item in enumerate(example.objects):
            counts[index[item.label], found.classes[pairs[number]] if number in pairs else -1] += 1
        np.add.at(counts[-1], np.delete(found.classes, list(pairs.values())), 1)
    return counts


def stage_confusion(example: Example, found: Detections) -> Counts:
    """[true, predicted] for the boxes with a stated stage, at any confidence. The last column is "not found"."""
    counts, staged = np.zeros((len(STAGES), len(STAGES) + 1), np.int64), found.take(found.stages.any(1)).confident(0)
    pairs = pair_boxes([item.box for item in example.objects], staged.boxes)
    for number, item in enumerate(example.objects):
        if item.stage:
            counts[STAGES.index(item.stage), staged.stages[pairs[number]].argmax() if number in pairs else -1] += 1
    return counts


def majority_confusion(example: Example, stage_counts: dict[str, list[int]]) -> Counts:
    """For a guess that is told each box and its disease, and names that disease's commonest stage in training."""
    counts = np.zeros((len(STAGES), len(STAGES) + 1), np.int64)
    overall = np.sum(list(stage_counts.values()), axis=0)
    for item in example.objects:
        if item.stage:
            counts[STAGES.index(item.stage), np.argmax(stage_counts.get(item.label, overall))] += 1
    return counts


def balanced_accuracy(counts: NDArray[np.number]) -> float:
    """The mean recall of the stages that occur."""
    totals = counts.sum(1)
    return float((counts.diagonal()[totals > 0] / totals[totals > 0]).mean()) if totals.any() else np.nan
