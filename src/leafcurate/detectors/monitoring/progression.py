"""A disease on one tree as a hidden Markov chain in continuous time: its rates, its filter, and the next visit."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.optimize import Bounds, minimize

from leafcurate.curation.examples.splits import Context, Example
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import Detections
from leafcurate.detectors.states import STATES, State, is_healthy
from leafcurate.files.text import read_yaml
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Object

Array = NDArray[np.float64]
Positive = Annotated[float, Meta(ge=0.01, le=1e6)]

BUILT_IN = Path(__file__).with_name("progression.yaml")
OBSERVATIONS = (*STATES, "diseased")  # the last: seen, but with no stage
_UNSTAGED = len(STATES)
_MOST_TIMES_THE_PRIOR = 100  # either way: a move that is always or never seen would run off to infinity
_LEAST_PAIRS = 20  # of consecutive visits: with fewer, the prior would decide the rates anyway
# What a model is taken to see, worth a few photos, before val says more.
_ASSUMED_READINGS = np.array([[3, 0.1, 0.1, 0.1, 0.1], [1, 2, 0.5, 0.2, 1], [1, 0.5, 2, 0.5, 1], [1, 0.2, 0.5, 2, 1]])


class Prior(Struct, kw_only=True, forbid_unknown_fields=True):
    start: dict[State, Annotated[float, Meta(ge=0, le=100)]]
    days: dict[str, dict[State, dict[State, Positive]]]
    visits_per_change: Positive
    least_days: Annotated[int, Meta(ge=1)]
    most_days: Annotated[int, Meta(ge=1, le=3650)]

    def first_belief(self) -> Array:
        start = np.array([self.start.get(state, 0) for state in STATES])
        return start / start.sum()

    def rates(self, disease: str) -> Array:
        rates = np.zeros((len(STATES), len(STATES)))
        for before, moves in self.days.get(disease, self.days["default"]).items():
            for after, days in moves.items():
                rates[STATES.index(before), STATES.index(after)] = 1 / days
        return _balanced(rates)

    def days_to_next_visit(self, belief: Array, rates: Array) -> int:
        """The paper's equation 18."""
        change = max(float(belief @ -np.expm1(rates.diagonal())), 1e-9)
        return min(max(round(1 / (self.visits_per_change * change)), self.least_days), self.most_days)


def read_prior(path: Path = BUILT_IN) -> Prior:
    prior = read_yaml(path, Prior)
    if "default" not in prior.days or not sum(prior.start.values()) or prior.least_days > prior.most_days:
        raise FileError(path, "needs a `default` under `days`, a `start` above 0, and least_days up to most_days")
    return prior


def _balanced(rates: Array) -> Array:
    """Each row sums to zero."""
    return rates - np.diag(rates.sum(1))


def observation(objects: Iterable[Object], disease: str) -> int:
    """What one visit shows of a disease, as an index into OBSERVATIONS. One late leaf outweighs any healthy ones."""
    stages = [STATES.index(item.stage or "healthy") for item in objects if item.label == disease]
    if not stages:
        return 0
    return max(stages) or _UNSTAGED


def diseases_of(config: ModelConfig) -> list[str]:
    staged = config.stage_counts if config.stage_classes else {}
    return sorted({c.rpartition("_")[0] if c in staged else c for c in config.classes if not is_healthy(c)})


def _true_objects(config: ModelConfig, example: Example) -> list[Object]:
    return [Object(config.disease(item.label, item.stage), item.box, item.stage) for item in example.objects]


def count_readings(config: ModelConfig, examples: Sequence[Example], found: Sequence[Detections]) -> list[list[float]]:
    counts, diseases = np.zeros(_ASSUMED_READINGS.shape), diseases_of(config)
    for example, detections in zip(examples, found, strict=True):
        true, seen = _true_objects(config, example), detections.confident(config.confidence).to_objects(config)
        for disease in diseases:
            state = observation(true, disease)
            rows = [1, 2, 3] if state == _UNSTAGED else [state]
            counts[rows, observation(seen, disease)] += 1 / len(rows)
    return [row.tolist() for row in counts.round(2)]


def likelihoods(config: ModelConfig) -> Array:
    """[state, observation]: how likely the model is to see each thing in each state."""
    counts = _ASSUMED_READINGS + np.array(config.readings or 0)
    return counts / counts.sum(1, keepdims=True)


def step(belief: Array, rates: Array, days: float, likelihood: Array) -> Array:
    """The belief after so many more days and one more visit."""
    after = np.maximum(belief @ expm(rates * days), 0) * likelihood
    return after / after.sum()


def learn_rates(
    config: ModelConfig, train: Sequence[Example], contexts: dict[str, Context]
) -> dict[str, list[list[float]]]:
    """For each disease with enough labelled visits that follow one another on a tree, its most probable rates."""
    visits: dict[tuple[str, str], dict[date, list[Object]]] = defaultdict(lambda: defaultdict(list))
    for example in train:
        context = contexts[example.id]
        if context.plant and context.captured:
            visits[context.plant][date.fromisoformat(context.captured[:10])] += _true_objects(config, example)
    learned = {}
    for disease in diseases_of(config):
        moves = Counter[tuple[int, int, int]]()
        for by_day in visits.values():
            series = [(day, observation(by_day[day], disease)) for day in sorted(by_day)]
            known = [(day, state) for day, state in series if state != _UNSTAGED]
            moves.update((a, b, (later - day).days) for (day, a), (later, b) in pairwise(known))
        if moves.total() >= _LEAST_PAIRS and any(before != after for before, after, _ in moves):
            learned[disease] = most_probable_rates(moves, read_prior().rates(disease)).round(5).tolist()
    return learned


def most_probable_rates(moves: Counter[tuple[int, int, int]], prior: Array) -> Array:
    """`moves` counts (state, next state, days between). The prior is worth one move of each kind that it allows."""
    allowed = prior > 0
    before, after, days = np.array(list(moves)).T
    gaps, gap = np.unique(days, return_inverse=True)

    def rates_of(log_factors: Array) -> Array:
        rates = np.zeros_like(prior)
        rates[allowed] = prior[allowed] * np.exp(log_factors)
        return _balanced(rates)

    def cost(log_factors: Array) -> float:
        chances = expm(rates_of(log_factors) * gaps[:, None, None])[gap, before, after]
        return float((np.exp(log_factors) - log_factors).sum() - list(moves.values()) @ np.log(chances + 1e-12))

    farthest = math.log(_MOST_TIMES_THE_PRIOR)
    return rates_of(minimize(cost, np.zeros(allowed.sum()), bounds=Bounds(-farthest, farthest)).x)
