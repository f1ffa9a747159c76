"""Does merging lab photos into field photos give a better field detector than the field photos alone?

    python benchmarks/field_mix.py OUT      three runs of five minutes for each case; it goes on after a stop

Every case has the same split of the field photos, the default recipe and the same minutes, and is scored on the field
test photos. `--toy` is a proof of a minute or two, whose scores mean nothing.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import NamedTuple

import cv2
import inputs
import numpy as np
from inputs import made_once
from timing import curate

from leafcurate import Dataset

FIELD = "plantdoc"
RATIOS = "45:25:30"  # few photos to train on, as a researcher has, and enough to choose and to test on
TOO_RARE = "tomato/spider_mites"  # two field photos: one box would be a ninth of the mean
LAB_ONLY_CLASS = "tomato/late_blight"
TIMES = 15
TOY_PHOTOS = 6  # of each class
WARP = 0.06  # of a side: enough that a simulated photo is no copy of its original
GOAL, TOLERANCE = 3, -1  # points of mAP50
SAME_SCORE = 0.1  # points: `eval` folds the norms in, which rounds differently


class Case(NamedTuple):
    crop: str
    lab_times: int  # 0 for the field photos alone
    withheld: str | None = None  # a class whose field photos only test
    exported: bool = False


CASES = {
    "tomato-alone": Case("tomato", 0),
    "tomato-merged": Case("tomato", 1),
    f"tomato-merged-{TIMES}x": Case("tomato", TIMES),
    "tomato-lab-only-class": Case("tomato", 1, LAB_ONLY_CLASS),
    "tomato-merged-export": Case("tomato", 1, exported=True),
    "apple-alone": Case("apple", 0),
    "apple-merged": Case("apple", 1),
}


def simulated_lab(folder: Path, times: int, every: int) -> Path:
    """Synthetic lab photos: PlantVillage's tomato leaves, each bent, turned and relit anew."""
    rng = np.random.default_rng(0)
    for photo in sorted((inputs.CORPUS / "plantvillage-tomato").glob("*/*"))[::every]:
        pixels = cv2.imread(str(photo))
        height, width = pixels.shape[:2]
        grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
        (folder / photo.parent.name).mkdir(parents=True, exist_ok=True)
        for _ in range(times):
            shifts = cv2.resize(rng.normal(0, WARP * width, (5, 5, 2)), (width, height), interpolation=cv2.INTER_CUBIC)
            bent = cv2.remap(
                pixels, (grid + shifts).astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
            )
            relit = np.clip(np.rot90(bent, rng.integers(4)) * rng.uniform(0.85, 1.15, 3), 0, 255).astype(np.uint8)
            cv2.imwrite(str(folder / photo.parent.name / f"synthetic-{rng.bytes(8).hex()}.jpg"), relit)
    return folder


def merge_field(dataset: Dataset, crop: str, toy: bool) -> None:
    dataset.merge(inputs.CORPUS / FIELD, only=f"{crop}/*")
    if toy:
        dataset.exclude(cap=TOY_PHOTOS)
    dataset.split(RATIOS)
    if crop == "tomato":
        dataset.exclude(f"label = '{TOO_RARE}'")


def add_lab(dataset: Dataset, case: Case, toy: bool) -> None:
    """The lab photos join a dataset that is split already, so the field photos stay where they are."""
    dataset.merge(inputs.CORPUS / f"plantvillage-{case.crop}")
    if case.lab_times > 1:
        dataset.merge(inputs.kept(simulated_lab, case.lab_times - 1, 200 if toy else 1))
    dataset.split()
    if case.withheld:
        dataset.exclude(f"source = '{FIELD}' and label = '{case.withheld}' and split != 'test'")


def dataset_of(out: Path, name: str, given: argparse.Namespace) -> Path:
    case = CASES[name]
    field = made_once(out / f"{case.crop}-field", None, lambda dataset: merge_field(dataset, case.crop, given.toy))
    if not case.lab_times:
        return field
    return made_once(out / name / "dataset", field, lambda dataset: add_lab(dataset, case, given.toy))


def scores_of(out: Path, name: str, seed: int, given: argparse.Namespace) -> dict[str, float]:
    """Points of AP50 on the field test photos, for each class and as their mean."""
    case, dataset = CASES[name], Dataset(dataset_of(out, name, given))
    options = ["--model", given.model, "--seed", seed, "--imgsz", 64 if given.toy else 256]
    options += [text for share in given.mix if case.lab_times for text in ("--mix", share)]
    if given.minutes:
        options += ["--minutes", 0.05 if given.toy else given.minutes, "--epochs", 10_000]  # only the time ends it
    settings = [given.model, f"{given.minutes:g}-minutes", Path(given.recipe).stem, *given.mix, f"seed-{seed}"]
    run, data = out / name / "-".join(settings), dataset.path
    if not (run / "eval" / "scores.json").exists():
        dataset.augment(given.recipe)
        if case.exported:
            data = out / name / "export"
            dataset.export(data)
        curate("train", data, "--out", run, "--resume", *options)
        curate("eval", run, "--data", out / f"{case.crop}-field", "--out", run / "eval")
    [scored] = json.loads((run / "eval" / "scores.json").read_text())["models"]
    assert scored["photos"] == "field photos with drawn boxes", scored["photos"]
    rows = scored["classes"] | {"mean": scored["headline"]}
    points = {label: 100 * row["figures"]["map50"]["value"] for label, row in rows.items()}
    headline = 100 * json.loads((run / "metrics.json").read_text())["map50"]
    assert abs(headline - points["mean"]) < SAME_SCORE, f"{run} reports {headline}, and scores {points['mean']}"
    return points


def main(given: argparse.Namespace) -> None:
    means: dict[tuple[str, str], float] = {}
    for name, case in CASES.items():
        if given.cases and name not in given.cases and not (name.endswith("-alone") and case.crop in str(given.cases)):
            continue
        runs = [scores_of(given.out, name, seed, given) for seed in given.seeds[: 1 if given.toy else None]]
        if not case.lab_times:
            means |= {(case.crop, label): statistics.fmean(run[label] for run in runs) for label in runs[0]}
        label = case.withheld or "mean"
        points = [run[label] for run in runs]
        line = f"{name}: {statistics.fmean(points):.1f} (seeds: {', '.join(f'{point:.1f}' for point in points)})"
        gain = statistics.fmean(points) - means[case.crop, label]
        if case.withheld:
            line += f", the AP50 of {label}; from its field photos it is {means[case.crop, label]:.1f}"
        elif case.lab_times:
            line += f", {gain:+.1f} on the field photos alone; the least allowed is {TOLERANCE}, the goal +{GOAL}"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, help="with their crop's field photos alone")
    parser.add_argument("--model", default="aslvn")
    parser.add_argument("--minutes", type=float, default=5, help="0 for the default budget")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--mix", action="append", default=[], help="for the merged side, as for `curate train`")
    parser.add_argument("--recipe", default="field")
    parser.add_argument("--toy", action="store_true")
    main(parser.parse_args())
