"""Small synthetic sources in the four real layouts, with the copies and leaks that the real ones have."""

import uuid
from pathlib import Path

import cv2
import numpy as np

from leafcurate.augment.sample import Rng
from leafcurate.converters import labelme, yolo
from leafcurate.converters.entries import Exported
from leafcurate.files.images import Pixels
from leafcurate.pipeline.demo.drawing import (
    BROWN_PATCHES,
    HEALTHY,
    NOTICE,
    WHITE_POWDER,
    YELLOW_SPOTS,
    as_jpeg,
    draw_scene,
)
from leafcurate.schemas.records import STAGES, Object, Split

_TOMATO = (HEALTHY, BROWN_PATCHES, YELLOW_SPOTS)


def write_sources(folder: Path, seed: int = 0) -> list[Path]:
    writers = {"plantvillage": _plantvillage, "plantdoc": _plantdoc, "taiwan": _taiwan, "apricot-field": _field}
    roots = [folder / f"synthetic-{name}" for name in writers]
    for number, (root, write) in enumerate(zip(roots, writers.values(), strict=True)):
        write(root, np.random.default_rng((seed, number)))
        (root / "README.txt").write_text(NOTICE)
    return roots


def _save(path: Path, pixels: Pixels, quality: int = 90) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_jpeg(np.ascontiguousarray(pixels), quality))


def _labelled(path: str, split: Split, pixels: Pixels, objects: list[Object]) -> Exported:
    return Exported(
        path=path, id="", split=split, width=pixels.shape[1], height=pixels.shape[0], objects=objects, group=""
    )


def _plantvillage(root: Path, rng: Rng) -> None:
    for name, lesions in zip(("healthy", "Late_blight", "Bacterial_spot"), _TOMATO, strict=True):
        for shot in range(1, 13):
            file = f"{uuid.UUID(bytes=rng.bytes(16))}___SYN_{name} {shot}.JPG"
            _save(
                root / "raw" / "color" / f"Tomato___{name}" / file,
                draw_scene(rng, [lesions], (192, 192), field=False)[0],
            )


def _plantdoc(root: Path, rng: Rng) -> None:
    names = ["Tomato leaf", "Tomato leaf late blight", "Tomato leaf bacterial spot"]
    images = []
    for number in range(30):
        kinds = rng.integers(3, size=rng.integers(1, 3))
        pixels, drawn = draw_scene(rng, [_TOMATO[kind] for kind in kinds], (256, 192), field=True)
        objects = [Object(names[kind], box) for kind, box in zip(kinds, drawn, strict=True)]
        images.append(_labelled(f"images/train/photo{number}.jpg", "train", pixels, objects))
        _save(root / images[-1].path, pixels)
        if number < 4:  # a mirrored, re-encoded copy in the published test split
            mirrored = [Object(o.label, (256 - o.box[2], o.box[1], 256 - o.box[0], o.box[3])) for o in objects]
            images.append(_labelled(f"images/test/download{number}.jpg", "test", pixels, mirrored))
            _save(root / images[-1].path, pixels[:, ::-1], quality=70)
    yolo.write(root, names, images)


def _taiwan(root: Path, rng: Rng) -> None:
    for name, lesions in zip(("health", "Late blight", "Bacterial spot"), _TOMATO, strict=True):
        for number in range(1, 4):
            pixels, stem = draw_scene(rng, [lesions], (227, 227), field=False)[0], f"{name[0]}{number}"
            _save(root / "Preprocessed data" / ("Test" if number == 3 else "Train") / name / f"{stem}.jpg", pixels)
            copies = {"": pixels, "_mirror": pixels[:, ::-1], "_mirror_vertical": pixels[::-1]}
            copies |= {f"_change_{90 * turns}": np.rot90(pixels, turns) for turns in (1, 2, 3)}
            for change, factor in (("_hight", 1.3), ("_lower", 0.7)):
                copies[change] = np.asarray(cv2.convertScaleAbs(pixels, alpha=factor))
            for change, copy in copies.items():
                _save(root / "data augmentation" / "Train" / name / f"{stem}{change}.jpg", copy)


def _field(root: Path, rng: Rng) -> None:
    images = []
    for number in range(24):
        stage = number % 3
        pixels, drawn = draw_scene(rng, [WHITE_POWDER._replace(number=3 + 5 * stage)], (240, 180), field=True)
        images.append(
            _labelled(f"IMG_{number:04}.jpg", "train", pixels, [Object("Powdery mildew", drawn[0], STAGES[stage])])
        )
        _save(root / images[-1].path, pixels)
    labelme.write(root, [], images)
