"""One model's figures on one set of photos, each with a bootstrap interval."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from leafcurate.curation.examples.splits import Context, Example
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation.confusion import (
    balanced_accuracy,
    class_confusion,
    majority_confusion,
    stage_confusion,
    without_difficult,
)
from leafcurate.detectors.evaluation.scoring import Array, Matches, match
from leafcurate.detectors.evaluation.subsets import DESCRIPTIONS, HEADLINE_ORDER, has_scored_box, subsets_of
from leafcurate.detectors.inference.detections import Detections

RESAMPLES = 500
NAMES = ("precision", "recall", "f1", "map50", "map50_95")


class Estimate(Struct):
    value: float
    low: float  # of a 95% interval
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Row(Struct):
    images: int
    boxes: int
    figures: dict[str, Estimate]


class Stages(Struct):
    accuracy: Estimate
    balanced_accuracy: Estimate
    majority_balanced_accuracy: Estimate | None
    confusion: list[list[int]]


class Figures(Struct, kw_only=True):
    """All but the other subsets and `sources` are on the headline's photos."""

    photos: str  # which those are
    boxes: str  # "drawn", or "automatic" where there is no other kind
    confidence: float
    headline: Row
    lab: Row | None  # the other subsets, where the data has them
    drawn: Row | None
    automatic: Row | None
    classes: dict[str, Row]
    sources: dict[str, Row]
    stages: Stages | None
    labels: list[str]
    confusion: list[list[int]]

    def other_subsets(self) -> dict[str, Row]:
        rows = {"lab": self.lab, "drawn": self.drawn, "automatic": self.automatic}
        return {kind: row for kind, row in rows.items() if row}


class Measured(NamedTuple):
    figures: Figures
    matches: Matches
    map50s: Array  # on the photos themselves, then on each resample. Models on the same photos share the resamples


def estimate(values: Array) -> Estimate:
    """From the figure itself, followed by its resamples'."""
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Estimate(float(values[0]), float(low), float(high))


def resampled(groups: Sequence[str]) -> Array:
    """How often each image is drawn: once, and then in each resample. Shots of one subject are drawn together."""
    names, group = np.unique(groups, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    return np.vstack([np.ones(len(groups)), draws[:, group]])


class _Subset:
    def __init__(
        self, config: ModelConfig, examples: list[Example], found: dict[str, Detections], contexts: dict[str, Context]
    ) -> None:
        self.weights = resampled([contexts[example.id].group for example in examples])
        self.matches = match(config.classes, examples, [found[example.id] for example in examples])
        pairs = [without_difficult(config.classes, example, found[example.id]) for example in examples]
        self.examples, self.found = [example for example, _ in pairs], [own for _, own in pairs]
        self.by_class = {n: own.figures(self.weights, config.confidence) for n, own in self.matches.classes.items()}
        stacked = np.stack(list(self.by_class.values()))
        self.means = np.nansum(stacked, 0) / _or_nan(np.isfinite(stacked).sum(0))
        self.means[0, 3:] = self.matches.score.map50, self.matches.score.map50_95
        labelled = np.array([bool(example.objects) for example in self.examples])
        right = [_names_a_true_class(config, example, own) for example, own in pairs]
        accuracy = self.weights @ right / _or_nan(self.weights @ labelled)
        figures = _estimates(self.means) | {"accuracy": estimate(accuracy)}
        self.row = Row(len(pairs), self.matches.score.boxes, figures)


def _names_a_true_class(config: ModelConfig, example: Example, found: Detections) -> bool:
    """By the most confident detection, if it is confident enough to be shown."""
    if not len(found.scores) or found.scores[0] < config.confidence:
        return False
    return any(item.label == config.classes[found.classes[0]] for item in example.objects)


def _or_nan(divisors: Array) -> Array:
    return np.where(divisors > 0, divisors, np.nan)


def _estimates(values: Array) -> dict[str, Estimate]:
    return {name: estimate(column) for name, column in zip(NAMES, values.T, strict=True)}


def measure(
    config: ModelConfig, examples: list[Example], found: list[Detections], contexts: dict[str, Context]
) -> Measured:
    by_id = {example.id: own for example, own in zip(examples, found, strict=True)}
    members = subsets_of(examples)
    sources = defaultdict(list)
    for kind in members.keys() & HEADLINE_ORDER:
        for example in members[kind]:
            sources[f"{contexts[example.id].place.source}: {DESCRIPTIONS[kind]}"].append(example)
    headline_kind = next(iter(members))
    head = _Subset(config, members.pop(headline_kind), by_id, contexts)

    def rows(named: dict[str, list[Example]]) -> dict[str, Row]:
        return {name: _Subset(config, own, by_id, contexts).row for name, own in named.items() if has_scored_box(own)}

    others = rows(members)
    labels = [*config.classes, *sorted(head.by_class.keys() - set(config.classes))]
    figures = Figures(
        photos=DESCRIPTIONS[headline_kind],
        boxes="automatic" if headline_kind == "automatic" else "drawn",
        confidence=config.confidence,
        headline=head.row,
        lab=others.get("lab"),
        drawn=others.get("drawn"),
        automatic=others.get("automatic"),
        classes={
            label: Row(int(np.count_nonzero(own.boxes)), int(own.boxes.sum()), _estimates(head.by_class[label]))
            for label, own in sorted(head.matches.classes.items())
        },
        sources=rows(dict(sorted(sources.items()))) if len(sources) > 1 else {},
        stages=_stages(config, head),
        labels=labels,
        confusion=class_confusion(labels, head.examples, [f.confident(config.confidence) for f in head.found]).tolist(),
    )
    return Measured(figures, head.matches, head.means[:, NAMES.index("map50")])


def _stages(config: ModelConfig, subset: _Subset) -> Stages | None:
    if not any(f.stages.any() for f in subset.found) or not any(o.stage for e in subset.examples for o in e.objects):
        return None
    own = np.tensordot(subset.weights, list(map(stage_confusion, subset.examples, subset.found)), 1)
    guess = None
    if not config.stage_classes:  # there, a box's label gives its stage away
        guessed = np.tensordot(subset.weights, [majority_confusion(e, config.stage_counts) for e in subset.examples], 1)
        guess = estimate(np.array(list(map(balanced_accuracy, guessed))))
    return Stages(
        estimate(own.trace(axis1=1, axis2=2) / _or_nan(own.sum((1, 2)))),
        estimate(np.array(list(map(balanced_accuracy, own)))),
        guess,
        own[0].astype(int).tolist(),
    )
