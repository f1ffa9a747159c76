"""Labels that a source has and that did not come through: files that no reader took, and exports that failed."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from leafcurate.converters.entries import Entry, hold_back
from leafcurate.converters.pairing import PLAIN_FOLDERS
from leafcurate.converters.source import ANNOTATION_SUFFIXES, Source, folders_of, split_named, stem_of, suffix_of
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import squash

_DATA_SUFFIXES = (*ANNOTATION_SUFFIXES, ".parquet", ".arrow", ".xls", ".ods", ".geojson", ".mat", ".npy", ".npz",
                  ".pkl", ".h5", ".tfrecord", ".tfrec", ".record")  # fmt: skip
_PHOTO_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2", ".zip", ".7z", ".rar")
_PAPERWORK = re.compile(r"(readme|licen[cs]e|citation|requirements).*|notes?\.(txt|json)|_?classes\.txt", re.IGNORECASE)
_LABEL_FOLDER = re.compile(r"(annotations?|anns?|labels?|masks?|xmls?|jsons?|gt|groundtruth|segmentationclass|标注)")
_BARE_NAME = re.compile(r"[^\s,;|]*|[^,;|\t]*\.[a-zA-Z]{3,4}")
_NEGATIVES = re.compile(r"background|negative|empty|healthy|背景|健康", re.IGNORECASE)
# One empty file shows nothing. A few in a folder of their own, beside others with boxes, may well be true negatives.
_LEAST_EMPTY_IN_SOURCE = 2
_LEAST_EMPTY_IN_BATCH = 10
_LINES_CONSULTED = 100
_TEXT_CONSULTED = 100_000  # characters


def _unread(source: Source, *suffixes: str) -> list[str]:
    left = [path for path in source.with_suffix(*suffixes) if path not in source.read_files]
    return [path for path in left if not _is_paperwork(path) and not _only_lists_photos(source, path)]


def _is_paperwork(path: str) -> bool:
    return bool(_PAPERWORK.fullmatch(posixpath.basename(path)))


def report_unread_files(source: Source) -> None:
    for path in _unread(source, *_DATA_SUFFIXES, *_PHOTO_SUFFIXES):
        what = "annotations" if suffix_of(path) in _DATA_SUFFIXES else "photos"
        source.report("unread_file", path, f"not {what} in a format that is read", "passed over")


def _only_lists_photos(source: Source, path: str) -> bool:
    """Darknet's train.txt and a competition's test.csv have a name on each line, and no label."""
    if not split_named(stem_of(path)) or suffix_of(path) not in (".txt", ".csv"):
        return False
    lines = _start_of(source, path).splitlines()[:_LINES_CONSULTED]
    return bool(lines) and all(_BARE_NAME.fullmatch(line.strip()) for line in lines)


def _start_of(source: Source, path: str) -> str:
    with suppress(FileError):
        if suffix_of(path) in ANNOTATION_SUFFIXES:
            return source.read_text(path)[:_TEXT_CONSULTED]
    return ""


def report_unread_labels(source: Source, entries: Sequence[Entry]) -> None:
    """One finding, which the summary puts first, where the labels that photos lack may lie in what was not read."""
    bare = [entry for entry in entries if not entry.annotation_file and entry.shapes is None and not entry.excluded]
    if not bare:
        return
    places = _unread(source, *_DATA_SUFFIXES)
    broken = [finding.path for finding in source.findings if finding.kind == "broken_annotation" and not finding.line]
    photos = {stem_of(entry.path) for entry in entries}
    places += [path for path in broken if stem_of(path) not in photos]  # one photo's own file says so itself
    unlabelled = [entry for entry in bare if entry.known_class_only or not entry.class_names]
    if not unlabelled:
        # A folder's name has labelled them, so only a file that names these photos is likely to hold more.
        stems = {stem_of(entry.path).casefold() for entry in bare}
        places = [path for path in places if _mentions(source, path, stems)]
    action = "docs/formats.md lists what is read"
    if not places and len(bare) == len(entries) and (unlabelled or _holds_only_photos(source.root.name)):
        places = _beside(source.root)
        action = "merge the folder that holds both"
    if places:
        count = len(unlabelled or bare)
        others = f" (nor were {len(places) - 1} others)" if len(places) > 1 else ""
        cause = f"was not read{others}, and may hold the {'labels' if unlabelled else 'boxes'} that {count} photos lack"
        source.report("unread_labels", places[0], cause, action)


def _mentions(source: Source, path: str, stems: set[str]) -> bool:
    words = re.findall(r"[^\s,;\"'<>/\\]+", _start_of(source, path).casefold())
    return any(stem_of(word) in stems for word in (path.casefold(), *words) if not word.isdigit())


def _beside(root: Path) -> list[str]:
    """What lies beside a source that is only the photos of a set, such as `JPEGImages` or `images/train`."""
    places, folder, way_up = [], root, ".."
    while folder != folder.parent and (folder == root or _holds_only_photos(folder.name)):
        with suppress(OSError):
            for child in sorted(os.scandir(folder.parent), key=lambda child: child.name):
                is_label_folder = child.is_dir() and _LABEL_FOLDER.fullmatch(squash(child.name))
                is_data = suffix_of(child.name) in _DATA_SUFFIXES and not _is_paperwork(child.name)
                if child.name != folder.name and (is_label_folder or (is_data and _holds_only_photos(folder.name))):
                    places.append(f"{way_up}/{child.name}")
        folder, way_up = folder.parent, f"../{way_up}"
    return places


def _holds_only_photos(name: str) -> bool:
    return squash(name) in PLAIN_FOLDERS or split_named(name) is not None


def hold_back_failed_exports(source: Source, entries: Sequence[Entry]) -> None:
    """Annotation files with no box at all are far more often a failed export than photos confirmed to be empty."""
    batches: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.annotation_file and entry.shapes is not None and not entry.exported:
            # A file for each photo makes a batch of its folder, and a file for many photos is one by itself.
            is_sidecar = stem_of(entry.annotation_file).startswith(stem_of(entry.path))
            batches[posixpath.dirname(entry.annotation_file) if is_sidecar else entry.annotation_file].append(entry)
    any_box = any(entry.shapes for entry in entries)
    suspects = {
        place: [entry for entry in batch if not entry.lost_shapes and not _among_negatives(source, entry)]
        for place, batch in batches.items()
        if not any(entry.shapes for entry in batch)
    }
    advice = "export it again, or give --as-is if the photos are really empty"
    if any_box:
        for place, empty in suspects.items():
            if len(empty) >= _LEAST_EMPTY_IN_BATCH:
                hold_back(source, empty, f"no box in {place or 'its top folder'}: {advice}")
        return
    empty = [entry for batch in suspects.values() for entry in batch]
    if len(empty) >= _LEAST_EMPTY_IN_SOURCE:
        hold_back(source, empty, f"no annotation file holds a box: {advice}")


def _among_negatives(source: Source, entry: Entry) -> bool:
    return any(_NEGATIVES.search(name) for name in (source.name, *folders_of(entry.path)))
