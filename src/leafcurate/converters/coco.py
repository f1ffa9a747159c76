"""COCO: one JSON file for many images."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from pycocotools import mask as coco_mask

from leafcurate.converters.documents import json_documents
from leafcurate.converters.entries import Entry, Exported, Shape, declared_size, stage_among
from leafcurate.converters.masks import rings_of
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named, stem_of
from leafcurate.files.images import MAX_PIXELS
from leafcurate.files.text import number, write_json
from leafcurate.schemas import boxes
from leafcurate.schemas.records import SPLITS, Box

LOOKS_FOR = "COCO JSON"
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
    documents = list(json_documents(source, ("images", "categories"), _Document))
    finder = ImageFinder(source) if documents else None
    return [entry for file, document in documents if finder for entry in _entries(source, finder, file, document)]


def _id(value: Any) -> str:
    return str(value).strip().removesuffix(".0")


def _entries(source: Source, finder: ImageFinder, file: str, document: _Document) -> list[Entry]:
    names: dict[str, set[str]] = defaultdict(set)
    for category in document.categories:
        names[_id(category.id)].add(category.name)
    by_path: dict[str, Entry] = {}
    by_id: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for image in document.images:
        entry = None
        if path := finder.named(file, image.file_name):
            shapes: list[Shape] | None = None if document.annotations is None else []
            size = declared_size(image.width, image.height)
            new = Entry(path, shapes, file, declared_size=size, split=split_named(stem_of(file)))
            entry = by_path.setdefault(path, new)
        else:
            finder.report_missing(file, image.file_name)
        by_id[_id(image.id)][path or image.file_name] = entry
    for annotation in document.annotations or []:
        owners = by_id.get(_id(annotation.get("image_id")), {})
        try:
            if len(owners) != 1:
                raise ValueError(f"{len(owners)} images have its image_id {annotation.get('image_id')}")
            shape = _shape(annotation, names)
        except ValueError as error:
            source.report(
                "dropped_box", file, f"annotation {annotation.get('id')}: {error}", "dropped; image held back"
            )
            for entry in filter(None, owners.values()):
                entry.lost_shapes = True
            continue
        if annotation.get("iscrowd") in (1, "1"):
            source.report("crowd", file, f"annotation {annotation.get('id')} marks a crowd", "kept as one box")
        for entry in filter(None, owners.values()):
            assert entry.shapes is not None
            entry.shapes.append(shape)
    return list(by_path.values())


def _shape(annotation: dict[str, Any], names: dict[str, set[str]]) -> Shape:
    named = names.get(_id(annotation.get("category_id")), set())
    if len(named) != 1:
        raise ValueError(f"{len(named)} categories have its category_id {annotation.get('category_id')}")
    rings, outline_box = _outline(annotation.get("segmentation"))
    stated = annotation.get("bbox")
    if stated and not (isinstance(stated, list) and len(stated) == 4):
        raise ValueError("its bbox is not four numbers")
    x, y, width, height = map(number, stated or (0, 0, 0, 0))
    if width < 0 or height < 0:
        raise ValueError("its bbox has a negative size")
    box = outline_box if outline_box and width == height == 0 else (x, y, x + width, y + height)
    attributes = annotation.get("attributes")
    stage = stage_among({"stage": annotation.get("stage")} | (attributes if isinstance(attributes, dict) else {}))
    return Shape(next(iter(named)), box, rings or None, stage)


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
        if isinstance(rle["counts"], list):
            if sum(rle["counts"]) != height * width:
                raise ValueError
            rle = coco_mask.frPyObjects(rle, height, width)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return np.ascontiguousarray(coco_mask.decode(rle))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError("its RLE mask is damaged") from error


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
            {
                "id": annotation_id,
                "image_id": image_id,
                "category_id": class_ids[item.label],
                "bbox": [
                    round(value, 4) for value in (*item.box[:2], item.box[2] - item.box[0], item.box[3] - item.box[1])
                ],
                "area": boxes.area(item.box),
                "iscrowd": 0,
                "stage": item.stage,
                "provenance": item.provenance,
                **({"segmentation": item.polygon} if item.polygon else {}),
            }
            for annotation_id, (image_id, item) in enumerate(objects, 1)
        ],
    }


def write(root: Path, classes: list[str], images: Sequence[Exported]) -> None:
    for split in SPLITS:
        part = [image for image in images if image.split == split]
        write_json(root / "annotations" / f"instances_{split}.json", document(classes, part))
