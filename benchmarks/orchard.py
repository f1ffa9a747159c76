"""On synthetic orchards with known dynamics: the filter, adaptive visits, and sensors.

Usage: python benchmarks/orchard.py
"""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from leafcurate import Dataset, evaluate, train
from leafcurate.curation.examples.training_data import open_scoring_data
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import detect
from leafcurate.detectors.inference.networks import load_network
from leafcurate.detectors.monitoring.progression import Array, likelihoods, observation, read_prior, step
from leafcurate.pipeline.demo.orchard import DAYS_APART, READINGS, states_on, write_orchard

DISEASE = "apricot/brown_rot"
SEASON = 120
TREES = 500


def orchard(folder: Path, trees: int, seed: int) -> Dataset:
    source = write_orchard(folder / "photos", trees, seed=seed)
    dataset = Dataset(folder / "dataset")
    dataset.merge(source, sensors=source / READINGS)
    return dataset


def stage_accuracy(run: Path, data: Dataset, sensors: bool) -> str:
    out = run / f"eval-{sensors}"
    evaluate(run, data=data, sensors=sensors, out=out)
    [model] = json.loads((out / "scores.json").read_text())["models"]
    stages = "{value:.3f} ({low:.3f} to {high:.3f})".format(**model["stages"]["balanced_accuracy"])
    return f"stages {stages}, mAP50 {model['headline']['figures']['map50']['value']:.3f}"


def filter_against_single_photos(run: Path, dataset: Dataset) -> ModelConfig:
    network, series = load_network(run), defaultdict(list)
    config, rates = network.config, np.array(network.config.progressions[DISEASE])
    with open_scoring_data(dataset.path, None) as data:
        photos = sorted(data.splits["test"], key=lambda example: data.contexts[example.id].captured)
        for photo, found in zip(photos, detect(network, photos), strict=True):
            seen = found.confident(config.confidence).to_objects(config)
            series[data.contexts[photo.id].plant].append(
                (observation(photo.objects, DISEASE), observation(seen, DISEASE))
            )
    right = []
    for visits in series.values():
        belief = read_prior().first_belief()
        for visit, (state, seen) in enumerate(visits):
            belief = step(belief, rates, DAYS_APART * (visit > 0), likelihoods(config)[:, seen])
            right.append((seen == state, belief.argmax() == state))
    print("state right from one photo {:.1%}, filtered {:.1%}".format(*np.mean(right, 0)), f"of {len(right)} photos")
    return config


def season(config: ModelConfig, gap: Callable[[Array, Array], float]) -> tuple[float, float]:
    """Visits a tree, and the mean days from a change until the belief has reached that stage."""
    rates, chances, visits, delays = np.array(config.progressions[DISEASE]), likelihoods(config), 0, []
    for tree in range(TREES):
        states, eyes = np.array(states_on(np.random.default_rng(tree), SEASON)), np.random.default_rng((tree, 1))
        belief, last, due, believed = read_prior().first_belief(), 0, 0.0, np.zeros(SEASON + 1, int)
        while round(due) < SEASON:
            day = round(due)
            belief = step(belief, rates, day - last, chances[:, eyes.choice(chances.shape[1], p=chances[states[day]])])
            believed[day:], last, due, visits = belief.argmax(), day, due + gap(belief, rates), visits + 1
        believed[SEASON] = states[-1]  # a change that is never found is late until the season ends
        delays += [np.argmax(believed[day:] >= states[day]) for day in np.flatnonzero(np.diff(states)) + 1]
    return visits / TREES, float(np.mean(delays))


def adaptive_against_even(config: ModelConfig) -> None:
    visits, delay = season(config, read_prior().days_to_next_visit)
    even_visits, even_delay = season(config, lambda *_: (SEASON - 0.51) / np.ceil(visits))
    print(
        f"days late: {delay:.1f} with {visits:.1f} adaptive visits, {even_delay:.1f} with {even_visits:.1f} even ones"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        scratch = Path(name)
        learned, unseen = orchard(scratch / "learned", 32, seed=1), orchard(scratch / "unseen", 50, seed=2)
        learned.split("3:1:0")
        for run, sensors in (("with", True), ("without", False)):
            switches = {"small": True, "sensors": sensors}
            train(learned, "aslvn", scratch / run, epochs=20, imgsz=64, pretrained=False, switches=switches)
        print("trained without sensors:", stage_accuracy(scratch / "without", unseen, False))
        print("with sensors:", stage_accuracy(scratch / "with", unseen, True))
        print("with sensors, all missing:", stage_accuracy(scratch / "with", unseen, False))
        adaptive_against_even(filter_against_single_photos(scratch / "without", unseen))
