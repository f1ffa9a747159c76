"""A table with one box a row: PlantDoc's, TensorFlow's, makesense.ai's, Open Images', RetinaNet's and their like."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from leafcurate.converters.box_layouts import CENTRE_AND_SIZE, CORNER_AND_SIZE, CORNERS, BoxRow, Layout, add_boxes
from leafcurate.converters.class_names import names_for
from leafcurate.converters.columns import CLASS_COLUMNS, NO_CLASS, PHOTO_COLUMNS, PhotoColumns, first_among
from leafcurate.converters.documents import headerless_tables, tables
from leafcurate.converters.entries import Entry, declared_size
from leafcurate.converters.format import Files, Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named, stem_of
from leafcurate.files.tables import Table
from leafcurate.files.text import number
from leafcurate.schemas.names import squash

_SIZES = (("w", "h"), ("width", "height"))
# The names of the four columns, less any `bbox` before them, with the layouts that they may stand for.
_SPELLINGS: list[tuple[tuple[str, ...], list[Layout]]] = [
    *((tuple(names.split()), [CORNERS]) for names in (
        "xmin ymin xmax ymax", "minx miny maxx maxy", "x1 y1 x2 y2", "x0 y0 x1 y1", "left top right bottom",
        "xtl ytl xbr ybr",
    )),
    *(((*names.split(), *size), [CENTRE_AND_SIZE]) for size in _SIZES for names in (
        "xcenter ycenter", "xcentre ycentre", "centerx centery", "centrex centrey", "cx cy", "xc yc",
    )),
    *(((*names.split(), *size), [CORNER_AND_SIZE]) for size in _SIZES for names in ("xmin ymin", "left top", "x1 y1")),
    *((("x", "y", *size), [CORNER_AND_SIZE, CENTRE_AND_SIZE]) for size in _SIZES),
]  # fmt: skip
# All four numbers in one cell. Global Wheat's `BoxesString` holds every box of a photo.
_CELLS: dict[str, list[Layout]] = {
    **dict.fromkeys(("bbox", "box", "boundingbox"), [CORNER_AND_SIZE, CORNERS, CENTRE_AND_SIZE]),  # noqa: RUF024
    "boxesstring": [CORNERS],
}
_BOX_PREFIX = re.compile(r"^(?:bounding|b)?box(?=.)")
_IGNORED_COLUMNS = ("difficult", "iscrowd", "isgroupof")
_RETINANET = ["filename", "x1", "y1", "x2", "y2", "class"]


class _Columns(NamedTuple):
    photo: str
    name: str | None
    box: list[str]  # four columns, or one
    layouts: list[Layout]
    size: tuple[str, str] | None  # the photo's


def read(source: Source) -> list[Entry]:
    found = list(tables(source, lambda row: _columns(row) is not None))
    for file, table in headerless_tables(source, len(_RETINANET)):
        # A class after four numbers is RetinaNet's order. In any other, nothing says what the numbers are.
        numbered = [row for _, row in table.rows if all(cell == "" or number(cell) >= 0 for cell in row[1:5])]
        if 2 * len(numbered) >= len(table.rows):
            source.read_files.add(file)
            found.append((file, table._replace(header=_RETINANET)))
    if not found:
        return []
    finder = ImageFinder(source)
    return [entry for file, table in found for entry in _entries(source, finder, file, table)]


def _columns(header: list[str]) -> _Columns | None:
    photo = first_among(header, PHOTO_COLUMNS)
    if photo is None:
        return None
    # `bbox_width` outranks a plain `width`, which is then the photo's.
    bare = {squash(name): name for name in header}
    bare |= {_BOX_PREFIX.sub("", key): name for key, name in bare.items() if _BOX_PREFIX.match(key)}
    candidates = [*_SPELLINGS, *(((cell,), layouts) for cell, layouts in _CELLS.items())]
    for spelling, layouts in candidates:
        if all(name in bare for name in spelling):
            box = [bare[name] for name in spelling]
            others = [name for name in header if name != photo and name not in box]
            width = first_among(others, ("imagewidth", "imgwidth", "width"))
            height = first_among(others, ("imageheight", "imgheight", "height"))
            name = first_among(others, (*CLASS_COLUMNS, "name", "object", "type"))
            return _Columns(photo, name, box, layouts, (width, height) if width and height else None)
    return None


def _entries(source: Source, finder: ImageFinder, file: str, table: Table) -> list[Entry]:
    columns, more = _columns(table.header), PhotoColumns(table.header)
    assert columns
    ignored_column = first_among(table.header, _IGNORED_COLUMNS)
    rows = [(line, dict(zip(table.header, cells, strict=False)), cells) for line, cells in table.rows]
    names = names_for(source, file, {row[columns.name] for _, row, _ in rows}) if columns.name else {}
    entries: dict[str, Entry] = {}
    box_rows = []
    for line, row, cells in rows:
        path = finder.find(file, row[columns.photo], line, split_named(row[more.split]) if more.split else None)
        if not path:
            continue
        if path not in entries:
            size = declared_size(*(row[column] for column in columns.size)) if columns.size else None
            entries[path] = Entry(path, [], file, declared_size=size, split=split_named(stem_of(file)))
            more.describe(entries[path], row)
        stated_name = row[columns.name] if columns.name else ""
        stated_box = [row[column] for column in columns.box]
        if not stated_name and all(cell in ("", "[]", "no_box") for cell in stated_box):
            continue  # names a photo with nothing in it
        name = more.with_crop(names.get(stated_name, stated_name), row) if columns.name else NO_CLASS
        ignored = bool(ignored_column) and row[ignored_column or ""].casefold() in ("1", "true")
        # Cells past the header show that a stray delimiter has shifted the others.
        shifted = table.header is not _RETINANET and any(cells[len(table.header) :])
        for values in [[]] if shifted else _values(stated_box):
            box_rows.append(BoxRow(entries[path], name, values, more.stage(row), line, ignored))
    add_boxes(source, file, box_rows, columns.layouts)
    return list(entries.values())


def _values(cells: list[str]) -> Iterator[list[float]]:
    if len(cells) > 1:
        yield [number(cell) for cell in cells]
        return
    for text in re.split(r";|\]\s*,\s*\[", cells[0]):
        yield [number(field) for field in re.split(r"[\s,]+", text.strip("[]() "))]


def sample(photo: bytes) -> Files:
    rows = ["a.jpg,tomato/late_blight,10,20,50,60", "a.jpg,tomato/early_blight,62,12,92,36"]
    return {"a.jpg": photo, "boxes.csv": "\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows, ""])}


FORMAT = Format("a table of boxes, such as filename, class, xmin, ymin, xmax, ymax", read, sample=sample)
