"""The file in each export that carries what the format itself cannot: origins, stages, groups, parents, sensors."""

import posixpath
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from leafcurate.converters.entries import Entry, Exported
from leafcurate.converters.source import Source
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.settings import Credit

MANIFEST = "leafcurate-export.json"
UNFINISHED = "leafcurate-export-UNFINISHED.json"  # there only while one export takes the place of another


class Manifest(Struct, kw_only=True):
    format: str
    revision: int
    fold: int | None = None
    stage_classes: bool = False
    recipe: dict[str, Any] | None = None
    classes: list[str]
    credits: list[Credit] = []
    files: list[str]  # all that the export wrote, and so all that the next one may remove
    images: list[Exported]


def check_finished(source: Source) -> None:
    for path in source.with_suffix(".json"):
        if posixpath.basename(path) == UNFINISHED:
            raise FileError(source.root / path, "this export was cut short: run `curate export` again")


def attach(source: Source, entries: dict[str, Entry]) -> None:
    """A damaged manifest stops the merge: without it, augmented copies would pass for originals."""
    for folder, manifest in manifests_in(source):
        for image in manifest.images:
            if entry := entries.get(posixpath.join(folder, image.path)):
                entry.exported = image


def manifests_in(source: Source) -> Iterator[tuple[str, Manifest]]:
    for path in source.with_suffix(".json"):
        if posixpath.basename(path) == MANIFEST:
            yield posixpath.dirname(path), read_json(source.root / path, Manifest)
