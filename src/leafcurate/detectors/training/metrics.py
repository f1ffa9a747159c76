"""What a finished run scored, on which photos: its metrics.json."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from leafcurate.curation.examples.splits import Example, Splits
from leafcurate.detectors.config import TrainOptions
from leafcurate.detectors.evaluation.scoring import Score
from leafcurate.detectors.evaluation.subsets import DESCRIPTIONS, HEADLINE_ORDER, subsets_of
from leafcurate.detectors.training.schedule import Schedule
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Split

_PACKAGES = ("leafcurate", "torch", "timm", "ultralytics-opencv-headless", "pycocotools")
# A processor scores a photo in 10 to 30 ms, so this many take at most a twentieth of each minute.
_PHOTOS_A_MINUTE = 100
_SIDE_PHOTOS_A_MINUTE = 20  # for a score that stands apart: its time is taken from the field photos' training
_LEAST_SAMPLE = 100


class Metrics(Struct, kw_only=True):
    model: str
    parameters: int
    map50: float
    map50_95: float
    scored_on: str  # the headline's entry in `scores`
    photos: str = ""  # which of that split's photos
    chosen_on: str = "val"  # the entry that chose the epoch and the confidence
    scores: dict[str, Score]
    start: str
    options: TrainOptions
    recipe: dict[str, Any] | None
    mix: dict[str, float] = {}  # the shares of the training examples
    schedule: Schedule
    best_epoch: float  # a fraction where the time ran out within it
    epochs_run: float
    seconds: float
    dataset_revision: int | None
    fold: int | str | None
    notes: list[str]
    versions: dict[str, str]


class ScoringPlan(Struct):
    """The photos behind each of a run's scores."""

    entries: dict[str, list[Example]]  # `test` has the headline's kind of photo; `test_automatic` has another
    headline: str
    chosen_on: str
    photos: str
    notes: list[str]


def plan_scoring(data: Path, splits: Splits, minutes: float | None, fit_check: bool) -> ScoringPlan:
    """Under a time limit, large sets are sampled. A test headline on drawn boxes never is."""
    held_out: tuple[Split, ...] = ("val", "test")
    subsets = {split: subsets_of(splits[split]) for split in held_out}
    if not subsets["val"]:
        raise FileError(data, "has no box in val to score against: all are model-labelled, difficult or seen before")
    best = next(kind for kind in HEADLINE_ORDER if kind in subsets["val"] or kind in subsets["test"])
    entries, notes = {}, []
    for split in held_out:
        prefix = "train" if fit_check else split
        for kind, examples in subsets[split].items():
            name = prefix if kind == best else f"{prefix}_{kind}"
            a_minute = _PHOTOS_A_MINUTE if kind == best else _SIDE_PHOTOS_A_MINUTE
            most = max(round(minutes * a_minute), _LEAST_SAMPLE) if minutes else None
            whole = name == "test" and kind != "automatic"
            entries[name] = examples if whole else _sample(examples, most)
            if len(entries[name]) < len(examples):
                notes.append(f"For time, {name} is {most:,} of {len(examples):,} photos; `curate eval` scores them all")
    chosen_on = next(iter(entries))
    return ScoringPlan(entries, "test" if "test" in entries else chosen_on, chosen_on, DESCRIPTIONS[best], notes)


def _sample(examples: list[Example], most: int | None) -> list[Example]:
    if most is None or len(examples) <= most:
        return examples
    rows = np.random.default_rng(0).permutation(len(examples))[:most]
    return [examples[row] for row in sorted(rows)]


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}
