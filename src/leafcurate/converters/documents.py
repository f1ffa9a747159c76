"""Telling a source's JSON and XML files apart by what they hold."""

from collections.abc import Iterator
from typing import TypeVar
from xml.etree.ElementTree import Element

from leafcurate.converters.source import Source
from leafcurate.files.text import parse_json, parse_xml, read_text
from leafcurate.schemas.errors import FileError

T = TypeVar("T")


def _texts(source: Source, suffix: str, marks: list[str]) -> Iterator[tuple[str, str]]:
    """Files that no other reader has taken, and that hold every mark. Marks still show in a truncated file."""
    for path in source.with_suffix(suffix):
        if path not in source.read_files:
            try:
                if not (text := read_text(source.root / path)):
                    raise FileError(path, "the file is empty")
            except FileError as error:
                source.report_broken(path, error)
                continue
            if all(mark in text for mark in marks):
                source.read_files.add(path)
                yield path, text


def json_documents(source: Source, keys: tuple[str, ...], shape: type[T]) -> Iterator[tuple[str, T]]:
    for path, text in _texts(source, ".json", [f'"{key}"' for key in keys]):
        try:
            yield path, parse_json(text, source.root / path, shape)
        except FileError as error:
            source.report_broken(path, error)


def xml_documents(source: Source, mark: str) -> Iterator[tuple[str, Element]]:
    for path, text in _texts(source, ".xml", [mark]):
        try:
            yield path, parse_xml(text, source.root / path)
        except FileError as error:
            source.report_broken(path, error)
