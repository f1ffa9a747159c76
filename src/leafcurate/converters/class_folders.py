"""Photos sorted into one folder for each class, with no boxes."""

import posixpath
from collections.abc import Mapping

from leafcurate.converters.entries import Entry
from leafcurate.converters.format import Files, Format
from leafcurate.converters.pairing import PLAIN_FOLDERS
from leafcurate.converters.source import ANNOTATION_SUFFIXES, Source, folders_of, split_named, stem_of
from leafcurate.schemas.names import squash
from leafcurate.schemas.stages import stage_named

_NOT_CLASSES = PLAIN_FOLDERS | {"", "data", "dataset", "raw", "dcim", "all", "unlabelled", "unlabeled", "color",
                                "grayscale", "segmented", "preprocesseddata", "dataaugmentation"}  # fmt: skip


def entry_for(path: str) -> Entry:
    folders = [name for name in folders_of(path) if not (split_named(name) or stage_named(name))]
    entry = Entry(path, class_names=[name for name in reversed(folders) if squash(name) not in _NOT_CLASSES])
    if entry.class_names and squash(entry.class_names[0]) == "backgroundwithoutleaves":
        entry.class_names, entry.shapes = [], []  # added to many copies of PlantVillage
    return entry


def read(source: Source) -> list[Entry]:
    return [entry_for(path) for path in source.images]


def read_remaining(source: Source, entries: Mapping[str, Entry]) -> list[Entry]:
    """Where a source has annotations, only a folder with a known name is taken for a class."""
    broken = {stem_of(finding.path) for finding in source.findings if finding.kind == "broken_annotation"}
    annotated = {posixpath.dirname(path) for path, entry in entries.items() if entry.annotation_file}
    sidecars = {posixpath.splitext(path)[0] for path in source.with_suffix(*ANNOTATION_SUFFIXES)}
    remaining = []
    for path in source.images:
        if path in entries or path in source.read_files:
            continue
        # Among annotated photos, a folder's name is no licence to draw a box.
        if posixpath.dirname(path) in annotated or stem_of(path) in broken or posixpath.splitext(path)[0] in sidecars:
            remaining.append(Entry(path))
            continue
        entry = entry_for(path)
        entry.known_class_only = bool(annotated or broken) or not entry.class_names
        entry.class_names = entry.class_names or [source.name]
        remaining.append(entry)
    return remaining


def sample(photo: bytes) -> Files:
    return {"train/Tomato late blight/a.jpg": photo}


FORMAT = Format(
    "photos in one folder for each class", read, sample=sample, holds="folders", read_remaining=read_remaining
)
