"""YOLO: a text file of rows beside or apart from each image, and a file of class names."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

import shapely
import yaml
from msgspec import Struct

from leafcurate.converters.entries import Entry, Exported
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, folders_of, split_of, stem_of
from leafcurate.converters.yolo_rows import may_be_boxes_run_together, parse_row, split_fields
from leafcurate.files.text import read_text, read_yaml
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import SPLITS, Object, Split

LOOKS_FOR = "YOLO label files with data.yaml or classes.txt"
_NAME_LISTS = ("classes.txt", "labels.txt", "class_names.txt", "predefined_classes.txt", "_classes.txt")
_STARTS_AS_ROW = re.compile(r"\s*\d+(\.0*)?([\s,;]+[-+.\deE]+){4}")


class _Config(Struct):
    names: list[str] | dict[int, str] | None = None
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None


def read(source: Source) -> list[Entry]:
    stems = {stem_of(path).casefold() for path in source.images}
    texts = [path for path in source.with_suffix(".txt") if posixpath.basename(path).lower() not in _NAME_LISTS]
    files = [path for path in texts if stem_of(path).casefold() in stems or _starts_as_row(source.root / path)]
    if not files:
        return []
    configs = _read_configs(source)
    names = {path: _numbered(config.names) for path, config in configs.items()} or _read_name_lists(source)
    if not names:
        for path in files:
            if _starts_as_row(source.root / path):
                source.report_broken(path, FileError(path, "YOLO rows, but no data.yaml or classes.txt names them"))
        return []
    finder = ImageFinder(source)
    pairs = finder.pair_sidecars(dict.fromkeys(files, ""))
    names_of = {folder: names[_nearest(folder, list(names))] for folder in set(map(posixpath.dirname, pairs))}
    doubtful: list[tuple[Entry, int]] = []
    entries = [_read_labels(source, f, image, names_of[posixpath.dirname(f)], doubtful) for f, image in pairs.items()]
    _settle_doubtful_rows(source, entries, doubtful)
    for path, config in configs.items():
        _apply_splits(source, finder, path, config, entries)
    return entries


def _starts_as_row(path: Path) -> bool:
    try:
        return bool(_STARTS_AS_ROW.match(read_text(path)))
    except FileError:
        return False


def _numbered(names: list[str] | dict[int, str] | None) -> dict[int, str]:
    return names if isinstance(names, dict) else dict(enumerate(names or []))


def _read_configs(source: Source) -> dict[str, _Config]:
    configs = {}
    for path in source.with_suffix(".yaml", ".yml"):
        try:
            configs[path] = read_yaml(source.root / path, _Config)
        except FileError as error:
            source.report_broken(path, error)
    return {path: config for path, config in configs.items() if config.names}


def _read_name_lists(source: Source) -> dict[str, dict[int, str]]:
    lists = {}
    for path in source.with_suffix(".txt", ".names", ".labels"):
        if not path.lower().endswith(".txt") or posixpath.basename(path).lower() in _NAME_LISTS:
            source.read_files.add(path)
            try:
                lines = read_text(source.root / path).splitlines()
                lists[path] = dict(enumerate(line.strip() for line in lines if line.strip()))
            except FileError as error:
                source.report_broken(path, error)
    return lists


def _nearest(folder: str, name_files: list[str]) -> str:
    def closeness(path: str) -> tuple[int, int, bool]:
        shared = len(posixpath.commonprefix([folders_of(path), folder.split("/")]))
        return shared, -path.count("/"), stem_of(path) in ("data", "classes")

    return max(name_files, key=closeness)


def _read_labels(
    source: Source, file: str, image: str, names: dict[int, str], doubtful: list[tuple[Entry, int]]
) -> Entry:
    entry = Entry(image, [], file, units="fractions")
    assert entry.shapes is not None
    try:
        rows = read_text(source.root / file).splitlines()
    except FileError as error:
        source.report_broken(file, error)
        rows, entry.lost_shapes = [], True
    for line, row in enumerate(rows, 1):
        if not (fields := split_fields(row.partition("#")[0].strip("\x1a"))):
            continue
        try:
            shapes = parse_row(fields, names)
        except ValueError as error:
            entry.lost_shapes = True
            source.report("dropped_box", file, str(error), "row dropped; image held back", line)
            continue
        for shape in shapes:
            shape.line = line
        entry.shapes += shapes
        if shapes[0].polygon and may_be_boxes_run_together(fields, names):
            doubtful.append((entry, line))
    return entry


def _settle_doubtful_rows(source: Source, entries: list[Entry], doubtful: list[tuple[Entry, int]]) -> None:
    """What may be boxes run together is a polygon only if it does not cross itself and polygons are the custom."""
    polygons = sum(shape.polygon is not None for entry in entries for shape in entry.shapes or [])
    for entry, line in doubtful:
        assert entry.shapes is not None
        shape = next(shape for shape in entry.shapes if shape.line == line)
        ring = (shape.polygon or [[]])[0]
        simple = shapely.LinearRing(list(zip(ring[0::2], ring[1::2], strict=True))).is_simple
        if not (simple and polygons > len(doubtful)):
            entry.shapes.remove(shape)
            entry.lost_shapes = True
            cause = "cannot tell a polygon from box rows that ran together"
            source.report("dropped_box", entry.annotation_file, cause, "row dropped; image held back", line)


def _apply_splits(source: Source, finder: ImageFinder, path: str, config: _Config, entries: list[Entry]) -> None:
    """Take each image's part from the folders and list files that data.yaml names."""
    if config.val and config.val == config.train:
        source.report("val_is_train", path, "val names the training images", "they count as train")
    part_of: dict[str | None, Split] = {}
    for split in reversed(SPLITS):
        stated = getattr(config, split) or []
        for place in [stated] if isinstance(stated, str) else stated:
            tail = "/" + re.sub(r"^(\.{1,2}/)+", "", place.replace("\\", "/")).strip("/")
            part_of |= {entry.path: split for entry in entries if f"{tail}/" in f"/{entry.path}"}
            for listing in (
                file for file in source.with_suffix(".txt") if tail.endswith(f"/{posixpath.basename(file)}")
            ):
                source.read_files.add(listing)
                part_of |= {finder.named(listing, row): split for row in read_text(source.root / listing).splitlines()}
    for entry in entries:
        entry.split = part_of.get(entry.path) or entry.split or split_of(entry.path)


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
    return rings[0] if len(rings) == 1 else [value for ring in rings for value in (*ring, *ring[:2], *rings[0][:2])]
