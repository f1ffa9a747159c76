"""LabelMe and X-AnyLabeling: one JSON file for each photo, in the upright frame."""

import base64
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from leafcurate.converters.documents import json_documents
from leafcurate.converters.entries import Entry, Exported, Shape, declared_size, stage_among
from leafcurate.converters.masks import rings_of
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source
from leafcurate.files.images import Photo
from leafcurate.files.text import number, read_json, write_json
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import STAGES, Object

LOOKS_FOR = "LabelMe JSON"
_NO_AREA = ("point", "points", "line", "linestrip")
_CIRCLE_CORNERS = 24


class _Document(Struct, rename="camel"):
    shapes: list[dict[str, Any]]
    image_path: str | None = None
    image_data: str | None = None
    image_width: Any = None
    image_height: Any = None
    flags: dict[str, Any] | None = None
    description: Any = None


def read(source: Source) -> list[Entry]:
    documents, embedding = {}, set()
    for file, document in json_documents(source, ("shapes",), _Document):
        if document.image_data:
            embedding.add(file)
        document.image_data = None  # a worker reads it again, so that the photos are never all in memory
        documents[file] = document
    if not documents:
        return []
    pairs = ImageFinder(source).pair_sidecars(
        {file: doc.image_path or "" for file, doc in documents.items()}, embedding
    )
    return [_entry(source, file, image, documents[file]) for file, image in pairs.items()]


def embedded_photo(path: Path) -> bytes:
    try:
        return base64.b64decode(read_json(path, _Document).image_data or "")
    except ValueError as error:
        raise FileError(path, "its imageData is not base64") from error


def _entry(source: Source, file: str, image: str, document: _Document) -> Entry:
    entry = Entry(image, None, file, embedded=image == file)
    entry.declared_size = declared_size(document.image_width, document.image_height)
    entry.stage = stage_among((document.flags or {}) | {"description": document.description})

    def drop(cause: str) -> None:
        entry.lost_shapes = True
        source.report("dropped_box", file, cause, "dropped; image held back")

    entry.shapes = _shapes(document, drop)
    if marks := sum(stated.get("shape_type") in _NO_AREA for stated in document.shapes):
        entry.lost_shapes |= not entry.shapes
        source.report("not_a_box", file, f"{marks} points or lines", "left out" if entry.shapes else "image held back")
    return entry


def read_edited(path: Path) -> tuple[list[Object], set[str]]:
    """The objects of a file from a review, under the names typed, and the flags that are set."""
    document = read_json(path, _Document)

    def refuse(cause: str) -> None:
        raise FileError(path, f"{cause}. Mend or delete the file, and run `curate review` again: no edit is lost")

    for stated in document.shapes:
        if stated.get("shape_type") in _NO_AREA:
            refuse("a point or line is not a box")
        if len(ticked := [stage for stage in STAGES if (stated.get("flags") or {}).get(stage)]) > 1:
            refuse(f"a {stated.get('label')} shape is both {' and '.join(ticked)}")
    objects = [Object(shape.name, shape.box, shape.stage, polygon=shape.polygon) for shape in _shapes(document, refuse)]
    return objects, {name for name, value in (document.flags or {}).items() if value is True}


def _shapes(document: _Document, on_fault: Callable[[str], None]) -> list[Shape]:
    objects: dict[object, Shape] = {}
    for index, stated in enumerate(stated for stated in document.shapes if stated.get("shape_type") not in _NO_AREA):
        try:
            shape = _shape(stated)
        except (ValueError, FileError) as error:
            on_fault(f"shape {index + 1}: {error}")
            continue
        identity = index if stated.get("group_id") is None else (shape.name, str(stated["group_id"]))
        objects[identity] = _joined(objects[identity], shape) if identity in objects else shape
    return list(objects.values())


def _shape(stated: dict[str, Any]) -> Shape:
    name, kind, points = stated.get("label"), stated.get("shape_type") or "polygon", stated.get("points")
    if name is None or not str(name).strip():
        raise ValueError("it has no label")
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise ValueError("its points are not pairs of numbers")
    if len(points) < (2 if kind in ("rectangle", "circle", "mask") else 3):
        raise ValueError(f"a {kind} of {len(points)} points")
    flat = [number(value) for point in points for value in point]
    shape = Shape(str(name), boxes.around(flat))
    if kind == "circle":
        radius = math.dist(flat[:2], flat[2:4])
        angles = [2 * math.pi * corner / _CIRCLE_CORNERS for corner in range(_CIRCLE_CORNERS)]
        flat = [v for a in angles for v in (flat[0] + radius * math.cos(a), flat[1] + radius * math.sin(a))]
        shape.box, shape.polygon = boxes.around(flat), [flat]
    elif kind == "mask" and stated.get("mask"):
        bitmap = Photo(base64.b64decode(str(stated["mask"])), "its mask").decode(grey=True)
        rings, box = rings_of(bitmap, *shape.box[:2])
        shape.box, shape.polygon = box or shape.box, rings or None
    elif kind not in ("rectangle", "mask"):
        shape.polygon = [flat]
    fields = {"description": stated.get("description"), "stage": stated.get("stage")}
    for extra in (stated.get("flags"), stated.get("attributes")):
        fields |= extra if isinstance(extra, dict) else {}
    shape.stage = stage_among(fields)
    return shape


def _joined(first: Shape, second: Shape) -> Shape:
    rings = [*(first.polygon or []), *(second.polygon or [])]
    return Shape(first.name, boxes.around([*first.box, *second.box]), rings or None, first.stage or second.stage)


def write(root: Path, classes: list[str], images: Sequence[Exported]) -> None:
    for image in images:
        path = root / image.path
        write_json(path.with_suffix(".json"), document(path.name, (image.width, image.height), image.objects), indent=2)


def document(photo: str, size: tuple[int, int], objects: Sequence[Object]) -> dict[str, Any]:
    return {
        "version": "5.5.0",
        "flags": {},
        "shapes": [shape for group, item in enumerate(objects) for shape in _written(item, group)],
        "imagePath": photo,
        "imageData": None,
        "imageHeight": size[1],
        "imageWidth": size[0],
    }


def _written(item: Object, group: int) -> list[dict[str, Any]]:
    parts: list[tuple[str, Sequence[float]]] = [("polygon", ring) for ring in item.polygon or []]
    if not boxes.outlines(item.polygon, item.box):
        parts.append(("rectangle", item.box))
    return [
        {
            "label": item.label,
            "points": list(zip(flat[0::2], flat[1::2], strict=True)),
            "group_id": group if len(parts) > 1 else None,
            "description": "",
            "shape_type": kind,
            "flags": {stage: stage == item.stage for stage in STAGES},
        }
        for kind, flat in parts
    ]
