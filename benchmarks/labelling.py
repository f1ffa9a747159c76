"""With boxes drawn on only a third of the training photos, how much of the fully drawn score does `label` win back?

    python benchmarks/labelling.py OUT      three runs for each seed; the same command goes on after a stop

PlantDoc keeps its published test split. Two thirds of the groups in train lose their boxes, and keep only their
commonest class. Every run has the same minutes. `--toy` is a proof of a minute or two, whose scores mean nothing.
"""

import argparse
import json
import random
import statistics
from pathlib import Path

import inputs
from inputs import made_once
from timing import curate

from leafcurate import Dataset
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.store import Store
from leafcurate.detectors.labelling.acceptance import PROMISED_PRECISION, main_class
from leafcurate.schemas.boxes import match_boxes

HIDDEN_SHARE = 2 / 3
GOAL = 0.92  # of the fully drawn mAP50
MATCH_IOU = 0.5
TOY_PHOTOS = 5  # of each class


def merge_and_split(dataset: Dataset, toy: bool) -> None:
    dataset.merge(inputs.CORPUS / "plantdoc", only="apple/*" if toy else ())
    if toy:
        dataset.exclude(cap=TOY_PHOTOS)
    dataset.split(keep_test=not toy)


def hide_boxes(dataset: Dataset, seed: int) -> None:
    """In the tables, so that every photo stays in its split."""
    store = Store(dataset.path)
    with store.locked():
        contents = store.read()
        groups = sorted({image.group for image in contents.images.values() if image.split == "train"})
        hidden = set(random.Random(seed).sample(groups, round(len(groups) * HIDDEN_SHARE)))
        for origin in contents.origins:
            if origin.objects and contents.images[origin.image].group in hidden:
                origin.annotation, origin.image_label, origin.objects = "unlabelled", main_class(origin.objects), []
        resolve_annotations(contents)
        store.commit(contents, "hide boxes")


def map50(dataset: Path, run: Path, seed: int, given: argparse.Namespace) -> float:
    if not (run / "metrics.json").exists():
        options = ["--model", given.model, "--seed", seed, "--imgsz", 64 if given.toy else 256]
        options += ["--minutes", 0.02 if given.toy else given.minutes, "--epochs", 10_000]  # only the time ends it
        curate("train", dataset, "--out", run, "--resume", *options)
    metrics = json.loads((run / "metrics.json").read_text("utf-8"))
    assert metrics["scored_on"] == "test", metrics["scored_on"]
    return 100 * metrics["map50"]


def agreement(full: Path, labelled: Path) -> dict[str, float]:
    """Of the accepted boxes with the hidden ones, as percentages. A match has the same class too."""
    hidden = {image.id: image.objects for image in Dataset(full).images()}
    photos = [image for image in Dataset(labelled).images("status = 'kept'") if image.image_label]
    photos = [image for image in photos if image.annotation != "conflict"]
    accepted = [image for image in photos if image.annotation == "boxed"]
    matched = 0
    for image in accepted:
        of_class = [item.box for item in hidden[image.id] if item.label == image.image_label]
        matched += len(match_boxes([item.box for item in image.objects], of_class, MATCH_IOU))
    return {
        "photos accepted, %": 100 * len(accepted) / len(photos),
        "accepted boxes that match, %": 100 * matched / max(sum(len(image.objects) for image in accepted), 1),
        "their hidden boxes found, %": 100 * matched / max(sum(len(hidden[image.id]) for image in accepted), 1),
    }


def figures_of(seed: int, given: argparse.Namespace) -> dict[str, float]:
    full = made_once(given.out / "full", None, lambda dataset: merge_and_split(dataset, given.toy))
    third = made_once(given.out / f"third-seed-{seed}", full, lambda dataset: hide_boxes(dataset, seed))
    runs = given.out / f"{given.model}-{given.minutes:g}-minutes-seed-{seed}"
    figures = {"drawn third alone": map50(third, runs / "third", seed, given)}
    # The drawn third's run is the one that `label` would train for itself, so its time is saved.
    labelled = made_once(
        runs / "dataset", third, lambda dataset: curate("label", dataset.path, "--run", runs / "third")
    )
    figures["label, then train"] = map50(labelled, runs / "labelled", seed, given)
    figures["fully drawn"] = map50(full, runs / "full", seed, given)
    return figures | agreement(full, labelled)


def main(given: argparse.Namespace) -> None:
    seeds = [figures_of(seed, given) for seed in range(1 if given.toy else given.seeds)]
    means = {name: statistics.fmean(figures[name] for figures in seeds) for name in seeds[0]}
    for name, mean in means.items():
        print(f"{name}: {mean:.1f} (seeds: {', '.join(f'{figures[name]:.1f}' for figures in seeds)})")
    share = means["label, then train"] / means["fully drawn"] if means["fully drawn"] else 0
    print(f"label, then train reaches {share:.0%} of the fully drawn mAP50; the goal is {GOAL:.0%}")
    print(f"The goal for the accepted boxes that match is {PROMISED_PRECISION:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="aslvn")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--toy", action="store_true")
    main(parser.parse_args())
