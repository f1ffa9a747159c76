"""Which classes and stages a model takes for which."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask

from leafcurate.curation.examples.splits import Example
from leafcurate.detectors.inference.detections import Detections
from leafcurate.schemas.records import STAGES

Counts = NDArray[np.int64]
_SAME_OBJECT_IOU = 0.5


def pair_boxes(true: ArrayLike, found: ArrayLike) -> dict[int, int]:
    """Whatever their classes. `found` is most confident first, and each takes the best true box that is left."""
    true, found = (np.asarray(corners, float).reshape(-1, 4) for corners in (true, found))
    if not len(true) or not len(found):
        return {}
    sized = [np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]) for corners in (found, true)]
    overlaps, pairs = mask.iou(*sized, [0] * len(true)), {}
    for row in np.flatnonzero(overlaps.max(1) >= _SAME_OBJECT_IOU):
        if overlaps[row, best := int(overlaps[row].argmax())] >= _SAME_OBJECT_IOU:
            pairs[best], overlaps[:, best] = int(row), 0
    return pairs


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
