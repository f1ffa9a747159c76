"""Supervisely: `img/a.jpg` with `ann/a.jpg.json` in each dataset, and the project's `meta.json` above them."""

import base64
import json
import posixpath
import zlib
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct, convert

from leafcurate.converters import shapes
from leafcurate.converters.documents import json_documents
from leafcurate.converters.entries import Entry, Shape, declared_size, set_classes, stage_among
from leafcurate.converters.format import Files, Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.shapes import Point
from leafcurate.converters.source import Source, folders_of, split_named, stem_of
from leafcurate.files.images import MAX_PIXELS, Photo, Pixels
from leafcurate.schemas import boxes
from leafcurate.schemas.stages import stage_named

_NO_AREA = ("point", "line", "graph")
_PROJECT_FILES = ("meta.json", "key_id_map.json", "obj_class_to_machine_color.json")
_PROJECT_FOLDERS = {"img_info", "meta"}


class _Tag(Struct):
    name: str
    value: Any = None


class _Size(Struct):
    width: Any = None
    height: Any = None


class _Document(Struct):
    size: _Size
    objects: list[Any]
    tags: list[_Tag | str] = []


class _Class(Struct):
    title: str
    shape: str = ""


class _Meta(Struct):
    classes: list[_Class]


class _Outline(Struct):
    exterior: list[Point]


class _Bitmap(Struct):
    data: str
    origin: Point


class _Object(Struct, rename="camel"):
    class_title: str
    geometry_type: str | None = None  # old exports leave it to meta.json
    points: _Outline | list[Point] = []
    parts: list[_Outline] = []
    angle: float | None = None
    bitmap: _Bitmap | None = None
    description: str | None = None
    tags: list[_Tag | str] = []


def read(source: Source) -> list[Entry]:
    documents = dict(json_documents(source, ("objects", "size"), _Document))
    if not documents:
        return []
    metas = json_documents(source, ("classes", "title"), _Meta)
    make_shape = partial(_shape, {stated.title: stated.shape for _, meta in metas for stated in meta.classes})
    for path in source.with_suffix(".json"):
        if posixpath.basename(path) in _PROJECT_FILES or _PROJECT_FOLDERS.intersection(folders_of(path)[-1:]):
            source.read_files.add(path)
    # Tags are classes only in a project with no objects. Elsewhere they are notes, such as "blurred".
    tags_are_classes = not any(document.objects for document in documents.values())
    entries = []
    for file, path in ImageFinder(source).pair_sidecars({file: stem_of(file) for file in documents}).items():
        document, tags = documents[file], _values(documents[file].tags)
        size = declared_size(document.size.width, document.size.height)
        entry = Entry(path, [], file, declared_size=size, stage=stage_among(tags))
        words = [name if value is True else str(value) for name, value in tags.items()]
        entry.split = next(filter(None, map(split_named, words)), None)
        shapes.add_shapes(source, entry, document.objects, make_shape)
        classes = [word for word in words if not split_named(word) and not stage_named(word)]
        if tags_are_classes and classes:
            set_classes(source, entry, classes)
        entries.append(entry)
    return entries


def _values(tags: list[_Tag | str]) -> dict[str, Any]:
    named = (_Tag(tag) if isinstance(tag, str) else tag for tag in tags)
    return {tag.name: True if tag.value is None else tag.value for tag in named}


def _shape(class_shapes: dict[str, str], stated: Any) -> Shape | None:
    item = convert(stated, _Object, strict=False)
    name, kind = item.class_title, item.geometry_type or class_shapes.get(item.class_title)
    points = item.points.exterior if isinstance(item.points, _Outline) else item.points
    if kind in _NO_AREA:
        return None
    if item.bitmap:
        shape = shapes.bitmap(name, _decode(item.bitmap.data), *item.bitmap.origin)
    elif kind in ("rectangle", "oriented_bbox") and len(points) == 2:
        shape = shapes.rectangle(name, boxes.around([*points[0], *points[1]]), item.angle or 0)
    elif kind == "polygon":
        shape = shapes.polygon(name, points)
    elif kind == "multipolygon":
        shape = shapes.polygon(name, *(part.exterior for part in item.parts))
    else:
        raise ValueError(f"a '{kind}' of {len(points)} points is not a shape that is read")
    if item.tags or item.description:
        shape.stage = stage_among({"description": item.description} | _values(item.tags))
    return shape


def _decode(text: str) -> Pixels:
    """A PNG in base64, which the library also compresses and the web editor does not."""
    data = base64.b64decode(text)
    if not data.startswith(b"\x89PNG"):
        try:
            data = zlib.decompressobj().decompress(data, MAX_PIXELS)
        except zlib.error as error:
            raise ValueError("its bitmap is damaged") from error
    values = Photo(data, "its bitmap").mask_values()
    if values.ndim == 3:
        values = values.max(axis=2) if values.shape[2] == 3 else values[..., -1]
    return (values > 0).astype(np.uint8)


def sample(photo: bytes) -> Files:
    objects = [
        {"classTitle": "tomato/late_blight", "geometryType": "rectangle", "points": {"exterior": [[10, 20], [50, 60]]}},
        {
            "classTitle": "tomato/early_blight",
            "geometryType": "polygon",
            "points": {"exterior": [[62, 12], [92, 24], [70, 36]], "interior": []},
        },
    ]
    document = {"size": {"width": 100, "height": 80}, "tags": [], "objects": objects}
    return {"field/img/a.jpg": photo, "field/ann/a.jpg.json": json.dumps(document, indent=1)}


FORMAT = Format("Supervisely JSON", read, sample=sample)
