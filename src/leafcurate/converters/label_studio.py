"""Label Studio: its JSON, JSON-MIN and CSV exports, and the file that it writes for each annotation to a storage.

Places are percentages of the upright photo. Only annotations are read, never a model's predictions.
"""

import json
import math
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np
from msgspec import Struct, ValidationError, convert

from leafcurate.converters import shapes
from leafcurate.converters.documents import json_documents, json_in_cell, tables
from leafcurate.converters.entries import Entry, Shape, declared_size, set_classes, stage_among
from leafcurate.converters.format import Files, Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import IMAGE_SUFFIXES, Source, split_named, stem_of, suffix_of
from leafcurate.files.images import MAX_PIXELS, Pixels
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import snake
from leafcurate.schemas.stages import stage_named

_FLAT_MARKS = ("annotation_id", "annotator")
_FLAT_BOOKKEEPING = {*_FLAT_MARKS, "id", "created_at", "updated_at", "lead_time", "agreement", "state"}
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class _Result(Struct):
    """A region, or a label or choice for the region with the same id, or a choice for the whole photo."""

    value: dict[str, Any] = {}  # a relation has none
    id: str | int | None = None
    original_width: Any = None
    original_height: Any = None


class _Annotation(Struct):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # their name before version 1


class _Geometry(Struct, rename="camel"):
    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan
    radius_x: float = math.nan
    radius_y: float = math.nan
    rotation: float = 0
    points: list[shapes.Point] = []
    closed: bool = True
    rle: list[int] = []


def read(source: Source) -> list[Entry]:
    tasks = list(_tasks(source))
    if not tasks:
        return []
    finder = ImageFinder(source)
    annotations: dict[str, list[tuple[str, _Annotation]]] = {}
    for file, task in tasks:
        done = [annotation for annotation in (*task.annotations, *task.completions) if not annotation.was_cancelled]
        path = _photo_of(finder, file, task.data) if done else None
        if path:
            annotations.setdefault(path, []).extend((file, annotation) for annotation in done)
    entries = []
    for path, rivals in annotations.items():
        file, chosen = max(reversed(rivals), key=lambda rival: (rival[1].ground_truth, rival[1].updated_at or ""))
        if any(_values(other) != _values(chosen) for _, other in rivals if other is not chosen):
            action = "the ground truth is used" if chosen.ground_truth else "the latest is used"
            source.report("second_annotation", file, f"{path} has {len(rivals)} annotations that differ", action)
        entries.append(_entry(source, file, path, chosen))
    if any(entry.shapes for entry in entries):
        for entry in entries:
            entry.known_class_only = True  # among drawn photos, a choice may as well be "blurred"
    return entries


def _values(annotation: _Annotation) -> list[dict[str, Any]]:
    return [result.value for result in annotation.result]


def _tasks(source: Source) -> Iterator[tuple[str, _Task]]:
    documents: list[tuple[str, Any]] = []
    for marks in (("data", "result"), _FLAT_MARKS):
        documents += json_documents(source, marks, list[dict[str, Any]] | dict[str, Any])
    for file, table in tables(source, lambda row: set(_FLAT_MARKS) <= set(map(snake, row))):
        rows = [dict(zip(map(snake, table.header), map(json_in_cell, cells), strict=False)) for _, cells in table.rows]
        documents.append((file, rows))
    for file, document in documents:
        try:
            tasks = [_task(stated) for stated in (document if isinstance(document, list) else [document])]
        except ValidationError as error:
            source.report_broken(file, FileError(file, str(error)))
            continue
        yield from ((file, task) for task in tasks)


def _task(stated: dict[str, Any]) -> _Task:
    if "result" in stated and "task" in stated:
        return _Task(convert(stated["task"], _Task, strict=False).data, [convert(stated, _Annotation, strict=False)])
    if "data" in stated:
        return convert(stated, _Task, strict=False)
    return _unflattened(stated)


def _unflattened(row: dict[str, Any]) -> _Task:
    """JSON-MIN and CSV put the task's data and each control's results side by side, under the user's own names."""
    regions, choices = [], []
    for key, value in row.items():
        if key in _FLAT_BOOKKEEPING or not value:
            continue
        if isinstance(value, str):
            if value.startswith(("[", "{")):
                raise ValidationError(f"'{key}' of task {row.get('id')} is not valid JSON")
            if re.search("choice|label|class|disease|stage", key, re.IGNORECASE):
                choices.append(_Result({"choices": [value]}))
            continue
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                # With no ids here, a region and its separate labels are known by their equal places.
                place = [item.get(name) for name in ("x", "y", "width", "height", "points", "rle")]
                regions.append(_Result(item, repr(place), item.get("original_width"), item.get("original_height")))
    annotation = _Annotation(regions + choices, updated_at=str(row.get("updated_at") or ""))
    # A skipped task has no results either, and here nothing tells it from an empty photo.
    return _Task(row, [annotation] if annotation.result else [])


def _photo_of(finder: ImageFinder, file: str, data: dict[str, Any]) -> str | None:
    """From `/data/upload/3/1f0c93ab-a.jpg`, `/data/local-files/?d=field/a.jpg` or a storage's address."""
    texts = [value for value in (data.get("image"), *data.values()) if isinstance(value, str)]
    addresses = [text.partition("?d=")[2] or text.partition("?")[0] for text in texts]
    photos = [address for address in addresses if suffix_of(address) in IMAGE_SUFFIXES] or addresses or [""]
    stated = photos[0]
    original = _UPLOAD_PREFIX.sub("", unquote(posixpath.basename(stated)))
    path = finder.named(file, unquote(stated)) or finder.named(file, original) or finder.named(file, stated)
    if not path and "/upload/" in stated:
        path = finder.uploaded_as(original)
    if not path:
        finder.report_missing(file, stated)
    return path


def _entry(source: Source, file: str, path: str, annotation: _Annotation) -> Entry:
    by_id: dict[object, list[_Result]] = {}
    for position, result in enumerate(annotation.result):
        by_id.setdefault(result.id or position, []).append(result)
    regions, classes = [], []
    for results in by_id.values():
        if any(_is_region(result.value) for result in results):
            regions.append(results)
        else:
            classes += _names(results, "choices") + _names(results, "taxonomy")
    entry = Entry(path, [], file, "fractions", upright=True, split=split_named(stem_of(file)))
    entry.stage = stage_among(dict.fromkeys(classes, True)) if classes else None
    shapes.add_shapes(source, entry, regions, _shape)
    if classes and not regions:
        set_classes(source, entry, [name for name in classes if not stage_named(name)])
    return entry


def _is_region(value: dict[str, Any]) -> bool:
    return any(key in ("x", "points", "rle") or key.endswith("labels") for key in value)


def _names(results: list[_Result], key_end: str) -> list[str]:
    names = []
    for result in results:
        for key, stated in result.value.items():
            if key.endswith(key_end) and isinstance(stated, list):
                names += [" ".join(map(str, name)) if isinstance(name, list) else str(name) for name in stated]
    return list(dict.fromkeys(names))


def _shape(results: list[_Result]) -> Shape | None:
    region = next(result for result in results if _is_region(result.value))
    shape = _outline(region)
    if shape is None:
        return None
    labels, choices = _names(results, "labels"), _names(results, "choices") + _names(results, "taxonomy")
    stages = [name for name in labels + choices if stage_named(name)]
    names = [name for name in labels or choices if name not in stages]
    if len(names) != 1:
        raise ValueError(f"it has {len(names)} classes")
    shape.name, shape.stage = names[0], stage_among(dict.fromkeys(stages, True))
    return shape


def _outline(region: _Result) -> Shape | None:
    """In fractions. It is drawn in pixels first, because a turn does not keep angles in a stretched frame."""
    stated = convert(region.value, _Geometry, strict=False)
    width, height = declared_size(region.original_width, region.original_height)
    if not width:
        if stated.rotation or stated.rle:
            raise ValueError("it needs original_width and original_height")
        width = height = 100
    across, down, angle = width / 100, height / 100, math.radians(stated.rotation)
    origin = stated.x * across, stated.y * down
    if stated.rle:
        shape = shapes.bitmap("", _decode_brush(stated.rle, int(width), int(height)))
    elif "points" in region.value and stated.closed:
        shape = shapes.polygon("", [(x * across, y * down) for x, y in stated.points])
    elif "radiusX" in region.value:
        shape = shapes.ellipse("", origin, stated.radius_x * across, stated.radius_y * down, angle)
    elif "height" in region.value:
        box = shapes.sized_box(*origin, stated.width * across, stated.height * down)
        shape = shapes.rectangle("", box, angle, pivot=origin)
    elif "rectanglelabels" in region.value or not {"x", "points", "vertices"} & set(region.value):
        raise ValueError("it is not a shape that is read")
    else:
        return None
    x1, y1, x2, y2 = boxes.scaled(shape.box, 1 / width, 1 / height)
    rings = [boxes.scaled(ring, 1 / width, 1 / height) for ring in shape.polygon or []]
    return Shape("", (x1, y1, x2, y2), rings or None)


def _decode_brush(rle: list[int], width: int, height: int) -> Pixels:
    """The alpha of RGBA bytes, packed as a header and then runs of one value or of literal values."""
    bits, position = "".join(f"{byte:08b}" for byte in bytes(rle)), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("its brush mask is cut short")
        return int(bits[position - count : position], 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height or width * height > MAX_PIXELS:
        raise ValueError("its brush mask does not have the photo's size")
    alpha, start = np.zeros(width * height, np.uint8), 0
    while start < total:
        repeated = take(1)
        end = start + 1 + take(length_bits[take(2)])
        runs = [(start, end)] if repeated else [(index, index + 1) for index in range(start, end)]
        for first, after in runs:
            if take(value_bits):
                alpha[first // 4 : after // 4] = 1
        start = end
    return alpha.reshape(height, width)


def sample(photo: bytes) -> Files:
    size = {"original_width": 100, "original_height": 80}
    box = {"x": 10, "y": 25, "width": 40, "height": 50, "rectanglelabels": ["tomato/late_blight"]}
    outline = {"points": [[62, 15], [92, 30], [70, 45]], "polygonlabels": ["tomato/early_blight"]}
    result = [{"type": "rectanglelabels", "value": box, **size}, {"type": "polygonlabels", "value": outline, **size}]
    task = {"id": 1, "data": {"image": "/data/upload/1/1f0c93ab-a.jpg"}, "annotations": [{"result": result}]}
    return {"a.jpg": photo, "project.json": json.dumps([task], indent=1)}


FORMAT = Format("Label Studio JSON or CSV", read, sample=sample)
