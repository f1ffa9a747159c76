"""Likely wrong labels: the boxes whose nearest neighbours, in an embedding, have another class."""

import numpy as np
from numpy.typing import NDArray

from leafcurate.reviewing.states import Queue
from leafcurate.schemas.records import Image, Object

# The weighted k-nearest-neighbour vote with which DINO's features are evaluated (Caron et al. 2021).
_NEIGHBOURS = 20
_TEMPERATURE = 0.07
_QUEUED_SHARE = 0.2  # of the boxes, at most: further down the ranking nearly all are right
_LEAST_QUEUED = 10
_SMOOTHING = 0.01  # so that a class with no vote at all is not infinitely doubtful
_BLOCK_CELLS = 2**25  # of the similarity matrix at a time: 128 MB


def votes_for(vectors: NDArray[np.floating], classes: NDArray[np.intp]) -> NDArray[np.float64]:
    """[box, class]: each class's share of the box's neighbours, the nearer counting more."""
    unit = vectors.astype(np.float32) - vectors.mean(0, dtype=np.float32)  # what all leaves share says nothing
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-9
    votes, count = np.zeros((len(unit), classes.max() + 1)), min(_NEIGHBOURS, len(unit) - 1)
    for rows in np.array_split(np.arange(len(unit)), len(unit) ** 2 // _BLOCK_CELLS + 1):
        likeness = unit[rows] @ unit.T
        likeness[np.arange(len(rows)), rows] = -np.inf
        nearest = np.argpartition(likeness, -count, axis=1)[:, -count:]
        weights = np.exp(np.take_along_axis(likeness, nearest, 1) / _TEMPERATURE)
        np.add.at(votes, (rows[:, None], classes[nearest]), weights / weights.sum(1, keepdims=True))
    return votes


def rank_boxes(labels: list[str], vectors: NDArray[np.floating]) -> list[tuple[int, str, float]]:
    """Every box, the most doubtful first, with the label that its neighbours prefer and their share for that."""
    names, classes = np.unique(labels, return_inverse=True)
    votes = votes_for(vectors, classes)
    own = votes[np.arange(len(votes)), classes]
    order = np.argsort(np.log(own + _SMOOTHING) - np.log(votes.max(1) + _SMOOTHING), kind="stable")
    return [(int(row), str(names[votes[row].argmax()]), float(votes[row].max())) for row in order]


def suspects(images: list[Image], vectors: NDArray[np.floating]) -> Queue:
    """`vectors` has a row for each box of the images, in order."""
    owners = [(image, item) for image in images for item in image.objects]
    if len(owners) < 2:
        return Queue({})
    reasons: dict[str, str] = {}
    suggested: dict[str, list[Object]] = {}
    ranked = rank_boxes([item.label for _, item in owners], vectors)
    for row, label, share in ranked[: max(round(len(ranked) * _QUEUED_SHARE), _LEAST_QUEUED)]:
        image, item = owners[row]
        if label != item.label and item.provenance != "review":
            reasons.setdefault(image.id, f"{label}? ({share:.0%} of its neighbours; labelled {item.label})")
            suggested.setdefault(image.id, []).append(Object(label, item.box, confidence=round(share, 2)))
    return Queue(reasons, suggested)
