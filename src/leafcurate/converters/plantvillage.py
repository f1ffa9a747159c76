"""PlantVillage: class folders of `<uuid>___<series> <shot>.JPG`, in up to three variants, with a leaf map."""

import posixpath
import re

from leafcurate.converters import class_folders
from leafcurate.converters.entries import Entry
from leafcurate.converters.source import Source, folders_of, stem_of
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import GroupKey

LOOKS_FOR = "PlantVillage's class folders"
_SVM_SAMPLES = "data_distribution_for_SVM"  # in the official repository, beside `raw`
_NAME = re.compile(
    r"(?P<uuid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})___(?P<photo>.+?)"
    r"(?P<change>(?:_final_masked|_(?:new)?(?:\d+deg|flip(?:lr|tb)|grr|pixel\d+)+)*)"
)
_SHOT = re.compile(r"(?P<series>.+?)[ _-](?P<shot>\d{1,9}(?:\.\d+)?)(?: ?day ?\d+| ?copy(?: \d)?)?")


def read(source: Source) -> list[Entry]:
    photos: dict[str, list[tuple[bool, bool, bool, str]]] = {}
    for path in source.images:
        if name := _NAME.fullmatch(stem_of(path).casefold()):
            variant = {folder.casefold() for folder in folders_of(path)}
            segmented = "final_masked" in name["change"] or "segmented" in variant
            rank = (bool(name["change"].replace("_final_masked", "")), segmented, "grayscale" in variant, path)
            photos.setdefault(name["uuid"], []).append(rank)
    entries = []
    for versions in photos.values():
        (changed, _, _, original), *others = sorted(versions)
        entries.append(class_folders.entry_for(original))
        if not changed:
            entries[-1].segmented = next((path for moved, masked, _, path in others if masked and not moved), None)
        for *_, path in others:
            entries.append(class_folders.entry_for(path))
            entries[-1].copy_of = original
    if photos:
        samples = (path for path in source.images if _SVM_SAMPLES in folders_of(path))
        entries += [Entry(path, excluded=f"under {_SVM_SAMPLES}, where classes are only numbers") for path in samples]
    return entries


def add_shots(source: Source, entries: list[Entry]) -> None:
    """Read the series, shot and leaf from PlantVillage's names, in whatever format the photos come."""
    leaf_map = _read_leaf_map(source)
    for entry in entries:
        stem = stem_of(entry.path).casefold()
        if not (name := _NAME.fullmatch(stem)):
            continue
        if shot := _SHOT.fullmatch(name["photo"]):
            entry.series, entry.shot = shot["series"], float(shot["shot"])
        leaves = leaf_map.get(name["photo"], [])
        if len(leaves) > 1:  # a few shot names stand in several classes
            leaves = [leaf for leaf in leaves if leaf.partition(":::")[0] in folders_of(entry.path)] or leaves
        entry.keys = [*entry.keys, *(GroupKey("leaf", leaf) for leaf in leaves)]


def _read_leaf_map(source: Source) -> dict[str, list[str]]:
    leaf_map: dict[str, list[str]] = {}
    for path in source.with_suffix(".json"):
        if posixpath.basename(path).casefold() in ("leaf-map.json", "leaf_map.json"):
            source.read_files.add(path)
            try:
                leaf_map |= read_json(source.root / path, dict[str, list[str]])
            except FileError as error:
                source.report("broken_annotation", path, error.cause, "photos are grouped without it")
    return leaf_map
