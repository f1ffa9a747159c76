"""The formats by name, and reading a source in whichever of them it holds."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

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
from leafcurate.converters.entries import Entry, Exported
from leafcurate.converters.source import Source, split_of, stem_of, suffix_of
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.records import GroupKey


class Format(NamedTuple):
    looks_for: str
    read: Callable[[Source], list[Entry]]  # gives nothing where the source is not in this format
    write: Callable[[Path, list[str], Sequence[Exported]], None] | None = None


# In order of trust: where two formats describe one image, the first is taken.
FORMATS = {
    "labelme": Format(labelme.LOOKS_FOR, labelme.read, labelme.write),
    "coco": Format(coco.LOOKS_FOR, coco.read, coco.write),
    "cvat": Format(cvat.LOOKS_FOR, cvat.read),
    "voc": Format(voc.LOOKS_FOR, voc.read, voc.write),
    "csv": Format(box_table.LOOKS_FOR, box_table.read),
    "yolo": Format(yolo.LOOKS_FOR, yolo.read, yolo.write),
    "plantvillage": Format(plantvillage.LOOKS_FOR, plantvillage.read),
    "taiwan": Format(taiwan.LOOKS_FOR, taiwan.read),
    "folders": Format(class_folders.LOOKS_FOR, class_folders.read),
}

_ANNOTATION_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".xlsx", ".txt")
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
    for name in [format_name] if format_name else list(FORMATS)[:-1]:
        if [entry for entry in FORMATS[name].read(source) if _claim(source, entries, entry)]:
            found.append(name)
    if format_name and not found:
        raise _nothing_found(source, [format_name])
    if _add_unclaimed(source, entries) and "plantvillage" not in found:
        found.append("folders")
    plantvillage.add_shots(source, list(entries.values()))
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


def _add_unclaimed(source: Source, entries: dict[str, Entry]) -> bool:
    """Give every other image an entry, and say whether those lie in class folders."""
    annotation_files = source.with_suffix(*_ANNOTATION_SUFFIXES)
    broken = {stem_of(finding.path) for finding in source.findings if finding.kind == "broken_annotation"}
    annotated = {posixpath.dirname(path) for path, entry in entries.items() if entry.annotation_file}
    any_annotations = bool(annotated or broken)
    sidecars = {posixpath.splitext(path)[0] for path in annotation_files}
    in_class_folders = False
    for path in source.images:
        if path in entries:
            continue
        # Among annotated photos, a folder's name is no licence to draw a box.
        if posixpath.dirname(path) in annotated or stem_of(path) in broken or posixpath.splitext(path)[0] in sidecars:
            entries[path] = Entry(path)
            continue
        entry = entries[path] = class_folders.entry_for(path)
        entry.known_class_only = any_annotations or not entry.class_names
        in_class_folders |= not entry.known_class_only or entry.shapes is not None
        entry.class_names = entry.class_names or [source.name]
    return in_class_folders


def _report_unread(source: Source) -> None:
    for path in source.with_suffix(*_ANNOTATION_SUFFIXES, *_UNREAD_PHOTO_SUFFIXES):
        if path not in source.read_files and not _PAPERWORK.match(stem_of(path)):
            what = "annotations" if suffix_of(path) in _ANNOTATION_SUFFIXES else "photos"
            source.report("unread_file", path, f"not {what} in a format that is read", "passed over")


def _nothing_found(source: Source, format_names: list[str]) -> FileError:
    looked_for = "".join(f"\n  {FORMATS[name].looks_for}" for name in format_names)
    problems = "".join(f"\n  {finding}" for finding in source.findings[:5])
    return FileError(
        source.name,
        f"nothing recognised among {len(source.files)} files ({len(source.images)} images). Looked for:{looked_for}"
        + (f"\nProblems met:{problems}" if problems else ""),
    )
