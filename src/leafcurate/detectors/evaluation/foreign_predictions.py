"""Another detector's results, in COCO's results format, on one of our exports."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from msgspec import Struct

from leafcurate.converters.manifest import MANIFEST, Manifest
from leafcurate.converters.source import stem_of
from leafcurate.curation.examples.splits import Context, Example
from leafcurate.curation.opening import source_folder
from leafcurate.detectors.inference.detections import Detections
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import STAGES, Split


class _Result(Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float


def read_predictions(
    file: Path, export: Path, split: Split, examples: list[Example], contexts: dict[str, Context]
) -> tuple[list[str], list[Detections]]:
    """The export's classes, and each example's detections. Images go by their COCO id or their file name."""
    if not (source_folder(export) / MANIFEST).is_file():
        raise FileError(file, "its ids mean nothing without the export that it was made on: name that with --data")
    manifest = read_json(source_folder(export) / MANIFEST, Manifest)
    images = [image for image in manifest.images if image.split == split]
    named: dict[int | str, str] = {stem_of(image.path): image.id for image in images}
    if manifest.format == "coco":
        named |= {number: image.id for number, image in enumerate(images, 1)}
    first_class, rows = int(manifest.format != "yolo"), defaultdict(list)
    for number, result in enumerate(read_json(file, list[_Result]), 1):
        key = result.image_id if isinstance(result.image_id, int) else stem_of(result.image_id.replace("\\", "/"))
        if key not in named:
            raise FileError(
                file, f"result {number}: {export} has no image {result.image_id!r} in {split}. Is --part right?"
            )
        if not 0 <= result.category_id - first_class < len(manifest.classes):
            last = len(manifest.classes) - 1 + first_class
            raise FileError(
                file, f"result {number}: category {result.category_id}, but {export} has {first_class} to {last}"
            )
        x, y, width, height = result.bbox
        if min(width, height, result.score) < 0 or result.score > 1:
            raise FileError(file, f"result {number}: bbox must be x, y, width and height, and score from 0 to 1")
        rows[named[key]].append((x, y, x + width, y + height, result.score, result.category_id - first_class))
    found = []
    for example in examples:
        table = np.array([row for key in contexts[example.id].ids for row in rows[key]], np.float32).reshape(-1, 6)
        table = table[np.argsort(-table[:, 4], kind="stable")]
        no_stages = np.zeros((len(table), len(STAGES)), np.float32)
        found.append(Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.intp), no_stages))
    return manifest.classes, found
