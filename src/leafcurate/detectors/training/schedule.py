"""How a run trains: the defaults for the hardware and the data, or a paper's settings."""

import math
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from leafcurate.augment.recipe import Recipe, load_recipe
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.detectors.config import INHERITED, SCRATCH, STRIDE, TIMM, TrainOptions
from leafcurate.detectors.models.registry import STOCK, model_named
from leafcurate.schemas.boxes import area
from leafcurate.schemas.settings import DEFAULT_RECIPE

_CPU_MINUTES = 30
_PAPERS_SIZE = 640
_CPU_SIZES = (256, 320, 416)
_LEARNABLE_SIDE = 24  # pixels: three cells of the finest map
_WARM_UP = 0.05  # of the run
_PLATEAU_EPOCHS = 3
# Until each share of the run, the share of `imgsz` to train at. A start at half of it cost more than it saved.
_GROWING_SIZES = ((0.5, 0.75), (0.75, 0.875))


class Schedule(Struct, kw_only=True):
    epochs: int = 100
    minutes: float | None = None
    batch: int = 16
    seed: int = 0
    device: str = "cpu"
    precision: str = "float32"
    workers: int = 0
    optimizer: Literal["AdamW", "Adam", "SGD"] = "AdamW"
    rate: float = 2e-3
    weight_decay: float = 0.05
    warm_up_epochs: int | None = None
    decay: Literal["cosine", "linear", "plateau"] = "cosine"
    class_gain: float = 1.5  # diseases are harder to tell apart than to box
    softmax_gain: float = 1.0
    backbone_rate: float = 0.4  # times `rate`, for a pretrained timm backbone
    frozen_stride: int = 0  # such a backbone does not learn up to its map of this stride
    growing: bool = False  # the early steps take smaller images, so that more of them fit the time

    def imgsz_at(self, progress: float, imgsz: int) -> int:
        shares = (share for until, share in _GROWING_SIZES if self.growing and progress < until)
        return math.ceil(next(shares, 1) * imgsz / STRIDE) * STRIDE

    def rate_at(self, progress: float, epochs_done: float, fitnesses: list[float]) -> float:
        """`progress` is the share of the run that is over. On a CPU the whole run may be two epochs."""
        warmed = progress / _WARM_UP
        if self.warm_up_epochs is not None:
            warmed = max(warmed, epochs_done / self.warm_up_epochs) if self.warm_up_epochs else 1
        if self.decay == "plateau":
            decayed = 0.9 ** _plateaus(fitnesses)
        elif self.decay == "linear":
            decayed = 1 - 0.99 * progress
        else:
            decayed = 0.02 + 0.98 * (1 + math.cos(math.pi * progress)) / 2
        return self.rate * min(warmed, decayed)


def _plateaus(fitnesses: list[float]) -> int:
    best, stalled, count = -math.inf, 0, 0
    for fitness in fitnesses:
        if fitness > best:
            best, stalled = fitness, 0
        else:
            stalled += 1
        if stalled == _PLATEAU_EPOCHS:
            count, stalled = count + 1, 0
    return count


# Where the papers are silent.
_ULTRALYTICS: dict[str, Any] = {"class_gain": 0.5, "softmax_gain": 0, "backbone_rate": 1.0}
_PAPERS = {
    "tomato": Schedule(
        epochs=300, optimizer="SGD", rate=0.01, weight_decay=5e-4, warm_up_epochs=3, decay="linear", **_ULTRALYTICS
    ),
    "apricot": Schedule(
        batch=32, optimizer="Adam", rate=1e-3, weight_decay=0, warm_up_epochs=0, decay="plateau", **_ULTRALYTICS
    ),
}


def _paper(options: TrainOptions) -> str | None:
    return model_named(options.model).paper if options.preset == "paper" else options.preset


def choose_schedule(options: TrainOptions, device: str, draws: int, start: str) -> Schedule:
    paper = _paper(options)
    if paper:
        usual = _PAPERS[paper]
    else:
        usual = Schedule(batch=min(16 * (device.count(",") + 1), max(draws // 4, 2)))
        if device == "cpu":
            minutes = options.minutes or (None if options.epochs else _CPU_MINUTES)
            # The first layers cost the most and have the least to learn.
            usual = replace(usual, minutes=minutes, frozen_stride=8, growing=options.augment and bool(minutes))
        if options.model.startswith("rtdetr"):
            usual = replace(usual, rate=1e-4)  # as in its own paper: a transformer diverges at more
        elif start == SCRATCH:
            usual = replace(usual, backbone_rate=1.0, frozen_stride=0)
        elif not start.startswith((TIMM, INHERITED)):
            usual = replace(usual, rate=5e-4 if model_named(options.model) is STOCK else 1e-3)  # most of it is trained
    stated = {name: getattr(options, name) or getattr(usual, name) for name in ("epochs", "minutes", "batch")}
    return replace(usual, seed=options.seed, device=device, **stated)


def choose_imgsz(options: TrainOptions, device: str, train: list[Example]) -> int:
    """On a CPU, more epochs beat more pixels: the least size at which three boxes in four can be learned."""
    if options.imgsz or options.preset or device != "cpu":
        return options.imgsz or _PAPERS_SIZE
    sides = [math.sqrt(area(item.box)) / max(example.size) for example in train for item in example.objects]
    small = float(np.quantile(sides or [1], 0.25))
    return next((size for size in _CPU_SIZES if size * small >= _LEARNABLE_SIDE), _CPU_SIZES[-1])


def choose_recipe(options: TrainOptions, data: TrainingData) -> Recipe | None:
    if not options.augment or data.fit_check:
        return None
    paper = _paper(options)
    recipe = load_recipe(paper) if paper else data.recipe
    recipe = recipe or replace(load_recipe(DEFAULT_RECIPE), growth=1)  # an epoch still shows each photo once
    return replace(recipe, seed=recipe.seed + options.seed)
