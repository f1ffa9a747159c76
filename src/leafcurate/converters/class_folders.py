"""Photos sorted into one folder for each class, with no boxes."""

from leafcurate.converters.entries import Entry
from leafcurate.converters.pairing import PLAIN_FOLDERS
from leafcurate.converters.source import Source, folders_of, split_named
from leafcurate.schemas.stages import stage_named
from leafcurate.schemas.taxonomy import squash

LOOKS_FOR = "photos in one folder for each class"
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
