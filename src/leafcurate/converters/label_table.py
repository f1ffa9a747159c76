"""A table that gives each photo a class and no box, as competitions and Roboflow's `_classes.csv` do."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from functools import cache

from leafcurate.converters.class_names import is_known_class, names_for, whole_number
from leafcurate.converters.columns import CLASS_COLUMNS, PHOTO_COLUMNS, PhotoColumns, first_among
from leafcurate.converters.documents import headerless_tables, table_in
from leafcurate.converters.entries import Entry, set_classes
from leafcurate.converters.format import Files, Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import IMAGE_SUFFIXES, Source, split_named, stem_of, suffix_of
from leafcurate.files.tables import TABLE_SUFFIXES, Table
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import name_key, squash

Row = dict[str, str]

_HEADERLESS = ["filename", "label"]
_ANSWERS = re.compile(r"submission|prediction", re.IGNORECASE)
# With one of these the table places objects, in a way that no reader knows. To take only its classes would hide that.
_PLACES = re.compile(r"[xy]\d?|[xy](min|max|cent(er|re))|b?box.*|points|polygon|segmentation|encodedpixels|rle|objects")
_NOT_CLASSES = re.compile(r"|unnamed\d*|index|k?fold|is(val|valid|test|train)|train|val|valid|test|width|height")
_TICKED, _UNTICKED = {"1", "true", "yes", "x"}, {"0", "false", "no", ""}
_NO_LABEL = {"", "-1", "na", "n/a", "nan", "null", "unlabeled", "unlabelled"}
_MOST_SLIP_SHARE = 0.34  # of a class column's cells. A slip costs only its own row
_LISTED_PHOTO = re.compile(r"(.+?\.\w{3,4})[ \t,]+(\S.*)")


def read(source: Source) -> list[Entry]:
    found = list(_tables(source))
    if not found:
        return []
    finder = ImageFinder(source)
    return [entry for file, table in found for entry in _entries(source, finder, file, table)]


def _tables(source: Source) -> Iterator[tuple[str, Table]]:
    for file in source.with_suffix(*TABLE_SUFFIXES):
        if _ANSWERS.search(stem_of(file)) and file not in source.read_files:
            source.read_files.add(file)
            source.report("unread_file", file, "by its name, answers to be scored and not labels", "passed over")
        table = table_in(source, file, _is_header)
        if table and not any(_PLACES.fullmatch(squash(name)) for name in table.header):
            yield file, table
    for file, table in headerless_tables(source, len(_HEADERLESS)):
        if not any(cell for _, row in table.rows for cell in row[2:]):
            yield file, table._replace(header=_HEADERLESS)
    for file in source.with_suffix(".txt"):
        if split_named(stem_of(file)) and file not in source.read_files:
            yield from _listing(source, file)


def _is_header(row: list[str]) -> bool:
    return first_among(row, PHOTO_COLUMNS) is not None and sum(map(bool, row)) > 1


def _listing(source: Source, file: str) -> Iterator[tuple[str, Table]]:
    """`a.jpg 3` on each line, as in IP102 and other sets made for Caffe."""
    try:
        lines = [(line, text.strip()) for line, text in enumerate(source.read_text(file).splitlines(), 1)]
    except FileError:
        return  # it is reported as unread
    matches = [(line, _LISTED_PHOTO.fullmatch(text)) for line, text in lines if text]
    rows = [(line, [match[1], match[2]]) for line, match in matches if match and suffix_of(match[1]) in IMAGE_SUFFIXES]
    has_boxes = any(len(re.findall(r"\d+", label)) >= 4 for _, (_, label) in rows)
    if rows and len(rows) == len(matches) and not has_boxes:
        yield file, Table(_HEADERLESS, rows)


def _entries(source: Source, finder: ImageFinder, file: str, table: Table) -> list[Entry]:
    photo_column, more = first_among(table.header, PHOTO_COLUMNS) or "", PhotoColumns(table.header)
    rows = [(line, dict(zip(table.header, cells, strict=False))) for line, cells in table.rows]
    if not any(finder.has_namesake(row[photo_column]) for _, row in rows):
        return []  # a table of something else
    described = {photo_column, more.crop, more.split, *more.subjects, *more.stages}
    columns = [name for name in table.header if name not in described]
    classes_in = _class_reader(source, file, columns, [row for _, row in rows])
    if classes_in is None:
        return []
    entries: dict[str, Entry] = {}
    classes: dict[str, list[str] | None] = {}
    for line, row in rows:
        path = finder.find(file, row[photo_column], line, split_named(row[more.split]) if more.split else None)
        if not path:
            continue
        entry = entries.setdefault(
            path, Entry(path, None, file, stage=more.stage(row), split=split_named(stem_of(file)))
        )
        more.describe(entry, row)
        try:
            stated = [more.with_crop(name, row) for name in classes_in(row)]
        except ValueError as error:
            source.report("broken_annotation", file, str(error), f"{path} is left unlabelled", line)
            classes[path] = None
            continue
        earlier = classes.setdefault(path, [])
        if earlier is not None:
            earlier += stated
    if _folders_know_better(classes):
        return []
    source.read_files.add(file)
    for path, entry in entries.items():
        set_classes(source, entry, classes[path] or [])
    return list(entries.values())


def _folders_know_better(classes: dict[str, list[str] | None]) -> bool:
    """Photos sorted by disease often come with a table whose `label` is a number, or whose `condition` is weather."""
    folders = {posixpath.basename(posixpath.dirname(path)) for path in classes}
    if len(folders) < 2 or not all(map(is_known_class, folders)):
        return False
    return not any(map(is_known_class, {name for stated in classes.values() for name in stated or []}))


def _class_reader(source: Source, file: str, columns: list[str], rows: list[Row]) -> Callable[[Row], list[str]] | None:
    """What gives a row's classes, or None if the table has none."""
    label_column = first_among(columns, CLASS_COLUMNS)
    candidates = [name for name in columns if not _NOT_CLASSES.fullmatch(squash(name))]
    candidates = [name for name in candidates if squash(name) not in PHOTO_COLUMNS]
    candidates = [name for name in candidates if any(row[name] for row in rows)]
    ticks = [name for name in candidates if _holds_ticks([row[name] for row in rows])]
    if label_column and (label_column not in ticks or len(ticks) == 1):
        classes = classes_by_cell(source, file, {row[label_column] for row in rows})
        return lambda row: classes[row[label_column]]
    enough = 1 if stem_of(file) == "_classes" else 2
    # Beside other columns, ticks may as well be conditions of a trial, such as `shaded`.
    if len(ticks) < enough or (ticks != candidates and not any(map(is_known_class, ticks))):
        return None

    def ticked(row: Row) -> list[str]:
        for name in ticks:
            if _tick(row[name]) is None:
                raise ValueError(f"'{row[name]}' under {name} is neither 0 nor 1")
        return [name for name in ticks if _tick(row[name]) and name.casefold() not in _NO_LABEL]

    return ticked


@cache
def _tick(cell: str) -> bool | None:
    number = whole_number(cell)
    text = cell.casefold() if number is None else str(number)
    return text in _TICKED if text in _TICKED | _UNTICKED else None


def _holds_ticks(cells: list[str]) -> bool:
    slips = sum(_tick(cell) is None for cell in cells)
    return slips <= _MOST_SLIP_SHARE * len(cells)


def classes_by_cell(source: Source, file: str, cells: Collection[str]) -> dict[str, list[str]]:
    """The classes in each cell of a label column, with numbers turned into names."""
    alone = {name_key(cell) for cell in cells}
    pieces = {cell: [piece for piece in _pieces(cell, alone) if piece.casefold() not in _NO_LABEL] for cell in cells}
    names = names_for(source, file, {piece for stated in pieces.values() for piece in stated})
    return {cell: [names.get(piece, piece) for piece in stated] for cell, stated in pieces.items()}


def _pieces(cell: str, alone: set[str]) -> list[str]:
    """`scab rust` is two classes and `late blight` is one: a space or comma parts only names that stand alone."""
    if cell.startswith("[") and cell.endswith("]"):
        return ["".join(item).strip() for item in re.findall(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""", cell[1:-1])]
    if re.search("[;|]", cell):
        return [piece.strip() for piece in re.split("[;|]", cell)]
    by_comma, by_space = re.split(r"\s*[,+]\s*(?=\w)", cell), cell.split()
    if len(by_comma + by_space) <= 2 or "___" in cell or whole_number(cell) is not None or is_known_class(cell):
        return [cell]

    def is_name(piece: str) -> bool:
        return name_key(piece) in alone or piece.isdigit() or is_known_class(piece)

    if len(by_comma) > 1 and any(map(is_name, by_comma)):
        return by_comma
    joined_by_underscores = "_" in cell and any(map(is_name, by_space))
    return by_space if joined_by_underscores or all(map(is_name, by_space)) else [cell]


def sample(photo: bytes) -> Files:
    return {"train_images/a.jpg": photo, "train.csv": "image_id,label\na,tomato/late_blight\n"}


FORMAT = Format("a table of photos and their classes", read, sample=sample, holds="classes")
