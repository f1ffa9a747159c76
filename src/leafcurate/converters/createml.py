"""Create ML, as Apple, labelImg and Roboflow write it: a JSON list of photos, each box by its centre and size."""

import json
import re
from typing import Any

from msgspec import Struct, convert

from leafcurate.converters.documents import json_documents
from leafcurate.converters.entries import Entry, Shape
from leafcurate.converters.format import Files, Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.shapes import add_shapes, sized_box
from leafcurate.converters.source import Source, split_named, stem_of

# labelImg writes a file for each photo, and one with no boxes has no "coordinates".
_MARKS = re.compile(r'"coordinates"\s*:\s*\{|\A\s*\[\s*\{\s*"image(filename)?"[^{}\[]*"annotations?"\s*:\s*\[\s*\]')


class _Photo(Struct):
    image: str = ""
    imagefilename: str = ""  # Apple's documentation has this pair of names, and its app takes both
    annotations: list[Any] | None = None
    annotation: list[Any] | None = None


class _Coordinates(Struct):
    x: float
    y: float
    width: float
    height: float


class _Annotation(Struct):
    label: str
    coordinates: _Coordinates


def read(source: Source) -> list[Entry]:
    documents = list(json_documents(source, _MARKS, list[_Photo]))
    if not documents:
        return []
    finder, entries = ImageFinder(source), list[Entry]()
    for file, photos in documents:
        by_path: dict[str, Entry] = {}
        for photo in photos:
            path = finder.find(file, photo.image or photo.imagefilename)
            stated = photo.annotation if photo.annotations is None else photo.annotations
            if path and stated is not None:
                entry = by_path.setdefault(path, Entry(path, [], file, split=split_named(stem_of(file))))
                add_shapes(source, entry, stated, _shape)
        entries += by_path.values()
    return entries


def _shape(stated: Any) -> Shape:
    annotation = convert(stated, _Annotation, strict=False)
    place = annotation.coordinates
    return Shape(annotation.label, sized_box(place.x, place.y, place.width, place.height, centred=True))


def sample(photo: bytes) -> Files:
    annotations = [
        {"label": "tomato/late_blight", "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}},
        {"label": "tomato/early_blight", "coordinates": {"x": 77, "y": 24, "width": 30, "height": 24}},
    ]
    return {"a.jpg": photo, "annotations.json": json.dumps([{"image": "a.jpg", "annotations": annotations}], indent=1)}


FORMAT = Format("Create ML JSON", read, sample=sample)
