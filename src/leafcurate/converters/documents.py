"""Telling a source's JSON files, XML files and tables apart. Each goes to the first reader that it fits."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, overload
from xml.etree.ElementTree import Element

import msgspec

from leafcurate.converters.source import IMAGE_SUFFIXES, Source, suffix_of
from leafcurate.files.tables import TABLE_SUFFIXES, Table, read_table
from leafcurate.files.text import parse_json, parse_xml
from leafcurate.schemas.errors import FileError

T = TypeVar("T")
Marks = tuple[str, ...] | re.Pattern[str]  # the keys that a format's JSON always has, or a pattern

_LARGEST_KEPT_TEXT = 100_000  # characters. Larger files are few, so reading them again costs little


def _texts(source: Source, suffix: str, fits: Callable[[str], object]) -> Iterator[tuple[str, str]]:
    """Files that no other reader has taken. They are told by marks, which still show in a truncated file."""
    for path in source.with_suffix(suffix):
        if path in source.read_files:
            continue
        try:
            text = source.unclaimed_texts.pop(path, "") or source.read_text(path)
            if not text:
                raise FileError(path, "the file is empty")
        except FileError as error:
            source.report_broken(path, error)
            continue
        if fits(text):
            source.read_files.add(path)
            yield path, text
        elif len(text) <= _LARGEST_KEPT_TEXT:
            source.unclaimed_texts[path] = text


@overload
def json_documents(source: Source, marks: Marks, shape: type[T]) -> Iterator[tuple[str, T]]: ...
@overload
def json_documents(source: Source, marks: Marks, shape: Any) -> Iterator[tuple[str, Any]]: ...
def json_documents(source: Source, marks: Marks, shape: Any) -> Iterator[tuple[str, Any]]:
    quoted = [f'"{key}"' for key in marks] if isinstance(marks, tuple) else []

    def fits(text: str) -> object:
        return all(map(text.__contains__, quoted)) if isinstance(marks, tuple) else marks.search(text)

    for path, text in _texts(source, ".json", fits):
        try:  # the finding names the file, so no Path is made for each
            yield path, parse_json(text, source.root, shape)
        except FileError as error:
            source.report_broken(path, error)


def xml_documents(source: Source, mark: str) -> Iterator[tuple[str, Element]]:
    for path, text in _texts(source, ".xml", lambda text: mark in text):
        try:
            yield path, parse_xml(text, source.root)
        except FileError as error:
            source.report_broken(path, error)


def table_in(source: Source, path: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """One table, if no reader has taken it and it has such a header. The caller marks it as read."""
    if path in source.read_files:
        return None
    try:
        return read_table(source.locate(path), is_header, source.decoder)
    except FileError as error:
        source.report_broken(path, error)
        return None


def tables(source: Source, is_header: Callable[[list[str]], bool]) -> Iterator[tuple[str, Table]]:
    for path in source.with_suffix(*TABLE_SUFFIXES):
        table = table_in(source, path, is_header)
        if table and table.rows:
            source.read_files.add(path)
            yield path, table


def headerless_tables(source: Source, width: int) -> Iterator[tuple[str, Table]]:
    """Tables of `width` columns or more, the first a photo's name. The caller marks those that it takes as read."""
    for path in source.with_suffix(*TABLE_SUFFIXES):
        first_row = _FirstRow(width)
        table = table_in(source, path, first_row.is_this)
        if table and not first_row.follows_a_header:
            yield path, table._replace(header=[], rows=[(table.header_line, table.header), *table.rows])


class _FirstRow:
    def __init__(self, width: int) -> None:
        self._width, self.follows_a_header = width, False

    def is_this(self, row: list[str]) -> bool:
        if len(row) >= self._width and suffix_of(row[0]) in IMAGE_SUFFIXES:
            return True
        self.follows_a_header = sum(map(bool, row)) >= self._width
        return False


def json_in_cell(cell: str) -> Any:
    """The list or object that a table's cell holds, or else its text."""
    if not cell.startswith(("[", "{")):
        return cell
    try:
        return msgspec.json.decode(cell)
    except (msgspec.DecodeError, RecursionError):
        return cell
