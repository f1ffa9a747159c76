"""The Taiwan tomato set: originals under `Preprocessed data`, and eight copies of each under `data augmentation`."""

import re

from leafcurate.converters import class_folders
from leafcurate.converters.entries import Entry
from leafcurate.converters.format import Files, Format
from leafcurate.converters.source import Source, folders_of, stem_of
from leafcurate.schemas.names import squash
from leafcurate.schemas.settings import Credit

_HALVES = ["preprocesseddata", "dataaugmentation"]
_CLASSES = {"bacterialspot", "blackmold", "grayspot", "lateblight", "health", "powderymildew"}
_CHANGE = re.compile(r"_(mirror|mirror_vertical|change_90|change_180|change_270|hight|lower)$")


def read(source: Source) -> list[Entry]:
    photos: dict[tuple[str, str], list[tuple[bool, bool, str]]] = {}
    for path in source.images:
        folders = [squash(name) for name in (source.name, *folders_of(path))]
        if set(folders) & set(_HALVES) and folders[-1] in _CLASSES:
            stem, changes = _CHANGE.subn("", stem_of(path))
            photos.setdefault((folders[-1], stem), []).append((changes > 0, _HALVES[0] not in folders, path))
    entries = []
    for versions in photos.values():
        *rank, original = min(versions)
        # Where two originals share a name, the name does not say whose copy a file is: dedupe will.
        sure = sum(list(version[:2]) == rank for version in versions) == 1
        for *_, path in versions:
            entry = class_folders.entry_for(path)
            entry.crop, entry.copy_of = "tomato", original if sure and path != original else None
            entries.append(entry)
    return entries


def sample(photo: bytes) -> Files:
    return {"Preprocessed data/Train/Late blight/a.jpg": photo}


FORMAT = Format(
    "the Taiwan set's `Preprocessed data` and `data augmentation`",
    read,
    sample=sample,
    holds="folders",
    credit=Credit("The Taiwan set, by its layout: Huang and Chang 2020, doi 10.17632/ngdgg79rzb.1", "CC BY 4.0"),
)
