"""The formats by name, and reading a source in whichever of them it holds."""

import re
from collections import Counter

from leafcurate.converters import (
    box_table,
    class_folders,
    coco,
    createml,
    cvat,
    hub_folder,
    hub_parquet,
    label_studio,
    label_table,
    labelme,
    manifest,
    mask_folders,
    plantvillage,
    supervisely,
    taiwan,
    via,
    voc,
    yolo,
)
from leafcurate.converters.entries import Entry, set_classes
from leafcurate.converters.format import Format
from leafcurate.converters.source import Source, split_of, stem_of
from leafcurate.converters.unread import hold_back_failed_exports, report_unread_files, report_unread_labels
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.records import GroupKey

# In order of trust: where two formats say as much about one image, the first is taken.
FORMATS: dict[str, Format] = {
    "labelme": labelme.FORMAT,
    "coco": coco.FORMAT,
    "cvat": cvat.FORMAT,
    "voc": voc.FORMAT,
    "via": via.FORMAT,
    "label-studio": label_studio.FORMAT,
    "supervisely": supervisely.FORMAT,
    "createml": createml.FORMAT,
    "csv": box_table.FORMAT,
    "imagefolder": hub_folder.FORMAT,
    "parquet": hub_parquet.FORMAT,
    "yolo": yolo.FORMAT,
    "masks": mask_folders.FORMAT,
    "label-table": label_table.FORMAT,
    "plantvillage": plantvillage.FORMAT,
    "taiwan": taiwan.FORMAT,
    "folders": class_folders.FORMAT,
}

_ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")  # its variants of one photo keep that photo's name
_PROBLEMS_SHOWN = 5


def read_source(source: Source, format_name: str | None = None) -> tuple[list[Entry], list[str]]:
    """One entry for every image file, and the names of the formats found."""
    if format_name not in (None, *FORMATS):
        raise UsageError(f"unknown format '{format_name}': use one of {', '.join(FORMATS)}")
    manifest.check_finished(source)
    source.read_files |= {path for path in source.files if path.endswith(manifest.MANIFEST)}
    by_path, found = _read_formats(source, format_name)
    entries = sorted(by_path.values(), key=lambda entry: entry.path)
    for format in FORMATS.values():
        if format.enrich:
            format.enrich(source, entries)
    if not format_name:
        report_unread_files(source)
    if not entries or (not found and source.findings):
        raise _nothing_found(source, list(FORMATS))
    manifest.attach(source, by_path)
    report_unread_labels(source, entries)
    if not source.as_is:
        hold_back_failed_exports(source, entries)
    for entry in entries:
        entry.split = entry.split or split_of(entry.path)
        variant = _ROBOFLOW_NAME.fullmatch(stem_of(entry.path))
        if variant:
            entry.keys = [*entry.keys, GroupKey("photo", variant[1])]
    return entries, found or ["photos"]


def _read_formats(source: Source, only: str | None) -> tuple[dict[str, Entry], list[str]]:
    entries: dict[str, Entry] = {}
    found = []
    for name in [only] if only else [name for name, format in FORMATS.items() if not format.read_remaining]:
        claimed = [_claim(source, entries, entry) for entry in FORMATS[name].read(source)]
        if any(claimed):
            found.append(name)
    source.unclaimed_texts.clear()
    if only and not found:
        raise _nothing_found(source, [only])
    for name, format in FORMATS.items():
        remaining = format.read_remaining(source, entries) if format.read_remaining else []
        entries |= {entry.path: entry for entry in remaining}
        same_kind_found = any(FORMATS[other].holds == format.holds for other in found)
        if any(map(_is_labelled, remaining)) and not same_kind_found:
            found.append(name)
    return entries, found


def _claim(source: Source, entries: dict[str, Entry], entry: Entry) -> bool:
    """Take an entry unless one that says as much is there, so that no box is counted twice."""
    first = entries.get(entry.path)
    if first is None or _outranks(entry, first):
        entries[entry.path] = entry
        if entry.shapes and not entry.lost_shapes:
            source.boxed_photos.add(entry.path)
        return True
    if first.shapes is None:  # a table has given the class, and the layout may still tell which files are copies
        first.copy_of, first.segmented = first.copy_of or entry.copy_of, first.segmented or entry.segmented
    if entry.annotation_file and _classes(entry) and _classes(first) and _classes(entry) != _classes(first):
        if entry.shapes:
            cause = f"its boxes for {entry.path} differ from those in {first.annotation_file}"
            source.report("second_annotation", entry.annotation_file, cause, "the other file is used")
        elif first.shapes is None:
            set_classes(source, first, [*first.class_names, *entry.class_names])
    return False


def _outranks(entry: Entry, first: Entry) -> bool:
    if entry.shapes is None:
        return bool(entry.annotation_file and entry.class_names) and first.shapes is None and not first.class_names
    return not entry.lost_shapes and (first.lost_shapes or not first.shapes)


def _classes(entry: Entry) -> Counter[str]:
    return Counter(shape.name for shape in entry.shapes) if entry.shapes else Counter(entry.class_names)


def _is_labelled(entry: Entry) -> bool:
    return entry.shapes is not None or (bool(entry.class_names) and not entry.known_class_only)


def _nothing_found(source: Source, format_names: list[str]) -> FileError:
    looked_for = "".join(f"\n  {FORMATS[name].looks_for}" for name in format_names)
    problems = "".join(f"\n  {finding}" for finding in source.findings[:_PROBLEMS_SHOWN])
    return FileError(
        source.name,
        f"nothing recognised among {len(source.files)} files ({len(source.images)} images). Looked for:{looked_for}"
        + (f"\nProblems met:{problems}" if problems else ""),
    )
