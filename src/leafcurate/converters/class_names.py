"""The names of numbered classes and of a mask's values, from whichever file of names a source has."""

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from leafcurate.converters.columns import CLASS_COLUMNS, first_among
from leafcurate.converters.source import Source, folders_of, stem_of, suffix_of
from leafcurate.files.tables import TABLE_SUFFIXES, read_table
from leafcurate.files.text import parse_json, read_yaml
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.taxonomy import Taxonomy

Colour = tuple[int, int, int]

_FILE_NAME = re.compile(r"class|label|categor|name|map|dict|colou?r|palette|legend|synset|^data$|^info$", re.IGNORECASE)
_SUFFIXES = (".json", ".txt", ".names", ".labels", ".yaml", ".yml", *TABLE_SUFFIXES)
_LARGEST_FILE = 200_000  # bytes: thousands of names. Anything larger is the annotations themselves
_NUMBER = re.compile(r"\d{1,9}(?:[.,]\d*)?(?:[eE]\+?0\d)?")
_NUMBERED_LINE = re.compile(r"(\d{1,9})(?:\s*[:=,;]\s*|\.?\s+)(\D.*)")
_LABELMAP_LINE = re.compile(r"(?P<name>[^:]+):(?P<rgb>[^:]*):.*:.*")  # CVAT's labelmap.txt
_RGB = r"(?P<rgb>\d+[\s,;]+\d+[\s,;]+\d+)"
_COLOURED_LINES = (
    _LABELMAP_LINE,
    re.compile(rf"{_RGB}[\s,;:]+(?P<name>\D.*)"),
    re.compile(rf"(?P<name>\D+?)[\s,;:]+{_RGB}"),
)
_LISTS = ("id2label", "label2id", "names", "classes", "class_names", "labels", "categories")
_NAME_COLUMNS = (*CLASS_COLUMNS[:4], "name", "title", *CLASS_COLUMNS[4:])
_NUMBER_COLUMNS = ("pixelvalue", "value", "id", "index", "idx", "number", "code", *CLASS_COLUMNS)
_BACKGROUND = re.compile(r"_*(background|bg|unlabell?ed|背景)_*", re.IGNORECASE)


class ClassNames(NamedTuple):
    file: str
    by_number: dict[int, str]
    by_colour: dict[Colour, str]
    numbers_stated: bool  # and not just the order of a list


_FOUND: WeakKeyDictionary[Source, list[ClassNames]] = WeakKeyDictionary()


def is_background(name: str) -> bool:
    return bool(_BACKGROUND.fullmatch(name))


def is_known_class(name: str) -> bool:
    """Whether the built-in taxonomy has this name, for any crop."""
    taxonomy, crops = _built_in_taxonomy()
    return any(taxonomy.resolve(name, crop).known for crop in crops)


@cache
def _built_in_taxonomy() -> tuple[Taxonomy, set[str]]:
    taxonomy = Taxonomy()
    return taxonomy, {label.partition("/")[0] for label in taxonomy.labels}


def whole_number(cell: Any) -> int | None:
    """A spreadsheet may have saved 3 as `3,0`, and NumPy as `3.0e+00`."""
    text = str(cell).strip()
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() else None


def names_for(source: Source, file: str, stated: Collection[str]) -> dict[str, str]:
    """The name of each class that `file` gives as a number. One with no name stays a number: an unknown label."""
    parsed = {cell: whole_number(cell) for cell in stated}
    numbers = {cell: number for cell, number in parsed.items() if number is not None}
    found = nearest_names(source, file)  # even for a table of names, so that its list of them counts as read
    if not numbers:
        return {}
    names = _aligned(source, file, found, set(numbers.values())) if found else {}
    return {cell: names.get(number, str(number)) for cell, number in numbers.items()}


def _aligned(source: Source, file: str, names: ClassNames, used: set[int]) -> dict[int, str]:
    """One file may count from 0 and the other from 1. Every class would then get its neighbour's name."""
    known = set(names.by_number)
    for shift in (1, -1):
        shifted = {number + shift: name for number, name in names.by_number.items()}
        if known and not used <= known and used <= set(shifted):
            cause = f"its classes run from {min(used)} to {max(used)}, and those in {names.file} from {min(known)}"
            sure = used == set(shifted)
            source.report("class_numbers", file, cause, "matched in order" if sure else "kept as numbers; see --map")
            return shifted if sure else {}
    return names.by_number


def nearest_names(source: Source, file: str) -> ClassNames | None:
    """From the file of names that shares the most folders with `file`. One in a sister folder is another set's."""
    if source not in _FOUND:
        _FOUND[source] = list(_all_names(source))
    every, folders = _FOUND[source], folders_of(file)

    def applies(names: ClassNames) -> bool:
        own = folders_of(names.file)
        return own == folders[: len(own)] or len(every) == 1

    candidates = [names for names in every if applies(names) and names.file != file]
    nearest = max(candidates, key=lambda names: (names.file.count("/"), names.numbers_stated), default=None)
    if nearest:
        source.read_files.add(nearest.file)
    return nearest


def _all_names(source: Source) -> Iterator[ClassNames]:
    photos = {stem_of(path) for path in source.images}
    for path in source.with_suffix(*_SUFFIXES):
        could_be = _FILE_NAME.search(stem_of(path)) or suffix_of(path) in (".names", ".labels")
        if not could_be or stem_of(path) in photos or source.locate(path).stat().st_size > _LARGEST_FILE:
            continue
        with suppress(FileError):  # it is then reported as unread
            names = _read(source, path)
            listed = [*names.by_number.values(), *names.by_colour.values()]
            lists_photos = any(stem_of(posixpath.basename(name)) in photos for name in listed)
            if listed and not lists_photos:
                yield names


def _read(source: Source, path: str) -> ClassNames:
    suffix = suffix_of(path)
    if suffix == ".json":
        return _from_document(path, parse_json(source.read_text(path), Path(path), object))
    if suffix in (".yaml", ".yml"):
        return _from_document(path, read_yaml(source.locate(path), object, source.decoder))
    if suffix in TABLE_SUFFIXES:
        return _from_table(source, path)
    return _from_lines(path, source.read_text(path))


def _from_document(path: str, document: Any) -> ClassNames:
    if isinstance(document, dict):
        document = next((document[key] for key in _LISTS if isinstance(document.get(key), dict | list)), document)
    if isinstance(document, list) and all(isinstance(item, str) for item in document):
        return ClassNames(path, dict(enumerate(document)), {}, numbers_stated=False)
    if isinstance(document, list):
        return _from_records(path, [item for item in document if isinstance(item, dict)])
    pairs = document.items() if isinstance(document, dict) else []
    records = [
        {"name": key, "id": value, "color": value} if whole_number(key) is None else {"id": key, "name": value}
        for key, value in pairs
    ]
    return _from_records(path, records)


def _from_table(source: Source, path: str) -> ClassNames:
    def is_first_row(row: list[str]) -> bool:
        has_header = first_among(row, _NAME_COLUMNS) and sum(map(bool, row)) > 1
        return bool(has_header) or (sum(map(bool, row)) == 2 and any(whole_number(cell) is not None for cell in row))

    table = read_table(source.locate(path), is_first_row, source.decoder)
    if table is None:
        return ClassNames(path, {}, {}, numbers_stated=True)
    header, rows = table.header, [row for _, row in table.rows]
    if any(whole_number(cell) is not None for cell in header):
        rows.insert(0, header)
        header = ["name", "id"] if whole_number(header[0]) is None else ["id", "name"]
    return _from_records(path, [dict(zip(header, row, strict=False)) for row in rows])


def _from_records(path: str, records: list[dict[str, Any]]) -> ClassNames:
    by_number: dict[int, str] = {}
    by_colour: dict[Colour, str] = {}
    for record in records:
        texts = [key for key, value in record.items() if isinstance(value, str) and whole_number(value) is None]
        name_key = first_among(texts, _NAME_COLUMNS)
        if name_key is None or not record[name_key].strip():
            continue
        name = record[name_key].strip()
        number_key = first_among([key for key in record if whole_number(record[key]) is not None], _NUMBER_COLUMNS)
        if number_key and by_number.setdefault(whole_number(record[number_key]) or 0, name) != name:
            raise FileError(path, "one number has two names")
        colour = _colour(record)
        if colour:
            by_colour[colour] = name
    return ClassNames(path, by_number, by_colour, numbers_stated=True)


def _colour(record: dict[str, Any]) -> Colour | None:
    stated = record.get(first_among(record, ("color", "colour", "rgb")) or "")
    if isinstance(stated, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", stated):
        stated = list(bytes.fromhex(stated[1:]))
    elif isinstance(stated, str):
        stated = re.findall(r"\d[\d.eE+]*", stated)
    elif not isinstance(stated, list):
        stated = [record.get(first_among(record, (part[0], part)) or "") for part in ("red", "green", "blue")]
    channels = [number for number in map(whole_number, stated) if number is not None]
    return (channels[0], channels[1], channels[2]) if len(channels) == 3 else None


def _from_lines(path: str, text: str) -> ClassNames:
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#") and line != "__ignore__"]
    for pattern in _COLOURED_LINES:
        coloured = list(filter(None, map(pattern.fullmatch, lines)))
        if 2 * len(coloured) > len(lines):
            names = [line["name"].strip('" ') for line in coloured]
            records = [{"name": name, "rgb": line["rgb"]} for name, line in zip(names, coloured, strict=True)]
            return ClassNames(
                path, dict(enumerate(names)), _from_records(path, records).by_colour, numbers_stated=False
            )
    numbered = list(filter(None, map(_NUMBERED_LINE.fullmatch, lines)))
    if len(numbered) == len(lines):
        return ClassNames(path, {int(line[1]): line[2] for line in numbered}, {}, numbers_stated=True)
    if any(re.search(r"\.(jpe?g|png)\b", line, re.IGNORECASE) for line in lines):
        lines = []
    return ClassNames(path, dict(enumerate(lines)), {}, numbers_stated=False)
