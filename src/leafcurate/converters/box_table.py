"""A table with one box a row, as PlantDoc's train_labels.csv."""

from leafcurate.converters.entries import Entry, Shape, declared_size, stage_among
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named, stem_of
from leafcurate.files.tables import TABLE_SUFFIXES, Table, read_table
from leafcurate.files.text import number
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.taxonomy import squash

LOOKS_FOR = "a table with filename, class, xmin, ymin, xmax, ymax"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_OTHER_NAMES = {
    "file": "filename",
    "image": "filename",
    "imagename": "filename",
    "label": "class",
    "classname": "class",
}


def _columns(header: list[str]) -> list[str]:
    return [_OTHER_NAMES.get(squash(cell), squash(cell)) for cell in header]


def read(source: Source) -> list[Entry]:
    entries = []
    for file in source.with_suffix(*TABLE_SUFFIXES):
        try:
            table = read_table(source.root / file, lambda row: {"filename", "class", *_CORNERS} <= set(_columns(row)))
        except FileError as error:
            source.report_broken(file, error)
            continue
        if table:
            source.read_files.add(file)
            entries += _entries(source, file, table)
    return entries


def _entries(source: Source, file: str, table: Table) -> list[Entry]:
    finder, columns = ImageFinder(source), _columns(table.header)
    entries: dict[str, Entry] = {}
    for line, cells in table.rows:
        row = dict(zip(columns, cells, strict=False))
        if not (path := finder.named(file, row["filename"])):
            finder.report_missing(file, row["filename"], line)
            continue
        size = declared_size(row.get("width"), row.get("height")) if "width" in row else None
        entry = entries.setdefault(path, Entry(path, [], file, declared_size=size, split=split_named(stem_of(file))))
        assert entry.shapes is not None
        x1, y1, x2, y2 = corners = [number(row[corner]) for corner in _CORNERS]
        if not any(row[column] for column in ("class", *_CORNERS)):
            continue  # names an image with nothing in it
        if any(cells[len(columns) :]) or not row["class"] or max(corners) <= 1:
            entry.lost_shapes = True
            cause = "the row is not a class and four corners in pixels"
            source.report("dropped_box", file, cause, "row dropped; image held back", line)
        else:
            entry.shapes.append(Shape(row["class"], (x1, y1, x2, y2), stage=stage_among(row), line=line))
    return list(entries.values())
