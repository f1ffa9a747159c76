"""Both papers' comparison and ablation tables, and each recipe against none, on PlantDoc. For a GPU with no network.

    python benchmarks/gpu.py prepare FOLDER     with the corpus and a network: under 40 MB of data, and the weights
    python benchmarks/gpu.py run FOLDER OUT     works for 9 minutes and exits with status 3; repeat until it exits 0

`--toy` makes both a proof of a minute or two on a CPU, whose scores mean nothing.
"""

import argparse
import json
import math
import os
import shutil
import signal
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import inputs
from PIL import Image

MOST_BYTES = 40e6
SIDE = 352
EPOCHS = 60
GROWTH = {"none": 1, "tomato": 3, "apricot": 1.2}
GOAL_MAP50, PAPER_GAIN = 0.62, 0.048


def bsmamba(*changes: str, block: str = "hcmamba") -> dict[str, Any]:
    neck = block if "neck" in changes else "c2f"
    return {"model": "bsmamba", "switches": {"simam": "simam" in changes, "neck": neck, "bifpn": "bifpn" in changes}}


def aslvn(**switches: object) -> dict[str, Any]:
    return {"model": "aslvn", "switches": switches}


RUNS = {
    "yolov8s": {"model": "yolov8s"},
    "bsmamba": {"model": "bsmamba"},
    "aslvn": aslvn(),
    **{
        "+".join(c): bsmamba(*c)
        for c in (["simam"], ["neck"], ["bifpn"], ["simam", "neck"], ["simam", "bifpn"], ["neck", "bifpn"])
    },
    "swin": bsmamba("simam", "neck", "bifpn", block="swin"),
    "no-latent": aslvn(latent=False),
    **{f"attention-{kind}": aslvn(attention=kind) for kind in ("none", "channel", "spatial")},
    **{f"recipe-{name}": aslvn() | {"recipe": name, "augment": name != "none"} for name in GROWTH},
}
# The first run of each table is the one that the others' gains are over.
TABLES = {
    "comparison": ["yolov8s", "bsmamba", "aslvn"],
    "bsmamba-ablation": ["yolov8s", *list(RUNS)[3:10], "bsmamba"],
    "aslvn-latent": ["no-latent", "aslvn"],
    "aslvn-attention": ["attention-none", "attention-channel", "attention-spatial", "aslvn"],
    "recipes": [f"recipe-{name}" for name in GROWTH],
}


def prepare(folder: Path, toy: bool) -> None:
    from leafcurate import CurateError, Dataset

    with TemporaryDirectory() as scratch:
        dataset = Dataset(Path(scratch, "leaves"))
        dataset.merge(inputs.CORPUS / "plantdoc", only="cherry/*" if toy else ())
        dataset.split("85:15:0", keep_test=True)
        dataset.export(folder / "plantdoc", max_side=SIDE)
    for photo in folder.glob("plantdoc/images/*/*.jpg"):
        Image.open(photo).convert("RGB").save(photo, quality=55, optimize=True)
    size = sum(file.stat().st_size for file in (folder / "plantdoc").rglob("*"))
    assert size <= MOST_BYTES, size
    print(f"{size / 1e6:.1f} MB of data")
    if not toy:
        from leafcurate.detectors.config import ModelConfig
        from leafcurate.detectors.models.build import build

        for model in ("aslvn", "yolov8s"):
            try:
                print(model, "starts from", build(ModelConfig(model=model, classes=["a"]), pretrained=True).start)
            except CurateError as error:
                if model == "aslvn":
                    raise
                print(f"yolov8s and bsmamba will start from scratch: {error}")


def run(folder: Path, out: Path, toy: bool) -> None:
    from leafcurate import Dataset, evaluate, train
    from leafcurate.cli.printing import print_step

    dataset, weights = Dataset(out / "leaves"), (folder / "leafcurate/yolov8s.pt").exists()
    dataset.merge(folder / "plantdoc")
    dataset.split("85:15:0", keep_test=True)
    for name, stated in RUNS.items():
        options = dict(stated)
        recipe = options.pop("recipe", "none")
        dataset.augment(recipe)
        epochs = 1 if toy else math.ceil(EPOCHS / GROWTH[recipe])  # the same number of steps
        pretrained = not toy and (weights or options["model"] == "aslvn")
        train(
            dataset,
            out=out / name,
            epochs=epochs,
            imgsz=64 if toy else 416,
            pretrained=pretrained,
            resume=True,
            **options,
        )
    for name, runs in TABLES.items():
        if not (out / name / "index.html").exists():
            shutil.rmtree(out / name, ignore_errors=True)
            print_step(evaluate(*(out / run for run in runs), out=out / name))
    _, *ours = json.loads((out / "comparison/scores.json").read_text())["models"]
    best, gain = max((m["drawn"] or m["headline"])["figures"]["map50"]["value"] for m in ours), ours[0]["gain"]
    print(f"Best mAP50 of the two detectors: {best:.3f}; the goal is {GOAL_MAP50}")
    print(
        "bsmamba over yolov8s: {value:+.3f} ({low:+.3f} to {high:+.3f});".format(**gain),
        f"its paper has {PAPER_GAIN:+}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["prepare", "run"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path, nargs="?", default=Path("gpu-runs"))
    parser.add_argument("--toy", action="store_true")
    parser.add_argument("--seconds", type=int, default=540)
    given = parser.parse_args()
    os.environ |= {"XDG_CACHE_HOME": str(given.folder.resolve()), "HF_HUB_CACHE": str(given.folder.resolve() / "hub")}
    if given.step == "prepare":
        prepare(given.folder, given.toy)
    else:
        from leafcurate.parallel.process import claim_process

        claim_process()
        os.environ["HF_HUB_OFFLINE"] = "1"
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
        alarm = threading.Timer(given.seconds, signal.raise_signal, [signal.SIGTERM])  # Windows has no SIGALRM
        alarm.daemon = True
        alarm.start()
        run(given.folder, given.out, given.toy)
