"""What `label` needs of a model, whichever kind it is: one scored box for each thing in a photo."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafcurate.curation.examples.splits import Example
from leafcurate.schemas.boxes import iou_matrix
from leafcurate.schemas.records import Labeller

Floats = NDArray[np.float64]

_SAME_OBJECT_IOU = 0.4  # on PlantDoc's val, 0.5 and 0.6 left more second boxes on one leaf
_LEAST_SCORE = 0.003  # fainter detections only cost time
_MOST_CANDIDATES = 3000  # in a photo that is searched by tiles; memory grows with their square
_NESTED_PENALTY = 0.7  # of the score of a box wholly inside or around a better one: a part of a leaf, or a cluster


class Candidates(NamedTuple):
    """The likeliest first."""

    boxes: Floats
    scores: Floats  # from 0 to 1

    def take(self, rows: Any) -> "Candidates":
        return Candidates(self.boxes[rows], self.scores[rows])


class Finder(NamedTuple):
    labeller: Labeller
    find: Callable[[Sequence[Example]], Iterator[Candidates]]
    classes: set[str]  # those of which it is known what a box encloses: a leaf, a fruit or a lesion
    usual_threshold: float  # for a proposed box, where val cannot set one
    notes: list[str]


def candidates_from(boxes: NDArray[Any], scores: NDArray[Any], classes: NDArray[Any]) -> Candidates:
    """From a model's detections. The photo's class is known, so every class counts as evidence of an object.

    A weak detector finds leaves far better than it names their diseases: on PlantDoc's val this gave an AP50 of 0.57,
    and the detections of the photo's own class alone 0.42.
    """
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _LEAST_SCORE)]
    joined: list[Floats] = []
    evidence = []
    while len(rows) and len(joined) < _MOST_CANDIDATES:
        same = iou_matrix(boxes[rows[0]], boxes[rows])[0] >= _SAME_OBJECT_IOU
        same[0] = True
        members, rows = rows[same], rows[~same]
        _, best_of_class = np.unique(classes[members], return_index=True)
        joined.append(np.average(boxes[members], axis=0, weights=scores[members]))
        evidence.append(1 - np.prod(1 - scores[members[best_of_class]]))
    found = _ranked(Candidates(np.reshape(joined, (-1, 4)), np.array(evidence, float)))
    if not evidence:
        return found
    # The photo shows at least one object, so where the model is unsure of its best, the others deserve more too.
    adjusted = found.scores / np.sqrt(found.scores[0]) * (1 - _NESTED_PENALTY * _nesting(found.boxes) ** 2)
    return _ranked(Candidates(found.boxes, adjusted))


def _ranked(found: Candidates) -> Candidates:
    return found.take(np.argsort(-found.scores, kind="stable"))


def _nesting(boxes: Floats) -> Floats:
    """For each box, its largest overlap with an earlier one, as a share of the smaller of the two."""
    areas, overlaps = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), iou_matrix(boxes, boxes)
    shared = overlaps / (1 + overlaps) * np.add.outer(areas, areas)
    return np.tril(shared / np.minimum.outer(areas, areas), -1).max(axis=1)
