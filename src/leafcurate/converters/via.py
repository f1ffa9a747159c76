"""The VGG Image Annotator: the JSON and CSV exports and the project file of VIA 1 and 2, and the project of VIA 3.

VIA has no field for a class. Its users add an attribute, under a name of their own choice.
"""

import json
import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct, ValidationError, convert

from leafcurate.converters import shapes
from leafcurate.converters.class_names import whole_number
from leafcurate.converters.columns import CLASS_COLUMNS, NO_CLASS, first_among
from leafcurate.converters.documents import json_documents, json_in_cell, tables
from leafcurate.converters.entries import Entry, Shape, set_classes, stage_among
from leafcurate.converters.format import Files, Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named, stem_of
from leafcurate.files.tables import Table
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import squash
from leafcurate.schemas.records import Stage
from leafcurate.schemas.stages import stage_named

_CSV_COLUMNS = ("filename", "regionshapeattributes", "regionattributes")
_CLASS_ATTRIBUTES = (*CLASS_COLUMNS, "name", "names", "type", "object", "objects")
_MOST_CLOSING_GAP = 0.25  # of a polyline's length. People outline with one, and end it near its start
# VIA 3 gives a shape as its number and then these values, or else its points.
_SHAPES_OF_3 = {1: ("point",), 2: ("rect", "x", "y", "width", "height"), 3: ("circle", "cx", "cy", "r"),
                4: ("ellipse", "cx", "cy", "rx", "ry"), 5: ("line",), 6: ("polyline",), 7: ("polygon",),
                8: ("extremes",)}  # fmt: skip


class _Region(Struct):
    shape_attributes: Any = None
    region_attributes: Any = None


class _Photo(Struct):
    filename: str
    regions: list[_Region] | dict[str, _Region] = []  # VIA 1 numbers them
    file_attributes: Any = None

    @property
    def listed(self) -> list[_Region]:
        return list(self.regions.values()) if isinstance(self.regions, dict) else self.regions


class _Geometry(Struct):
    name: str
    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan
    cx: float = math.nan
    cy: float = math.nan
    r: float = math.nan
    rx: float = math.nan
    ry: float = math.nan
    theta: float = 0
    all_points_x: list[float] = []
    all_points_y: list[float] = []


class _Attribute3(Struct):
    aname: str
    options: dict[str, str] = {}


class _Metadata3(Struct):
    vid: str | int
    xy: list[Any] = []
    av: dict[str, Any] = {}


class _View3(Struct):
    fid_list: list[str | int]


class _File3(Struct):
    fname: str


class _Project3(Struct):
    file: dict[str, _File3]
    view: dict[str, _View3]
    attribute: dict[str, _Attribute3]
    metadata: dict[str, _Metadata3]


def read(source: Source) -> list[Entry]:
    documents = list(_documents(source))
    if not documents:
        return []
    finder, entries = ImageFinder(source), []
    for file, photos in documents:
        try:
            class_key = _class_key(file, (region.region_attributes for photo in photos for region in photo.listed))
        except FileError as error:
            source.report_broken(file, error)
            continue
        for photo in photos:
            path = finder.find(file, photo.filename)
            if path:
                entries.append(_entry(source, file, path, photo, class_key))
    return entries


def _documents(source: Source) -> Iterator[tuple[str, list[_Photo]]]:
    for file, document in json_documents(source, ("filename", "regions"), dict[str, Any] | list[Any]):
        stated = document.get("_via_img_metadata", document) if isinstance(document, dict) else document
        try:
            yield file, convert(list(stated.values()) if isinstance(stated, dict) else stated, list[_Photo])
        except ValidationError as error:
            source.report_broken(file, FileError(file, str(error)))
    for file, project in json_documents(source, ("fid_list", "metadata"), _Project3):
        try:
            yield file, _photos_of_project(project)
        except LookupError as error:
            source.report_broken(file, FileError(file, f"refers to a view, file or option that it lacks ({error})"))
    for file, table in tables(source, lambda row: set(_CSV_COLUMNS) <= set(map(squash, row))):
        yield file, _photos_of_table(table)


def _photos_of_table(table: Table) -> list[_Photo]:
    photos: dict[str, _Photo] = {}
    header = [squash(cell) for cell in table.header]
    for _, cells in table.rows:
        row = dict(zip(header, cells, strict=False))
        name, geometry, attributes = (row[column] for column in _CSV_COLUMNS)
        photo = photos.setdefault(name, _Photo(name, [], json_in_cell(row.get("fileattributes", ""))))
        if geometry != "{}":
            photo.listed.append(_Region(json_in_cell(geometry), json_in_cell(attributes)))
    return list(photos.values())


def _photos_of_project(project: _Project3) -> list[_Photo]:
    photos = {key: _Photo(stated.fname, [], {}) for key, stated in project.file.items()}
    for item in project.metadata.values():
        photo, attributes = photos[str(project.view[str(item.vid)].fid_list[0])], {}
        for key, value in item.av.items():
            attribute = project.attribute[key]
            if attribute.options and value != "":
                value = {attribute.options[choice]: True for choice in str(value).split(",")}
            attributes[attribute.aname] = value
        if not item.xy:
            photo.file_attributes |= attributes
            continue
        number, *values = item.xy
        name, *fields = _SHAPES_OF_3.get(whole_number(number) or 0, (f"shape number {number}",))
        points = {"all_points_x": values[0::2], "all_points_y": values[1::2]}
        geometry = dict(zip(fields, values, strict=False)) if fields else points
        photo.listed.append(_Region({"name": name, **geometry}, attributes))
    return list(photos.values())


def _choices(attributes: Any) -> dict[str, list[str]]:
    """Each attribute's values: the text typed or chosen, or the check boxes that are ticked."""
    choices = {}
    for key, value in attributes.items() if isinstance(attributes, dict) else ():
        stated = [option for option, ticked in value.items() if ticked] if isinstance(value, dict) else [value]
        texts = [str(text).strip() for text in stated if text is not None]
        if any(texts):
            choices[key] = texts
    return choices


def _class_key(file: str, all_attributes: Iterable[Any]) -> str | None:
    """The attribute that is named as a class is, or else the only one that is not a stage. None if there is none."""
    values: dict[str, set[str]] = {}
    for attributes in all_attributes:
        for key, chosen in _choices(attributes).items():
            values.setdefault(key, set()).update(chosen)
    keys = [key for key, chosen in values.items() if not all(map(stage_named, chosen))]
    named = first_among(keys, _CLASS_ATTRIBUTES)
    if named is None and len(keys) > 1:
        raise FileError(file, f"cannot tell which attribute is the class: {', '.join(keys[:6])}. Name it 'label'")
    return named or next(iter(keys), None)


def _entry(source: Source, file: str, path: str, photo: _Photo, class_key: str | None) -> Entry:
    # VIA lists every photo that was loaded, seen or not, so one with no regions is not known to be empty.
    entry = Entry(path, None, file, split=split_named(stem_of(file)))
    stated = _choices(photo.file_attributes)
    entry.stage = _stage(stated)
    classes = stated.get(first_among(stated, _CLASS_ATTRIBUTES) or "", [])
    if photo.listed:
        shapes.add_shapes(source, entry, photo.listed, partial(_shape, class_key, classes))
    else:
        set_classes(source, entry, classes)
    return entry


def _stage(choices: dict[str, list[str]]) -> Stage | None:
    return stage_among({key: chosen[0] for key, chosen in choices.items() if len(chosen) == 1})


def _shape(class_key: str | None, photo_classes: list[str], region: _Region) -> Shape | None:
    shape = _outline(convert(region.shape_attributes, _Geometry, strict=False))
    if shape is None:
        return None
    choices = _choices(region.region_attributes)
    names = choices.pop(class_key, []) if class_key else photo_classes or [NO_CLASS]
    if len(names) != 1:
        raise ValueError(f"it has {len(names)} classes")
    shape.name, shape.stage = names[0], _stage(choices)
    return shape


def _outline(stated: _Geometry) -> Shape | None:
    if stated.name == "rect":
        return Shape("", shapes.sized_box(stated.x, stated.y, stated.width, stated.height))
    if stated.name == "circle":
        return shapes.ellipse("", (stated.cx, stated.cy), stated.r, stated.r)
    if stated.name == "ellipse":
        return shapes.ellipse("", (stated.cx, stated.cy), stated.rx, stated.ry, stated.theta)
    if len(stated.all_points_x) != len(stated.all_points_y):
        raise ValueError("its points are not pairs")
    points = list(zip(stated.all_points_x, stated.all_points_y, strict=True))
    if stated.name in ("point", "line") or (stated.name == "polyline" and not _is_closed(points)):
        return None
    if stated.name in ("polygon", "polyline"):
        return shapes.polygon("", points)
    if stated.name == "extremes" and len(points) == 4:
        return Shape("", boxes.around([value for point in points for value in point]))
    raise ValueError(f"'{stated.name}' is not a shape that is read")


def _is_closed(points: list[shapes.Point]) -> bool:
    length = sum(map(math.dist, points, points[1:]))
    return len(points) > 3 and math.dist(points[0], points[-1]) <= _MOST_CLOSING_GAP * length


def sample(photo: bytes) -> Files:
    regions = [
        {
            "shape_attributes": {"name": "rect", "x": 10, "y": 20, "width": 40, "height": 40},
            "region_attributes": {"disease": "tomato/late_blight"},
        },
        {
            "shape_attributes": {"name": "polygon", "all_points_x": [62, 92, 70], "all_points_y": [12, 24, 36]},
            "region_attributes": {"disease": "tomato/early_blight"},
        },
    ]
    document = {"a.jpg-1": {"filename": "a.jpg", "size": -1, "regions": regions, "file_attributes": {}}}
    return {"a.jpg": photo, "via_region_data.json": json.dumps(document, indent=1)}


FORMAT = Format("VIA JSON or CSV", read, sample=sample)
