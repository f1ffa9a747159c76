"""Recall of small lesions in synthetic 12-megapixel photos, with tiles and without.

Usage: python benchmarks/tiles.py [--toy]     `--toy` is a proof on small photos
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from timing import curate, scratch_folder

from leafcurate import Dataset, Predictor
from leafcurate.converters import labelme
from leafcurate.files.images import encode_jpeg
from leafcurate.schemas.boxes import match_boxes
from leafcurate.schemas.records import Object

TOY = "--toy" in sys.argv
SIZE = (1000, 750) if TOY else (4000, 3000)
TILE = 256
WHOLE_SIDE = 640
CELL = 125  # each cell of the photo has one lesion, anywhere in it
RADII = (8, 15)  # so a lesion is 16 to 28 px across
EPOCHS = {"tiles": 15 if TOY else 1, "whole": 1 if TOY else 40}  # either way, about 110 steps of tiles
TRAINING_PHOTOS, TEST_PHOTOS = 4, 3


def write_photo(stem: Path, seed: int) -> list[Object]:
    """Mottled foliage with brown, yellow-rimmed lesions, and pale flecks of their size that are none."""
    rng, objects = np.random.default_rng(seed), []
    mottle = rng.normal((70, 125, 50), (14, 24, 10), (SIZE[1] // 25, SIZE[0] // 25, 3))
    pixels = cv2.resize(mottle.clip(0, 255).astype(np.uint8), SIZE, interpolation=cv2.INTER_CUBIC)
    for column, row in np.ndindex(SIZE[0] // CELL, SIZE[1] // CELL):
        fleck, (x, y) = (rng.integers(RADII[1], CELL - RADII[1], (2, 2)) + np.array([column, row]) * CELL).tolist()
        wide, high = rng.integers(*RADII, 2).tolist()
        cv2.ellipse(pixels, fleck, (high, wide), 0, 0, 360, (150, 180, 130), -1)
        cv2.ellipse(pixels, (x, y), (wide, high), 0, 0, 360, (170, 160, 50), -1)
        cv2.ellipse(pixels, (x, y), (wide - 3, high - 3), 0, 0, 360, rng.normal((95, 60, 30), 8).tolist(), -1)
        objects.append(Object("tomato/septoria_leaf_spot", (x - wide, y - high, x + wide + 1, y + high + 1)))
    stem.parent.mkdir(exist_ok=True)
    stem.with_suffix(".jpg").write_bytes(encode_jpeg(pixels))
    stem.with_suffix(".json").write_text(json.dumps(labelme.document(f"{stem.name}.jpg", SIZE, objects)))
    return objects


def report(name: str, predictor: Predictor, truth: dict[Path, list[Object]]) -> None:
    started, hits, shown = time.perf_counter(), 0, 0
    for photo, objects in truth.items():
        found = predictor(photo.with_suffix(".jpg"))
        hits += len(match_boxes([item.box for item in found], [item.box for item in objects], 0.5, ranked=True))
        shown += len(found)
    lesions, seconds = sum(map(len, truth.values())), (time.perf_counter() - started) / len(truth)
    scores = f"recall {hits / lesions:.3f} of {lesions}, precision {hits / max(shown, 1):.3f}"
    print(f"{name}: {scores}, {seconds:.1f} s a photo")


def main() -> None:
    with scratch_folder() as scratch:
        for seed in range(TRAINING_PHOTOS):
            write_photo(scratch / "photos" / f"synthetic-{seed}", seed)
        stems = [scratch / "new" / f"synthetic-{seed}" for seed in range(TEST_PHOTOS)]
        truth = {stem: write_photo(stem, seed) for seed, stem in enumerate(stems, TRAINING_PHOTOS)}
        dataset = Dataset(scratch / "dataset")
        dataset.merge(scratch / "photos", boxes="lesion")
        dataset.split("3:1:0")
        dataset.export(scratch / "tiled", tile=TILE)
        model = ["--model", "aslvn", "--switch", "small=true", "--batch", 8]
        for name, data, side in (("tiles", scratch / "tiled", TILE), ("whole", dataset.path, WHOLE_SIDE)):
            curate("train", data, *model, "--imgsz", side, "--epochs", EPOCHS[name], "--out", scratch / name)
        report(f"trained and run on {TILE} px tiles", Predictor(scratch / "tiles"), truth)
        report("trained on tiles, run on whole photos", Predictor(scratch / "tiles", tile=0, imgsz=WHOLE_SIDE), truth)
        report(f"trained and run on whole photos at {WHOLE_SIDE} px", Predictor(scratch / "whole"), truth)


if __name__ == "__main__":
    main()
