"""Merging the same photos in each format, against YOLO.

Usage: python benchmarks/readers.py [--photos 5000] [--rounds 3] [--workers N] [FORMAT ...]

Formats that hold only classes have each photo's leaf found, which YOLO's photos do not need. They are therefore also
compared with the same photos in class folders.
"""

import argparse
import csv
import json
import resource
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import inputs
import numpy as np
import polars as pl
from timing import curate, scratch_folder, seconds

from leafcurate.converters.formats import read_source
from leafcurate.converters.source import Source
from leafcurate.files.images import Photo


class Scene(NamedTuple):
    name: str
    data: bytes
    width: int
    height: int
    objects: list[tuple[str, int, int, int, int]]  # a class, then x, y, width and height


def scenes(count: int) -> list[Scene]:
    """PlantDoc's photos and boxes, over and over. Each copy gets a comment of its own, and so is another file."""
    source, originals = Source(inputs.CORPUS / "plantdoc", "plantdoc"), []
    for entry in read_source(source)[0]:
        photo = Photo.open(source.locate(entry.path))
        width, height = photo.size
        corners = [
            (shape.name, *np.clip(shape.box, 0, 1) * [width, height, width, height]) for shape in entry.shapes or []
        ]
        objects = [(name, int(x1), int(y1), int(x2 - x1), int(y2 - y1)) for name, x1, y1, x2, y2 in corners]
        if objects and photo.suffix == ".jpg" and all(min(item[3:]) > 1 for item in objects):
            originals.append(Scene("", photo.data, width, height, objects))
    copies = []
    for number in range(count):
        scene = originals[number % len(originals)]
        data = scene.data[:2] + b"\xff\xfe\x00\x0a" + b"%08d" % number + scene.data[2:]
        copies.append(scene._replace(name=f"p{number}", data=data))
    return copies


def put(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, bytes | str) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def put_photos(folder: Path, photos: Sequence[Scene]) -> None:
    for scene in photos:
        put(folder / f"{scene.name}.jpg", scene.data)


def put_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def put_classes(root: Path, photos: Sequence[Scene]) -> list[str]:
    classes = sorted({item[0] for scene in photos for item in scene.objects})
    put(root / "classes.txt", "\n".join(classes))
    return classes


def yolo(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root / "images", photos)
    classes = put_classes(root, photos)
    for name, _, width, height, objects in photos:
        rows = [
            f"{classes.index(label)} {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f} "
            f"{w / width:.6f} {h / height:.6f}"
            for label, x, y, w, h in objects
        ]
        put(root / "labels" / f"{name}.txt", "\n".join(rows))


def box_table(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root / "images", photos)
    rows = [(scene.name, *item) for scene in photos for item in scene.objects]
    put_table(root / "boxes.csv", [("image_id", "label", "x", "y", "w", "h"), *rows])


def label_studio(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root / "images", photos)
    tasks = []
    for name, _, width, height, objects in photos:
        results = []
        for label, x, y, w, h in objects:
            place = {"x": 100 * x / width, "y": 100 * y / height, "width": 100 * w / width, "height": 100 * h / height}
            value = place | {"rotation": 0, "rectanglelabels": [label]}
            results.append({"original_width": width, "original_height": height, "value": value})
        tasks.append({"data": {"image": f"/data/upload/1/0a1b2c3d-{name}.jpg"}, "annotations": [{"result": results}]})
    put(root / "project.json", tasks)


def supervisely(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root / "field/img", photos)
    for name, _, width, height, objects in photos:
        stated = [
            {"classTitle": label, "geometryType": "rectangle", "points": {"exterior": [[x, y], [x + w, y + h]]}}
            for label, x, y, w, h in objects
        ]
        put(root / f"field/ann/{name}.jpg.json", {"size": {"width": width, "height": height}, "objects": stated})


def via(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root, photos)
    document = {}
    for scene in photos:
        regions = [
            {
                "shape_attributes": {"name": "rect", "x": x, "y": y, "width": w, "height": h},
                "region_attributes": {"label": label},
            }
            for label, x, y, w, h in scene.objects
        ]
        document[scene.name] = {"filename": f"{scene.name}.jpg", "regions": regions}
    put(root / "via.json", document)


def createml(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root, photos)
    document = []
    for scene in photos:
        stated = [
            {"label": label, "coordinates": {"x": x + w / 2, "y": y + h / 2, "width": w, "height": h}}
            for label, x, y, w, h in scene.objects
        ]
        document.append({"image": f"{scene.name}.jpg", "annotations": stated})
    put(root / "annotations.json", document)


def hub_objects(scene: Scene) -> dict[str, Any]:
    return {"bbox": [list(item[1:]) for item in scene.objects], "category": [item[0] for item in scene.objects]}


def imagefolder(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root, photos)
    rows = [json.dumps({"file_name": f"{scene.name}.jpg", "objects": hub_objects(scene)}) for scene in photos]
    put(root / "metadata.jsonl", "\n".join(rows))


def parquet(root: Path, photos: Sequence[Scene]) -> None:
    root.mkdir()
    rows = [{"image": {"bytes": s.data, "path": f"{s.name}.jpg"}, "objects": hub_objects(s)} for s in photos]
    pl.DataFrame(rows).write_parquet(
        root / "train.parquet", compression="snappy", row_group_size=100
    )  # as the hub does


def masks(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root / "images", photos)
    classes = put_classes(root, photos)
    for scene in photos:
        mask = np.zeros((scene.height, scene.width), np.uint8)
        for label, x, y, w, h in scene.objects:
            cv2.ellipse(mask, ((x + w / 2, y + h / 2), (w, h), 0), classes.index(label) + 1, cv2.FILLED)
        put(root / "masks" / f"{scene.name}.png", cv2.imencode(".png", mask)[1].tobytes())


def label_table(root: Path, photos: Sequence[Scene]) -> None:
    put_photos(root / "images", photos)
    put_table(root / "train.csv", [("image_id", "label"), *((scene.name, scene.objects[0][0]) for scene in photos)])


def folders(root: Path, photos: Sequence[Scene]) -> None:
    for scene in photos:
        put(root / scene.objects[0][0] / f"{scene.name}.jpg", scene.data)


WRITERS: dict[str, Callable[[Path, Sequence[Scene]], None]] = {
    "yolo": yolo,
    "csv": box_table,
    "label-studio": label_studio,
    "supervisely": supervisely,
    "via": via,
    "createml": createml,
    "imagefolder": imagefolder,
    "parquet": parquet,
    "masks": masks,
    "folders": folders,
    "label-table": label_table,
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def merge(source: Path, options: Sequence[object]) -> tuple[float, float]:
    """Seconds on the clock, and of the processors."""
    with scratch_folder() as scratch:
        before = cpu_seconds()
        wall = seconds(lambda: curate("merge", source, "--into", scratch / "leaves", *options))
        return wall, cpu_seconds() - before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(WRITERS))
    parser.add_argument("--photos", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    options = ["--workers", arguments.workers] if arguments.workers else []
    photos, medians = scenes(arguments.photos), {}
    print("| Format | Seconds | CPU seconds | Times YOLO's | Times YOLO's CPU |\n|---|---|---|---|---|")
    for name in dict.fromkeys(["yolo", *arguments.formats]):
        with scratch_folder() as scratch:
            WRITERS[name](scratch / "source", photos)
            runs = [merge(scratch / "source", options) for _ in range(arguments.rounds)]
        wall, cpu = medians[name] = [statistics.median(column) for column in zip(*runs, strict=True)]
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {wall / medians['yolo'][0]:.2f} | {cpu / medians['yolo'][1]:.2f} |")
