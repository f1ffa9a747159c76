"""A network names and boxes each leaf many times, from nearby anchors. Those guesses are better together than alone.

The functions on boxes and scores take one photo's anchors, most confident first.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from leafcurate.schemas.boxes import iou_matrix
from leafcurate.schemas.records import Object

Floats = NDArray[np.float32]

_MOST_VOTERS = 300  # the anchors after these are nearly all background
_SAME_GUESS_IOU = 0.6
# At a half, a leaf keeps its class where its doubt about it is less than that class's share of the photo.
_MOST_CONTEXT_WEIGHT = 0.5


def voted_boxes(boxes: Floats, scores: Floats) -> Floats:
    """Each box becomes the mean of the guesses at the same object (Gidaris and Komodakis 2015)."""
    voters, their_scores = boxes[:_MOST_VOTERS], scores[:_MOST_VOTERS]
    weights = (iou_matrix(voters, voters) > _SAME_GUESS_IOU) * (their_scores @ their_scores.T)
    means = weights @ voters / weights.sum(1, keepdims=True)
    return np.concatenate([means, boxes[_MOST_VOTERS:]], dtype=np.float32)


def scores_in_context(scores: Floats, weight: float) -> Floats:
    """Move each anchor's classes towards those of the whole photo. How sure it is of an object stays the same."""
    if not weight or not len(scores):
        return scores
    totals = scores.sum(1, keepdims=True)
    shares = scores / totals
    of_photo = np.average(shares[:_MOST_VOTERS], axis=0, weights=scores[:_MOST_VOTERS].max(1))
    return np.asarray(np.minimum(totals, 1) * ((1 - weight) * shares + weight * of_photo), np.float32)


def context_weight(photos: Iterable[list[Object]]) -> float:
    """How far the labels show that one photo's objects share their class: Fleiss' kappa, with the boxes as raters.

    It is 0 where classes mix freely within a photo, and where no photo has two boxes to compare.
    """
    agreements, prevalence = [], Counter[str]()
    for objects in photos:
        counts, boxes = Counter(item.label for item in objects), len(objects)
        if boxes > 1:
            agreements.append(sum(count * (count - 1) for count in counts.values()) / (boxes * (boxes - 1)))
            prevalence.update({label: count / boxes for label, count in counts.items()})
    if len(prevalence) < 2:
        return 0.0
    by_chance = sum((share / len(agreements)) ** 2 for share in prevalence.values())
    kappa = (float(np.mean(agreements)) - by_chance) / (1 - by_chance)
    return round(_MOST_CONTEXT_WEIGHT * max(kappa, 0), 3)
