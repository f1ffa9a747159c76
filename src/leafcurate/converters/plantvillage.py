"""PlantVillage: class folders of `<uuid>___<series> <shot>.JPG`, in up to three variants, with a leaf map."""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

from leafcurate.converters import class_folders
from leafcurate.converters.entries import Entry
from leafcurate.converters.format import Files, Format
from leafcurate.converters.source import Source, folders_of, stem_of
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import GroupKey
from leafcurate.schemas.settings import Credit

_SVM_SAMPLES = "data_distribution_for_SVM"  # in the official repository, beside `raw`
_VARIANT_FOLDERS = ("color", "grayscale", "segmented")
_CLASS_FOLDER = re.compile(r"__[^/]*/[^/]*$")  # `Corn_(maize)___Common_rust_/` or `Tomato__Target_Spot/`
_NAME = re.compile(
    r"(?:(?P<uuid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})___)?(?P<photo>.+?)"
    r"(?P<change>(?:_final_masked|_(?:new)?(?:\d+deg|flip(?:lr|tb)|grr|pixel\d+)+)*)"
)
_SHOT = re.compile(r"(?P<series>.+?)[ _-](?P<shot>\d{1,9}(?:\.\d+)?)(?: ?day ?\d+| ?copy(?: \d)?)?")
_SERIES_AND_SHOT = re.compile(r"\w+_[\w.]+ \d+")  # `RS_Rust 1563`, which no camera would name a file


class _File(NamedTuple):
    """The least of a photo's files is its original."""

    change: str  # a flip or turn
    segmented: bool
    grey: bool
    path: str
    uuid: str | None
    photo: str  # its series and shot

    @property
    def variant(self) -> tuple[str, bool, bool]:
        return self.change, self.segmented, self.grey


def read(source: Source) -> list[Entry]:
    files = list(filter(None, map(_parsed, source.images)))
    entries = [entry for versions in _by_photo(files) for entry in _entries(versions)]
    if entries:
        samples = (path for path in source.images if _SVM_SAMPLES in folders_of(path))
        entries += [Entry(path, excluded=f"under {_SVM_SAMPLES}, where classes are only numbers") for path in samples]
    return entries


def _parsed(path: str) -> _File | None:
    """A whole class of the official set lacks the UUID, so the class folder's spelling is enough."""
    name = _NAME.fullmatch(stem_of(path).casefold()) if "__" in path else None
    if not name or not (name["uuid"] or _CLASS_FOLDER.search(path)):
        return None
    folders = folders_of(path.casefold())
    segmented = "final_masked" in name["change"] or "segmented" in folders
    change = name["change"].replace("_final_masked", "")
    return _File(change, segmented, "grayscale" in folders, path, name["uuid"], name["photo"])


def _by_photo(files: list[_File]) -> list[list[_File]]:
    """Files are one photo by their UUID, or by their class and name where no variant then stands twice."""
    namesakes: dict[tuple[str, ...], list[_File]] = defaultdict(list)
    for file in files:
        place = (folder for folder in folders_of(file.path.casefold()) if folder not in _VARIANT_FOLDERS)
        namesakes[*place, file.photo].append(file)
    photos: dict[str, list[_File]] = defaultdict(list)
    for versions in namesakes.values():
        if len({file.variant for file in versions}) == len(versions):
            uuid = next((file.uuid for file in sorted(versions) if file.uuid), None)
            if uuid or len(versions) > 1:
                photos[uuid or versions[0].path] += versions
            continue
        for file in versions:
            if file.uuid:
                photos[file.uuid].append(file)
    return list(photos.values())


def _entries(versions: list[_File]) -> list[Entry]:
    original, *copies = sorted(versions)
    entries = [class_folders.entry_for(file.path) for file in (original, *copies)]
    entries[0].segmented = next((file.path for file in copies if file.segmented and not file.change), None)
    for entry in entries[1:]:
        entry.copy_of = original.path
    if any(file.uuid for file in versions):
        entries[0].setting = "lab"
    return entries


def add_shots(source: Source, entries: list[Entry]) -> None:
    """Read the series, shot and leaf from PlantVillage's names, in whatever format the photos come."""
    leaf_map = _read_leaf_map(source)
    for entry in entries:
        file = _parsed(entry.path)
        if not file or not (file.uuid or _SERIES_AND_SHOT.fullmatch(file.photo)):
            continue
        if file.uuid:
            entry.setting = "lab"
        shot = _SHOT.fullmatch(file.photo)
        if shot:
            entry.series, entry.shot = shot["series"], float(shot["shot"])
        leaves = leaf_map.get(file.photo, [])
        if len(leaves) > 1:  # a few shot names stand in several classes
            leaves = [leaf for leaf in leaves if leaf.partition(":::")[0] in folders_of(entry.path)] or leaves
        entry.keys = [*entry.keys, *(GroupKey("leaf", leaf) for leaf in leaves)]


def _read_leaf_map(source: Source) -> dict[str, list[str]]:
    leaf_map: dict[str, list[str]] = {}
    for path in source.with_suffix(".json"):
        if posixpath.basename(path).casefold() in ("leaf-map.json", "leaf_map.json"):
            source.read_files.add(path)
            try:
                leaf_map |= read_json(source.locate(path), dict[str, list[str]], source.decoder)
            except FileError as error:
                source.report("broken_annotation", path, error.cause, "photos are grouped without it")
    return leaf_map


def sample(photo: bytes) -> Files:
    return {"raw/color/Tomato___Late_blight/00000000-0000-4000-8000-000000000001___RS_Late.B 4946.JPG": photo}


FORMAT = Format(
    "PlantVillage's class folders",
    read,
    sample=sample,
    holds="folders",
    enrich=add_shots,
    credit=Credit("PlantVillage, by its layout: Mohanty, Hughes and Salathé 2016", "CC BY-SA 3.0"),
)
