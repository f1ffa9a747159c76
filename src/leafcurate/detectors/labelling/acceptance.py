"""Which boxes are kept, and which photos are accepted without a person's look. Drawn val photos decide both.

An object that is left without a box teaches a detector that it is background. So a photo is judged whole: by the
share of its kept boxes and its objects that are expected to match, given how often each score was right on val.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafcurate.detectors.labelling.finder import Candidates, Floats
from leafcurate.schemas.boxes import match_boxes
from leafcurate.schemas.records import Object

PROMISED_PRECISION = 0.75  # on other photos like val's
LEAST_PRECISION = 0.8  # on val itself, which flatters the rule that was chosen on it
LEAST_RECALL = 0.75
_LEAST_VAL_PHOTOS = 10  # accepted ones: among fewer, some rule always looks good
_ONE_SIDED_95_PERCENT = 1.645  # standard errors
_MATCH_IOU = 0.5
_BOX_CHANCES = (0.5, 0.45, 0.55, 0.4, 0.6, 0.7, 0.8)  # tried in this order, of which the first wins a draw


class Agreement(NamedTuple):
    """Of the accepted val photos' boxes with the drawn ones."""

    photos: int
    precision: float
    recall: float


class Calibration(NamedTuple):
    """The chance that a box of each score is right, which never falls as the score rises."""

    scores: Floats
    chances: Floats

    def threshold_for(self, chance: float) -> float:
        """Halfway from the last score that falls short of it, or above every score if none reaches it."""
        first = int(np.searchsorted(self.chances, chance))
        return float(self.scores[max(first - 1, 0) : first + 1].mean()) if first < len(self.scores) else math.inf

    def completeness(self, found: Candidates, threshold: float) -> float:
        """Boxes expected to be right, over the kept boxes and the objects expected to be missed."""
        chances, kept = np.interp(found.scores, self.scores, self.chances), found.scores >= threshold
        return float(chances[kept].sum() / (kept.sum() + chances[~kept].sum())) if kept.any() else 0.0


class Rule(NamedTuple):
    val_photos: int
    box_threshold: float
    calibration: Calibration | None = None
    least_completeness: float = math.inf
    on_val: Agreement | None = None  # None if no photo is accepted

    def boxes_of(self, found: Candidates) -> Candidates:
        """At least the best, for a person to start from."""
        return found.take(slice(max(np.count_nonzero(found.scores >= self.box_threshold), 1)))

    def doubt_about(self, found: Candidates) -> str | None:
        if not len(found.scores):
            return "the model found nothing to box"
        if not (self.calibration and self.on_val):
            return "val does not show that this model's boxes can be trusted"
        if self.calibration.completeness(found, self.box_threshold) >= self.least_completeness:
            return None
        return "a box may be wrong or missing"


def main_class(objects: Sequence[Object]) -> str:
    """What a source of classes alone would call the photo."""
    return Counter(item.label for item in objects).most_common(1)[0][0]


def choose_rule(found: Sequence[Candidates], drawn: Sequence[Sequence[Object]], usual_threshold: float) -> Rule:
    """The rule that accepts the most of these val photos, and is still right and complete enough on them."""
    hits = [_hits(own, objects) for own, objects in zip(found, drawn, strict=True)]
    if len(found) < _LEAST_VAL_PHOTOS or not any(own.any() for own in hits):
        return Rule(len(found), usual_threshold)
    calibration = _calibrate(np.concatenate([own.scores for own in found]), np.concatenate(hits))
    objects = np.array(list(map(len, drawn)))
    best, most = Rule(len(found), calibration.threshold_for(_BOX_CHANCES[0])), 0
    for threshold in map(calibration.threshold_for, _BOX_CHANCES):
        kept_hits = [own[each.scores >= threshold] for own, each in zip(hits, found, strict=True)]
        completeness = np.array([calibration.completeness(own, threshold) for own in found])
        for least, agreement in _good_enough(completeness, kept_hits, objects):
            if agreement.photos > most:
                best, most = Rule(len(found), threshold, calibration, least, agreement), agreement.photos
    return best


def _hits(found: Candidates, drawn: Sequence[Object]) -> NDArray[np.bool_]:
    """Every box gets the photo's class, so one on an object of another class is wrong."""
    label = main_class(drawn)
    pairs = match_boxes(found.boxes, [item.box for item in drawn if item.label == label], _MATCH_IOU, ranked=True)
    return np.isin(np.arange(len(found.scores)), list(pairs.values()))


def _calibrate(scores: Floats, hits: NDArray[np.bool_]) -> Calibration:
    from scipy.optimize import isotonic_regression

    distinct, rows, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return Calibration(distinct, isotonic_regression(np.bincount(rows, hits) / counts, weights=counts).x)


def _good_enough(
    completeness: Floats, kept_hits: list[NDArray[np.bool_]], objects: NDArray[np.int_]
) -> Iterator[tuple[float, Agreement]]:
    """Each least completeness at which the accepted photos meet the demands."""
    boxes, right = np.array(list(map(len, kept_hits))), np.array(list(map(np.count_nonzero, kept_hits)))
    for least in np.unique(completeness[completeness > 0]).tolist():
        accepted = completeness >= least
        matched, kept = int(right[accepted].sum()), int(boxes[accepted].sum())
        agreement = Agreement(int(accepted.sum()), matched / kept, matched / int(objects[accepted].sum()))
        is_good = agreement.precision >= LEAST_PRECISION and agreement.recall >= LEAST_RECALL
        is_sure = agreement.photos >= _LEAST_VAL_PHOTOS and _least_likely_precision(agreement) >= PROMISED_PRECISION
        if is_good and is_sure:
            yield least, agreement


def _least_likely_precision(agreement: Agreement) -> float:
    """The lower end of Wilson's interval. It counts photos, as the boxes of one are right or wrong together."""
    z, count, share = _ONE_SIDED_95_PERCENT, agreement.photos, agreement.precision
    spread = z * math.sqrt(count * share * (1 - share) + z**2 / 4)
    return (count * share + z**2 / 2 - spread) / (count + z**2)
