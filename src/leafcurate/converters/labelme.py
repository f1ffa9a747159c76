"""LabelMe and X-AnyLabeling: one JSON file for each photo, in the upright frame."""

import base64
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from leafcurate.converters import shapes
from leafcurate.converters.cvat_extras import marked_difficult
from leafcurate.converters.documents import json_documents
from leafcurate.converters.entries import (
    Entry,
    Exported,
    Shape,
    declared_size,
    drop_shape,
    leave_out_marks,
    set_classes,
    stage_among,
)
from leafcurate.converters.format import Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source
from leafcurate.files.images import Photo
from leafcurate.files.text import number, read_json, write_json
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import squash
from leafcurate.schemas.records import STAGES, Object
from leafcurate.schemas.stages import stage_named

_NO_AREA = ("point", "points", "line", "linestrip")
_BY_TWO_POINTS = ("rectangle", "circle", "mask")
_BY_CORNERS = ("polygon", "oriented_rectangle", "rotation", "quadrilateral")
_IGNORE = "__ignore__"
_RESERVED = (_IGNORE, "_background_", "__background__")
# Flags that say how far the work is, or that there is nothing to box.
_NOT_CLASSES = {"checked", "done", "reviewed", "verified", "background", "empty", "negative"}
# Every editor keeps a description. This one holds what the model said, so that an edit shows.
_MODEL_NOTE = re.compile(r"model-labelled(?:: (?P<label>.+) at (?P<box>(?:\S+ ){3}\S+))?, confidence (?P<score>[\d.]+)")
_UNMOVED_PIXELS = 1.0  # some editors round to whole pixels


class _Document(Struct, rename="camel"):
    shapes: list[dict[str, Any]]
    image_path: str | None = None
    image_data: str | None = None
    image_width: Any = None
    image_height: Any = None
    flags: dict[str, Any] | None = None
    description: Any = None

    @property
    def set_flags(self) -> set[str]:
        return {name for name, value in (self.flags or {}).items() if str(value).casefold() in ("true", "1")}


def read(source: Source) -> list[Entry]:
    documents, embedding = {}, set()
    for file, document in json_documents(source, ("shapes",), _Document):
        if document.image_data:
            embedding.add(file)
        document.image_data = None  # read again if it is needed, so that the photos are never all in memory
        documents[file] = document
    if not documents:
        return []
    stated_names = {file: document.image_path or "" for file, document in documents.items()}
    pairs = ImageFinder(source).pair_sidecars(stated_names, embedding)
    for_classes = not any(document.shapes for document in documents.values())
    entries = []
    for file, image in pairs.items():
        if image != file or _unpack_photo(source, file):
            entries.append(_entry(source, file, image, documents[file], for_classes))
    return entries


def _unpack_photo(source: Source, file: str) -> bool:
    try:
        photo = base64.b64decode(read_json(source.locate(file), _Document, source.decoder).image_data or "")
    except ValueError:
        source.report_broken(file, FileError(file, "its imageData is not base64"))
        return False
    source.add_embedded(file, photo)
    return True


def _entry(source: Source, file: str, image: str, document: _Document, for_classes: bool) -> Entry:
    entry = Entry(image, None, file, upright=True)
    entry.declared_size = declared_size(document.image_width, document.image_height)
    entry.stage = stage_among((document.flags or {}) | {"description": document.description})
    entry.shapes = _shapes(document, partial(drop_shape, source, entry))
    leave_out_marks(source, entry, sum(stated.get("shape_type") in _NO_AREA for stated in document.shapes))
    ignored = sum(stated.get("label") == _IGNORE for stated in document.shapes)
    if ignored:
        entry.lost_shapes |= not entry.shapes
        action = "left out" if entry.shapes else "image held back"
        source.report("not_a_box", file, f"{ignored} regions labelled {_IGNORE}", action)
    if not document.shapes and document.flags:
        _take_flags_as_classes(source, entry, document, for_classes)
    return entry


def _take_flags_as_classes(source: Source, entry: Entry, document: _Document, for_classes: bool) -> None:
    """A photo with no shapes is empty only if no flag says that it shows something."""
    ticked = {name for name in document.set_flags if squash(name) not in _NOT_CLASSES}
    left_blank = for_classes and not document.set_flags
    if ticked or left_blank:
        classes = [] if _IGNORE in ticked else [name for name in ticked if not stage_named(name)]
        set_classes(source, entry, classes)
        entry.known_class_only |= not for_classes  # among boxes, a flag is as likely to be "blurry" as a class


def read_edited(path: Path) -> tuple[list[Object], set[str]]:
    """The objects of a file from a review, under the names typed, and the flags that are set."""
    document = read_json(path, _Document)

    def refuse(cause: str) -> None:
        raise FileError(path, f"{cause}. Mend or delete the file, and run `curate review` again: no edit is lost")

    for stated in document.shapes:
        if stated.get("shape_type") in _NO_AREA:
            refuse("a point or line is not a box")
        ticked = [stage for stage in STAGES if _fields(stated).get(stage)]
        if len(ticked) > 1:
            refuse(f"a {stated.get('label')} shape is both {' and '.join(ticked)}")
    objects = [
        Object(shape.name, shape.box, shape.stage, polygon=shape.polygon, difficult=shape.ignored)
        for shape in _shapes(document, refuse)
    ]
    return objects, document.set_flags


def _shapes(document: _Document, on_fault: Callable[[str], None]) -> list[Shape]:
    objects: dict[object, Shape] = {}
    for position, stated in enumerate(document.shapes, 1):
        if stated.get("shape_type") in _NO_AREA or stated.get("label") in _RESERVED:
            continue
        try:
            shape = _shape(stated)
        except (ValueError, OverflowError, FileError) as error:
            on_fault(f"shape {position}: {error}")
            continue
        identity = position if stated.get("group_id") is None else (shape.name, str(stated["group_id"]))
        objects[identity] = _joined(objects[identity], shape) if identity in objects else shape
    return list(objects.values())


def _shape(stated: dict[str, Any]) -> Shape:
    name = stated.get("label")
    if name is None or not str(name).strip():
        raise ValueError("it has no label")
    shape, fields = _geometry(stated, str(name)), _fields(stated)
    shape.stage, shape.ignored = stage_among(fields), marked_difficult(fields)
    shape.confidence = _confidence_if_unedited(shape, str(fields["description"]))
    return shape


def _fields(stated: dict[str, Any]) -> dict[str, Any]:
    fields = {name: stated.get(name) for name in ("description", "stage", "difficult")}
    for extra in (stated.get("flags"), stated.get("attributes")):
        if isinstance(extra, dict):
            fields |= extra
    return fields


def _geometry(stated: dict[str, Any], name: str) -> Shape:
    kind, pairs = stated.get("shape_type") or "polygon", stated.get("points")
    if kind not in (*_BY_TWO_POINTS, *_BY_CORNERS):
        raise ValueError(f"its shape_type '{kind}' is not known")
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("its points are not pairs of numbers")
    points = [(number(x), number(y)) for x, y in pairs]
    if kind in _BY_CORNERS:
        return shapes.polygon(name, points)
    if len(points) < 2:
        raise ValueError(f"a {kind} of {len(points)} points")
    if kind == "circle":
        radius = math.dist(points[0], points[1])
        return shapes.ellipse(name, points[0], radius, radius)
    box = boxes.around([value for point in points for value in point])
    if kind == "mask" and stated.get("mask"):
        mask = Photo(base64.b64decode(str(stated["mask"])), "its mask").decode(grey=True)
        return shapes.bitmap(name, mask, box[0], box[1])
    return Shape(name, box)


def _confidence_if_unedited(shape: Shape, description: str) -> float | None:
    note = _MODEL_NOTE.match(description)
    if not note:
        return None
    if note["box"]:
        moves = [abs(number(then) - now) for then, now in zip(note["box"].split(" "), shape.box, strict=True)]
        if note["label"] != shape.name or not max(moves) <= _UNMOVED_PIXELS:
            return None
    confidence = number(note["score"])
    return confidence if math.isfinite(confidence) else None


def _joined(first: Shape, second: Shape) -> Shape:
    rings = [*(first.polygon or []), *(second.polygon or [])]
    box = boxes.around([*first.box, *second.box])
    ignored = first.ignored or second.ignored
    return replace(first, box=box, polygon=rings or None, stage=first.stage or second.stage, ignored=ignored)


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
    flags: dict[str, bool] = {stage: stage == item.stage for stage in STAGES}
    if item.difficult:
        flags["difficult"] = True
    return [
        {
            "label": item.label,
            "points": list(zip(flat[0::2], flat[1::2], strict=True)),
            "group_id": group if len(parts) > 1 else None,
            "description": _model_note(item) if item.provenance == "model" else "",
            "shape_type": kind,
            "flags": flags,
        }
        for kind, flat in parts
    ]


def _model_note(item: Object) -> str:
    box = " ".join(f"{value:.1f}" for value in item.box)
    return f"model-labelled: {item.label} at {box}, confidence {item.confidence or 0:.2f}"


FORMAT = Format("LabelMe JSON", read, write)
