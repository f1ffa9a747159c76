"""YOLO: a text file of rows beside or apart from each image, and a file of class names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import shapely
import yaml

from leafcurate.converters import yolo_rows
from leafcurate.converters.entries import Entry, Exported, Shape, hold_back
from leafcurate.converters.format import Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_of, stem_of
from leafcurate.converters.yolo_names import NameList, is_plain_list, name_list_for, read_name_lists
from leafcurate.files.images import Photo
from leafcurate.files.text import number
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import SPLITS, Object, Split

_OBB_HEADING = "YOLO_OBB"
_DOTA_HEADINGS = re.compile(r"(?:(?:imagesource|gsd):.*\n)*")
_STARTS_AS_ROW = re.compile(rf"\s*({_OBB_HEADING}|\d+(\.0*)?([\s,;]+[-+.\deE]+){{4}})")


class _Row(NamedTuple):
    entry: Entry
    line: int
    fields: list[str]


def read(source: Source) -> list[Entry]:
    texts = _label_texts(source)
    if not texts:
        return []
    lists = read_name_lists(source)
    dota = {file for file, text in texts.items() if _is_dota(text)}
    if not lists and not dota:
        for file in filter(lambda file: _STARTS_AS_ROW.match(texts[file] or ""), texts):
            source.report_broken(file, FileError(file, "YOLO rows, but no data.yaml or classes.txt names them"))
        return []
    finder = ImageFinder(source)
    pairs = finder.pair_sidecars(dict.fromkeys(texts, ""))
    entries = {file: Entry(photo, [], file, units="fractions") for file, photo in pairs.items()}
    for file in entries:
        entries[file].lost_shapes = texts[file] is None
        if file in dota:
            _read_dota(source, entries[file], texts[file] or "")
    with_ids = [entry for file, entry in entries.items() if file not in dota and (texts[file] or "").strip()]
    for name_list, batch in _batches(source, with_ids, lists):
        _read_batch(source, name_list, batch, texts)
    for name_list in lists:
        _apply_splits(source, finder, name_list, list(entries.values()))
    return list(entries.values())


def _label_texts(source: Source) -> dict[str, str | None]:
    """Text files that bear a photo's name or start as a row does. None for one that cannot be read."""
    stems = {stem_of(path).casefold() for path in source.images}
    texts: dict[str, str | None] = {}
    for path in source.with_suffix(".txt"):
        if is_plain_list(path):
            continue
        named_as_photo = stem_of(path).casefold() in stems
        try:
            text = source.read_text(path)
        except FileError as error:
            if named_as_photo:
                source.report_broken(path, error)
                texts[path] = None
            continue
        if named_as_photo or _STARTS_AS_ROW.match(text):
            texts[path] = text
    return texts


def _batches(source: Source, entries: list[Entry], lists: list[NameList]) -> list[tuple[NameList, list[Entry]]]:
    """The photos that go by each list of names. Those that have no sure list become unlabelled."""
    by_folders: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        by_folders[entry.annotation_file.rpartition("/")[0], entry.path.rpartition("/")[0]].append(entry)
    one_file_a_folder = [neighbours[0].annotation_file for neighbours in by_folders.values()]
    batches: dict[str, list[Entry]] = defaultdict(list)
    for neighbours in by_folders.values():
        try:
            name_list = name_list_for(neighbours[0].annotation_file, neighbours[0].path, lists, one_file_a_folder)
            batches[name_list.path] += neighbours
        except ValueError as error:
            for entry in neighbours:
                entry.shapes = None
                source.report_broken(entry.annotation_file, FileError(entry.annotation_file, f"YOLO rows, but {error}"))
    return [(name_list, batches[name_list.path]) for name_list in lists if name_list.path in batches]


def _read_batch(source: Source, name_list: NameList, entries: list[Entry], texts: dict[str, str | None]) -> None:
    rows = []
    for entry in entries:
        for line, text in enumerate((texts[entry.annotation_file] or "").splitlines(), 1):
            fields = yolo_rows.split_fields(text.partition("#")[0].strip("\x1a"))
            if fields == [_OBB_HEADING]:
                entry.units = "pixels"
            elif fields:
                rows.append(_Row(entry, line, fields))
    in_fractions = [row.fields for row in rows if row.entry.units == "fractions"]
    layout = yolo_rows.layout_of(in_fractions, name_list.keypoint_values)
    polygons = []
    for row in rows:
        try:
            found = _shapes_of(source, row, name_list.names, layout)
        except ValueError as error:
            _drop_row(source, row.entry, row.line, str(error))
            continue
        assert row.entry.shapes is not None
        row.entry.shapes += found
        for shape in found:
            shape.line = row.line
        if found[0].polygon:
            polygons.append((row, found[0]))
    _drop_false_polygons(source, polygons, name_list.names)
    _check_first_id(source, name_list, entries, rows)


def _shapes_of(source: Source, row: _Row, names: dict[int, str], layout: yolo_rows.RowLayout) -> list[Shape]:
    if row.entry.units == "pixels":
        return [yolo_rows.parse_obb_row(row.fields, names)]
    found = yolo_rows.parse_row(row.fields, names, layout)
    angle = yolo_rows.angle_of(row.fields, layout)
    if angle:
        with suppress(FileError):  # an unreadable photo is reported when it is taken in
            return [yolo_rows.turned(found[0], angle, Photo.open(source.locate(row.entry.path)).size)]
    return found


def _drop_row(source: Source, entry: Entry, line: int, cause: str) -> None:
    entry.lost_shapes = True
    source.report("dropped_box", entry.annotation_file, cause, "row dropped; image held back", line)


def _drop_false_polygons(source: Source, polygons: list[tuple[_Row, Shape]], names: dict[int, str]) -> None:
    """What may be boxes run together is a polygon only if it does not cross itself and the batch has sure ones."""
    doubtful = [(row, shape) for row, shape in polygons if yolo_rows.may_be_boxes_run_together(row.fields, names)]
    for row, shape in doubtful:
        assert shape.polygon and row.entry.shapes
        ring = shape.polygon[0]
        simple = shapely.LinearRing(list(zip(ring[0::2], ring[1::2], strict=True))).is_simple
        if not simple or len(doubtful) == len(polygons):
            row.entry.shapes.remove(shape)
            _drop_row(source, row.entry, row.line, "cannot tell a polygon from box rows that ran together")


def _check_first_id(source: Source, name_list: NameList, entries: list[Entry], rows: list[_Row]) -> None:
    """Ids that count from 1 give every box the name of the next class."""
    used = set(map(number, {row.fields[0] for row in rows}))
    past_the_last = max(name_list.names) + 1
    if 0 in name_list.names and 0 not in used and past_the_last in used:
        cause = f"class ids seem to count from 1: no row has 0, and some have {past_the_last}, past {name_list.path}"
        hold_back(source, entries, cause)


def _is_dota(text: str | None) -> bool:
    if not text:
        return False
    headings = _DOTA_HEADINGS.match(text)
    assert headings
    return bool(headings.end()) or yolo_rows.is_dota_row(text.lstrip().partition("\n")[0])


def _read_dota(source: Source, entry: Entry, text: str) -> None:
    entry.units, entry.shapes = "pixels", []
    for line, row in enumerate(text.splitlines(), 1):
        if row.strip() and not _DOTA_HEADINGS.fullmatch(f"{row}\n"):
            try:
                entry.shapes.append(yolo_rows.parse_dota_row(row))
                entry.shapes[-1].line = line
            except ValueError as error:
                _drop_row(source, entry, line, str(error))


def _apply_splits(source: Source, finder: ImageFinder, config: NameList, entries: list[Entry]) -> None:
    """Take each image's split from the folders and list files that a data.yaml names."""
    if config.places is None:
        return
    if config.places["val"] and config.places["val"] == config.places["train"]:
        source.report("val_is_train", config.path, "val names the training images", "they count as train")
    splits: dict[str | None, Split] = {}
    for split in reversed(SPLITS):
        for place in filter(None, config.places[split]):
            splits |= {entry.path: split for entry in entries if f"{place}/" in f"/{entry.path}"}
            for listing in source.with_suffix(".txt") if place.lower().endswith(".txt") else []:
                if posixpath.basename(listing) == posixpath.basename(place):
                    splits |= dict.fromkeys(_listed_photos(source, finder, listing), split)
    for entry in entries:
        entry.split = splits.get(entry.path) or entry.split or split_of(entry.path)


def _listed_photos(source: Source, finder: ImageFinder, listing: str) -> list[str | None]:
    source.read_files.add(listing)
    try:
        return [finder.named(listing, row) for row in source.read_text(listing).splitlines()]
    except FileError as error:
        source.report("broken_annotation", listing, error.cause, "its photos have no published split")
        return []


def write(root: Path, classes: list[str], images: Sequence[Exported]) -> None:
    class_ids = {name: index for index, name in enumerate(classes)}
    for split in SPLITS:
        (root / "labels" / split).mkdir(parents=True)
    for image in images:
        # Ultralytics refuses a file that mixes box and polygon rows.
        as_polygons = any(item.polygon for item in image.objects)
        rows = []
        for item in image.objects:
            values = boxes.scaled(_outline(item) if as_polygons else _centred(item), 1 / image.width, 1 / image.height)
            rows.append((b"%d" + b" %.7f" * len(values) + b"\n") % (class_ids[item.label], *values))
        with open(f"{root}/labels/{image.split}/{stem_of(image.path)}.txt", "wb") as file:  # noqa: PTH123
            file.write(b"".join(rows))
    config: dict[str, object] = {
        **{split: f"images/{split}" for split in SPLITS},
        "nc": len(classes),
        "names": dict(enumerate(classes)),
    }
    (root / "data.yaml").write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _centred(item: Object) -> list[float]:
    x1, y1, x2, y2 = item.box
    return [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]


def _outline(item: Object) -> list[float]:
    """One ring whose bounds are the box: readers take the box from it."""
    x1, y1, x2, y2 = item.box
    rings = item.polygon
    if not rings or not boxes.outlines(rings, item.box):
        return [x1, y1, x2, y1, x2, y2, x1, y2]
    if len(rings) == 1:
        return rings[0]
    # Each ring is closed, and joined to the first by a line of no width.
    return [value for ring in rings for value in (*ring, *ring[:2], *rings[0][:2])]


FORMAT = Format("YOLO label files with data.yaml or classes.txt", read, write)
