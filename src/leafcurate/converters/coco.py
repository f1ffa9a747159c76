"""COCO: one JSON file for many images."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from msgspec import Struct

from leafcurate.converters import shapes
from leafcurate.converters.cvat_extras import angle_among, marked_difficult, photo_in_subset
from leafcurate.converters.documents import json_documents
from leafcurate.converters.entries import Entry, Exported, Shape, declared_size, stage_among
from leafcurate.converters.format import Format
from leafcurate.converters.masks import rings_of
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named, stem_of
from leafcurate.files.images import MAX_PIXELS
from leafcurate.files.text import number, write_json
from leafcurate.schemas import boxes
from leafcurate.schemas.records import SPLITS, Box, Object

_LARGEST_FRACTION = 1.01  # of an image's side, with room for rounding
_SUBSET_IN_NAME = re.compile(r"instances_(.+)")
_Id = int | str


class _Image(Struct):
    id: _Id
    file_name: str
    width: Any = None
    height: Any = None


class _Category(Struct):
    id: _Id
    name: str


class _Document(Struct):
    images: list[_Image]
    # Loosely typed, so that one bad annotation costs one image and not the file.
    annotations: list[dict[str, Any]] | None = None
    categories: list[_Category] = []


def read(source: Source) -> list[Entry]:
    documents = dict(json_documents(source, ("images", "categories"), _Document))
    if not documents:
        return []
    finder, subsets = ImageFinder(source), set(map(_subset, documents))
    entries = []
    for file, document in documents.items():
        paths = [photo_in_subset(finder, file, image.file_name, _subset(file), subsets) for image in document.images]
        for image, path in zip(document.images, paths, strict=True):
            if not path:
                finder.report_missing(file, image.file_name)
        entries += _entries(source, file, document, paths)
    return entries


def _subset(file: str) -> str:
    named = _SUBSET_IN_NAME.fullmatch(stem_of(file))
    return named[1] if named else ""


def _id(value: Any) -> str:
    return str(value).strip().removesuffix(".0")


def _entries(source: Source, file: str, document: _Document, paths: list[str | None]) -> list[Entry]:
    names: dict[str, set[str]] = defaultdict(set)
    for category in document.categories:
        names[_id(category.id)].add(category.name)
    by_path: dict[str, Entry] = {}
    by_id: dict[str, set[str]] = defaultdict(set)  # the photos, or the names of missing ones, that have an id
    for image, path in zip(document.images, paths, strict=True):
        by_id[_id(image.id)].add(path or f"missing: {image.file_name}")
        if path and path not in by_path:
            size, split = declared_size(image.width, image.height), split_named(stem_of(file))
            by_path[path] = Entry(path, None, file, declared_size=size, split=split)
            if document.annotations is not None:
                by_path[path].shapes = []
    for annotation in document.annotations or []:
        photos = by_id.get(_id(annotation.get("image_id")), set())
        owners = [by_path[path] for path in photos if path in by_path]
        try:
            if len(photos) != 1:
                raise ValueError(f"{len(photos)} images have its image_id {annotation.get('image_id')}")
            shape = _shape(annotation, names)
        except ValueError as error:
            cause = f"annotation {annotation.get('id')}: {error}"
            source.report("dropped_box", file, cause, "dropped; image held back")
            for entry in owners:
                entry.lost_shapes = True
            continue
        if shape.ignored:
            cause = f"annotation {annotation.get('id')} marks a crowd or a difficult object"
            source.report("crowd", file, cause, "kept as one box, which scores ignore")
        for entry in owners:
            assert entry.shapes is not None
            entry.shapes.append(shape)
    entries = list(by_path.values())
    if _are_fractions([shape for entry in entries for shape in entry.shapes or []]):
        source.report("fractions", file, "its boxes are fractions of the image, not pixels", "scaled to each image")
        for entry in entries:
            entry.units = "fractions"
    return entries


def _are_fractions(stated: list[Shape]) -> bool:
    """A script that writes fractions may have kept YOLO's centres too. If both readings fit, neither is taken."""
    if not stated or not all(max(shape.box) <= _LARGEST_FRACTION for shape in stated):
        return False
    outlines_agree = all(max(ring) <= _LARGEST_FRACTION for shape in stated for ring in shape.polygon or [])
    slack = _LARGEST_FRACTION - 1
    corners = [shape.box for shape in stated]
    fit_as_centres = all(x1 + slack >= (x2 - x1) / 2 and y1 + slack >= (y2 - y1) / 2 for x1, y1, x2, y2 in corners)
    return outlines_agree and not fit_as_centres


def _shape(annotation: dict[str, Any], names: dict[str, set[str]]) -> Shape:
    named = names.get(_id(annotation.get("category_id")), set())
    if len(named) != 1:
        raise ValueError(f"{len(named)} categories have its category_id {annotation.get('category_id')}")
    [name] = named
    stated = annotation.get("bbox") or [0, 0, 0, 0]
    if not isinstance(stated, list) or len(stated) != 4:
        raise ValueError("its bbox is not four numbers")
    x, y, width, height = map(number, stated)
    box = shapes.sized_box(x, y, width, height)
    attributes = annotation.get("attributes")
    attributes = attributes if isinstance(attributes, dict) else {}
    rings, outline_box = _outline(annotation.get("segmentation"))
    if outline_box:  # an outline is stated as it lies, whatever turn was given to it
        shape = Shape(name, box if width or height else outline_box, rings or None)
    else:
        shape = shapes.rectangle(name, box, angle_among(attributes))
    shape.stage = stage_among({"stage": annotation.get("stage")} | attributes)
    shape.ignored = marked_difficult(annotation) or marked_difficult(attributes)
    return shape


def _outline(segmentation: Any) -> tuple[list[list[float]], Box | None]:
    if isinstance(segmentation, dict):
        return rings_of(_decode_rle(segmentation))
    stated = segmentation if isinstance(segmentation, list) else []
    rings = [[number(value) for value in ring] for ring in stated if isinstance(ring, list)]
    rings = [ring for ring in rings if len(ring) >= 6 and len(ring) % 2 == 0 and all(map(math.isfinite, ring))]
    return rings, boxes.around([value for ring in rings for value in ring]) if rings else None


def _decode_rle(rle: dict[str, Any]) -> Any:
    try:
        height, width = map(int, rle["size"])
        if not 0 < height * width <= MAX_PIXELS or height < 0:
            raise ValueError
        runs = _runs_in(rle["counts"]) if isinstance(rle["counts"], str) else rle["counts"]
        # pycocotools does not check this, and leaves whatever was in memory where the runs fall short.
        if sum(runs) != height * width or min(runs) < 0:
            raise ValueError
        by_columns = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(width, height)
        return cv2.transpose(by_columns)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError("its RLE mask is damaged") from error


def _runs_in(compressed: str) -> list[int]:
    """A character holds five bits and a mark that more follow. From the fourth on, a run is relative to two before."""
    runs: list[int] = []
    value = bits = 0
    for char in compressed:
        code = ord(char) - ord("0")
        if not 0 <= code < 64 or bits > 64:
            raise ValueError
        value, bits = value | (code & 0b11111) << bits, bits + 5
        if code < 0b100000:
            signed = value - (1 << bits) if code & 0b10000 else value
            runs.append(signed + runs[-2] if len(runs) > 2 else signed)
            value = bits = 0
    return runs


def document(classes: list[str], images: Sequence[Exported]) -> dict[str, Any]:
    """Ids count from 1: pycocotools takes an annotation id of 0 for "unmatched"."""
    class_ids = {name: index for index, name in enumerate(classes, 1)}
    objects = [(image_id, item) for image_id, image in enumerate(images, 1) for item in image.objects]
    return {
        "info": {"description": "Exported by leafcurate"},
        "licenses": [],
        "categories": [
            {"id": i, "name": name, "supercategory": name.partition("/")[0]} for name, i in class_ids.items()
        ],
        "images": [
            {"id": image_id, "file_name": image.path.rpartition("/")[2], "width": image.width, "height": image.height}
            for image_id, image in enumerate(images, 1)
        ],
        "annotations": [
            _annotation(item, annotation_id, image_id, class_ids[item.label])
            for annotation_id, (image_id, item) in enumerate(objects, 1)
        ],
    }


def _annotation(item: Object, annotation_id: int, image_id: int, category_id: int) -> dict[str, Any]:
    x1, y1, x2, y2 = item.box
    annotation = {
        "id": annotation_id,
        "image_id": image_id,
        "category_id": category_id,
        "bbox": [round(value, 4) for value in (x1, y1, x2 - x1, y2 - y1)],
        "area": boxes.area(item.box),
        "iscrowd": int(item.difficult),  # the only mark that makes pycocotools ignore an object
        "stage": item.stage,
        "provenance": item.provenance,
    }
    if item.polygon:
        annotation["segmentation"] = item.polygon
    return annotation


def write(root: Path, classes: list[str], images: Sequence[Exported]) -> None:
    for split in SPLITS:
        in_split = [image for image in images if image.split == split]
        write_json(root / "annotations" / f"instances_{split}.json", document(classes, in_split))


FORMAT = Format("COCO JSON", read, write)
