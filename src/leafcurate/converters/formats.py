"""The formats by name, and reading a source in whichever of them it holds."""

import re
from collections import Counter

from leafcurate.converters import (
    box_table,
    class_folders,
    coco,
    cvat,
    labelme,
    manifest,
    plantvillage,
    taiwan,
    voc,
    yolo,
)
from leafcurate.converters.entries import Entry
from leafcurate.converters.format import Format
from leafcurate.converters.source import ANNOTATION_SUFFIXES, Source, split_of, stem_of, suffix_of
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.records import GroupKey


def _of(module, **more):  # type: ignore  # noqa
    """Until each module has its own FORMAT."""
    if hasattr(module, "FORMAT"):
        return module.FORMAT
    return Format(module.LOOKS_FOR, module.read, getattr(module, "write", None), **more)


# In order of trust: where two formats describe one image, the first is taken.
FORMATS = {
    "labelme": _of(labelme),
    "coco": _of(coco),
    "cvat": _of(cvat),
    "voc": _of(voc),
    "csv": _of(box_table),
    "yolo": _of(yolo),
    "plantvillage": _of(plantvillage, holds="folders", enrich=plantvillage.add_shots),
    "taiwan": taiwan.FORMAT,
    "folders": class_folders.FORMAT,
}

_UNREAD_PHOTO_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2", ".zip", ".7z", ".rar")
_PAPERWORK = re.compile(
    r"readme|licen[cs]e|notes?$|citation|requirements|classes$|(train|val|valid|test)$", re.IGNORECASE
)
_ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")


def read_source(source: Source, format_name: str | None = None) -> tuple[list[Entry], list[str]]:
    """One entry for every image file, and the names of the formats found."""
    if format_name not in (None, *FORMATS):
        raise UsageError(f"unknown format '{format_name}': use one of {', '.join(FORMATS)}")
    manifest.check_finished(source)
    source.read_files |= {path for path in source.files if path.endswith(manifest.MANIFEST)}
    entries: dict[str, Entry] = {}
    found = []
    asked = [format_name] if format_name else [name for name, format in FORMATS.items() if not format.read_remaining]
    for name in asked:
        claimed = [_claim(source, entries, entry) for entry in FORMATS[name].read(source)]
        if any(claimed):
            found.append(name)
    if format_name and not found:
        raise _nothing_found(source, [format_name])
    for name, format in FORMATS.items():
        remaining = format.read_remaining(source, entries) if format.read_remaining else []
        entries |= {entry.path: entry for entry in remaining}
        same_kind_found = any(FORMATS[other].holds == format.holds for other in found)
        if any(map(_is_labelled, remaining)) and not same_kind_found:
            found.append(name)
    for format in FORMATS.values():
        if format.enrich:
            format.enrich(source, list(entries.values()))
    if not format_name:
        _report_unread(source)
    if not entries or (not found and source.findings):
        raise _nothing_found(source, list(FORMATS))
    manifest.attach(source, entries)
    for entry in entries.values():
        entry.split = entry.split or split_of(entry.path)
        if photo := _ROBOFLOW_NAME.fullmatch(stem_of(entry.path)):  # its variants of one photo keep that photo's name
            entry.keys = [*entry.keys, GroupKey("photo", photo[1])]
    return sorted(entries.values(), key=lambda entry: entry.path), found or ["photos"]


def _claim(source: Source, entries: dict[str, Entry], entry: Entry) -> bool:
    """Take an entry unless a sound one for the same image is there, so that no box is counted twice."""
    first = entries.get(entry.path)
    if first is None or (
        entry.shapes is not None and not entry.lost_shapes and (first.lost_shapes or not first.shapes)
    ):
        entries[entry.path] = entry
        return True
    if entry.shapes and first.shapes and Counter(s.name for s in entry.shapes) != Counter(s.name for s in first.shapes):
        cause = f"its boxes for {entry.path} differ from those in {first.annotation_file}"
        source.report("second_annotation", entry.annotation_file, cause, "the other file is used")
    return False


def _is_labelled(entry: Entry) -> bool:
    return entry.shapes is not None or (bool(entry.class_names) and not entry.known_class_only)


def _report_unread(source: Source) -> None:
    for path in source.with_suffix(*ANNOTATION_SUFFIXES, *_UNREAD_PHOTO_SUFFIXES):
        if path not in source.read_files and not _PAPERWORK.match(stem_of(path)):
            what = "annotations" if suffix_of(path) in ANNOTATION_SUFFIXES else "photos"
            source.report("unread_file", path, f"not {what} in a format that is read", "passed over")


def _nothing_found(source: Source, format_names: list[str]) -> FileError:
    looked_for = "".join(f"\n  {FORMATS[name].looks_for}" for name in format_names)
    problems = "".join(f"\n  {finding}" for finding in source.findings[:5])
    return FileError(
        source.name,
        f"nothing recognised among {len(source.files)} files ({len(source.images)} images). Looked for:{looked_for}"
        + (f"\nProblems met:{problems}" if problems else ""),
    )
