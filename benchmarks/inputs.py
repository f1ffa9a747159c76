"""Inputs for the benchmarks: the corpus, what is made from it, and synthetic images."""

import base64
import hashlib
import json
import os
import random
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from PIL import Image
from planted import CHANGES

from leafcurate import Dataset
from leafcurate.curation.dedupe.command import RULES
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import map_shards
from leafcurate.pipeline.demo import drawing
from leafcurate.schemas import records
from leafcurate.schemas.settings import LabelRules, Settings

CORPUS = Path(os.environ.get("LEAFCURATE_CORPUS", Path(__file__).parents[2] / "shared" / "corpus")).resolve()
FOUR_SOURCES = [CORPUS / name for name in ("plantvillage-tomato", "plantdoc", "taiwan-layout", "field-labelme")]
KEPT = Path(os.environ.get("LEAFCURATE_BENCHMARK_INPUTS", Path(gettempdir(), "leafcurate-benchmark-inputs")))
LARGE = (4000, 3000)
PLANTVILLAGE_IMAGES = 54_000
_CLASSES = {
    "Tomato___healthy": drawing.HEALTHY,
    "Tomato___Late_blight": drawing.BROWN_PATCHES,
    "Tomato___Septoria_leaf_spot": drawing.YELLOW_SPOTS,
    "Squash___Powdery_mildew": drawing.WHITE_POWDER,
}
_PLANT_EVERY = 49


def kept(make: Callable[..., Path], *arguments: object) -> Path:
    """An input that is made once, and stays for later runs."""
    folder = KEPT / "-".join(map(str, (make.__name__, *arguments)))
    if not folder.exists():
        unfinished = KEPT / "unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        make(unfinished, *arguments).rename(folder)
        shutil.rmtree(unfinished, ignore_errors=True)
    return warmed(folder)


def made_once(folder: Path, start: Path | None, change: Callable[[Dataset], object]) -> Path:
    """A dataset, changed from a copy of `start` or from nothing. One that a stop left half made is made again."""
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}-unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        if start:
            shutil.copytree(start, unfinished)
        change(Dataset(unfinished))
        unfinished.rename(folder)
    return folder


def warmed(folder: Path) -> Path:
    """Read into the file cache, so that whoever runs first does not pay for the disk."""
    for file in folder.rglob("*.*"):
        file.read_bytes()
    return folder


def small(folder: Path, count: int = 50) -> Path:
    folder.mkdir(parents=True)
    for photo in sorted((CORPUS / "field-labelme").glob("*.jpg"))[::12][:count]:
        for file in (photo, photo.with_suffix(".json")):
            shutil.copyfile(file, folder / file.name)
    return folder


def large(folder: Path, count: int, embedded: object = False) -> Path:
    """Field photos enlarged to 12 megapixels, with grain that brings them to a phone photo's 3 MB."""
    folder.mkdir(parents=True)
    grain = np.random.default_rng(0).integers(0, 12, (*LARGE[::-1], 1), dtype=np.uint8)
    for photo in sorted((CORPUS / "field-labelme").glob("*.jpg"))[::3][:count]:
        pixels = np.asarray(Image.open(photo).convert("RGB").resize(LARGE, Image.Resampling.BILINEAR))
        Image.fromarray(np.minimum(pixels, 243) + grain).save(folder / photo.name, quality=92)
        document = json.loads(photo.with_suffix(".json").read_text())
        scale = np.divide(LARGE, (document["imageWidth"], document["imageHeight"]))
        for shape in document["shapes"]:
            shape["points"] = (shape["points"] * scale).tolist()
        document["imageWidth"], document["imageHeight"] = LARGE
        if embedded:
            document["imageData"] = base64.b64encode((folder / photo.name).read_bytes()).decode()
            (folder / photo.name).unlink()
        (folder / f"{photo.stem}.json").write_text(json.dumps(document))
    return folder


def plantdoc_as_labelme(folder: Path, shapes: str) -> Path:
    """With `rectangles`, or as LabelMe saves `polygons` by default: each photo is in its JSON file too."""
    dataset = Dataset(folder / "dataset")
    dataset.merge(CORPUS / "plantdoc")
    dataset.export(folder / "export", "labelme")
    photos, turns = folder / "export" / "images" / "train", np.linspace(0, 2 * np.pi, 16, endpoint=False)
    for file in photos.glob("*.json") if shapes == "polygons" else ():
        document = json.loads(file.read_text())
        document["imageData"] = base64.b64encode((photos / document["imagePath"]).read_bytes()).decode()
        for shape in document["shapes"]:
            low, high = np.array(shape["points"])
            ellipse = (low + high) / 2 + (high - low) / 2 * np.stack([np.cos(turns), np.sin(turns)], axis=1)
            shape |= {"shape_type": "polygon", "points": ellipse.tolist()}
        file.write_text(json.dumps(document, indent=2))
    return photos


def dense(folder: Path, count: int, boxes: int = 500) -> Path:
    """Field photos in Roboflow's YOLO layout, with random boxes."""
    rng = np.random.default_rng(0)
    for name in ("images", "labels"):
        (folder / "train" / name).mkdir(parents=True)
    for photo in sorted((CORPUS / "field-labelme").glob("*.jpg"))[::3][:count]:
        shutil.copyfile(photo, folder / "train" / "images" / photo.name)
        columns = rng.integers(3, size=boxes), rng.uniform(0.05, 0.95, (boxes, 2)), rng.uniform(0.02, 0.08, (boxes, 2))
        np.savetxt(folder / "train" / "labels" / f"{photo.stem}.txt", np.column_stack(columns), "%d" + " %.6f" * 4)
    names = ["Tomato leaf", "Tomato leaf late blight", "Tomato mold leaf"]
    (folder / "data.yaml").write_text(f"train: ../train/images\nnc: 3\nnames: {names}\n")
    return folder


def generated(folder: Path, count: int, first: int = 0) -> Path:
    """Distinct synthetic leaves at PlantVillage's 256 px, in class folders, and a changed copy of one in 49.

    The copy of `leaf-N.jpg` is `copy-N-KIND.jpg`.
    """
    for name in _CLASSES:
        (folder / name).mkdir(parents=True)
    map_shards(partial(_draw_leaves, folder), range(first, first + count), "Drawing")
    return folder


def _draw_leaves(folder: Path, numbers: Sequence[int]) -> list[None]:
    for number in numbers:
        name, lesions = list(_CLASSES.items())[number % len(_CLASSES)]
        pixels, _ = drawing.draw_scene(np.random.default_rng(number), [lesions], (256, 256), field=False)
        (folder / name / f"leaf-{number}.jpg").write_bytes(drawing.as_jpeg(pixels))
        if number % _PLANT_EVERY == 0:
            kind = list(CHANGES)[number % len(CHANGES)]
            copy = CHANGES[kind](Image.fromarray(pixels), random.Random(number))
            (folder / name / f"copy-{number}-{kind}.jpg").write_bytes(drawing.as_jpeg(np.asarray(copy), 88))
    return []


def table(folder: Path, count: int) -> Path:
    """A deduplicated dataset without its image files.

    It has 40 classes of uneven size and 1 to 3 boxes an image. A fifth of the images are in groups of four, and
    another fifth are numbered shots of a series.
    """
    rng = random.Random(0)
    settings = Settings(sources={f"source-{number}": LabelRules() for number in range(4)}, dedupe_rules=RULES)
    contents = Contents({}, [], [], [], [], settings, 0)
    for number in range(count):
        key, label = hashlib.sha256(b"%d" % number).hexdigest()[:32], f"tomato/disease_{int(40 * rng.random() ** 2)}"
        corners = [(rng.uniform(0, 128), rng.uniform(0, 128)) for _ in range(rng.randint(1, 3))]
        objects = [records.Object(label, (x, y, x + 100, y + 100), rng.choice(records.STAGES)) for x, y in corners]
        contents.images[key] = records.Image(
            id=key, file=f"images/{key[:2]}/{key}.jpg", width=256, height=256, plain=True, compared=True,
            annotation="boxed", objects=objects, group=key,
        )  # fmt: skip
        origin = records.Origin(
            source=f"source-{number % 4}", path=f"{label}/{number}.jpg", image=key, annotation="boxed", objects=objects
        )
        if number < count // 5:
            origin.keys = [records.GroupKey("leaf", str(number // 4))]
        elif number < 2 * count // 5:
            origin.series, origin.shot = f"series-{number // 5000}", float(number % 5000)
        contents.origins.append(origin)
    store = Store(folder)
    with store.locked(create=True):
        store.commit(contents, "merge")
    return folder
