"""The file in each export that carries what the format itself cannot: origins, stages, groups, parents, sensors."""

import posixpath
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from leafcurate.converters.entries import Entry, Exported, Shape
from leafcurate.converters.source import Source
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Place
from leafcurate.schemas.settings import Credit

MANIFEST = "leafcurate-export.json"
UNFINISHED = "leafcurate-export-UNFINISHED.json"  # there only while one export takes the place of another
IN_CLASS_FOLDERS = ("folders", "crops")  # the formats in which an image's folder is its only annotation


class Manifest(Struct, kw_only=True):
    format: str
    revision: int
    fold: int | None = None
    stage_classes: bool = False
    tile: int | None = None
    recipe: dict[str, Any] | None = None
    mix: dict[str, float] = {}  # as the user stated it
    dedupe_rules: int | None = None  # the rules by which its images were compared with each other, if they were
    leaking: list[Place] = []  # left out, because their files as written matched a more held-out one
    classes: list[str]
    credits: list[Credit] = []
    files: list[str]  # all that the export wrote, and so all that the next one may remove
    checksums: list[str] = []  # of `files`, in their order; version 0.2.0 wrote none
    folders: list[str] = []  # all that the export made
    images: list[Exported]


def check_finished(source: Source) -> None:
    for path in source.with_suffix(".json"):
        if posixpath.basename(path) == UNFINISHED:
            raise FileError(source.locate(path), "this export was cut short: run `curate export` again")


def attach(source: Source, entries: dict[str, Entry]) -> None:
    """A damaged manifest stops the merge: without it, augmented copies would pass for originals.

    An image's name ends in its id, so it is known also where the user has moved it to another class or split.
    """
    for folder, manifest in manifests_in(source):
        by_name = {posixpath.basename(image.path): image for image in manifest.images}
        prefix = posixpath.join(folder, "")
        for path, entry in entries.items():
            image = by_name.get(posixpath.basename(path))
            if image and path.startswith(prefix):
                entry.exported = image
                if manifest.format in IN_CLASS_FOLDERS and entry.shapes is None and image.objects:
                    entry.shapes = _shapes_in_class_folder(path, image)


def _shapes_in_class_folder(path: str, image: Exported) -> list[Shape]:
    """The image's boxes, under the class of the folder that it has been moved to, if it has been."""
    now, then = (posixpath.basename(posixpath.dirname(file)) for file in (path, image.path))
    return [Shape(item.label if now == then else now, item.box, item.polygon) for item in image.objects]


def manifests_in(source: Source) -> Iterator[tuple[str, Manifest]]:
    for path in source.with_suffix(".json"):
        if posixpath.basename(path) == MANIFEST:
            yield posixpath.dirname(path), read_json(source.locate(path), Manifest)
