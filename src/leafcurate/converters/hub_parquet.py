"""Parquet files with the photos inside, as the Hugging Face hub and AgML serve them."""

import io
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from leafcurate.converters.columns import first_among
from leafcurate.converters.entries import Entry
from leafcurate.converters.format import Files, Format
from leafcurate.converters.hub_rows import Names, add_rows, has_labels, names_in_features
from leafcurate.converters.mask_classes import MaskPair, add_masks
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named, stem_of
from leafcurate.files.text import parse_json
from leafcurate.schemas.errors import FileError

_BATCH_BYTES = 128 * 1024**2  # of the file, in memory at once
_SHARD_NUMBER = re.compile(r"[-_.]\d+(-of-\d+.*)?$")
_PHOTO_COLUMNS = ("image", "img", "photo", "pixelvalues")
_MASK_COLUMNS = ("mask", "label", "annotation", "segmentation", "segmentationmask", "labelmask", "segmap")
_NAME_COLUMNS = ("imagepath", "filename", "imagefilepath", "filepath", "path")


def read(source: Source) -> list[Entry]:
    entries: list[Entry] = []
    masks: list[MaskPair] = []
    files = [file for file in source.with_suffix(".parquet") if file not in source.read_files]
    for file in files:
        try:
            entries += _entries(source, file, masks)
        except FileError as error:
            source.read_files.add(file)
            source.report("broken_annotation", file, error.cause, "its photos are not imported")
    if masks:
        add_masks(source, masks)
    return entries


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise FileError(path, f"cannot be read as Parquet ({str(error).partition(chr(10))[0]})") from error


def rows_of(path: Path) -> Iterator[dict[str, Any]]:
    import polars as pl

    with _reading(path):
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        count = table.select(pl.len()).collect().item()
        batch = max(count * _BATCH_BYTES // path.stat().st_size, 1)
        for start in range(0, count, batch):
            yield from table.slice(start, min(batch, count)).collect().iter_rows(named=True)


def _describe(path: Path) -> tuple[list[str], Names]:
    """The columns that hold images, and the names of the classes."""
    import polars as pl

    with _reading(path), path.open("rb") as file:
        schema = pl.read_parquet_schema(file)
        file.seek(0)  # on Windows, polars reads on from where it stopped
        features = pl.read_parquet_metadata(file).get("huggingface", "{}")
    images = [
        name
        for name, kind in schema.items()
        if kind == pl.Binary or (isinstance(kind, pl.Struct) and kind.to_schema().get("bytes") == pl.Binary)
    ]
    return images, names_in_features(parse_json(features, path, object))


def _entries(source: Source, file: str, masks: list[MaskPair]) -> list[Entry]:
    images, names = _describe(source.locate(file))
    if not images:
        return []
    photo_column = first_among(images, _PHOTO_COLUMNS) or images[0]
    mask_column = first_among([name for name in images if name != photo_column], _MASK_COLUMNS)
    split = split_named(_SHARD_NUMBER.sub("", stem_of(file)))
    rows: dict[str, tuple[Entry, dict[str, Any]]] = {}
    mask_of: dict[str, str] = {}
    finder, name_column = None, None
    for number, row in enumerate(rows_of(source.locate(file)), 1):
        if number == 1:
            name_column = first_among(row, _NAME_COLUMNS)
        stored = {column: _bytes_and_name(row.pop(column)) for column in images}
        data, name = stored[photo_column]
        name = name or str(row.get(name_column or "") or "")
        if data is None:  # the file only names the photo
            finder = finder or ImageFinder(source)
            path = finder.find(file, name, number)
        else:
            path = _free_path(file, name, number, rows)
            source.add_embedded(path, data)
        if path:
            rows[path] = Entry(path, None, file, split=split), row
            mask = stored[mask_column][0] if mask_column else None
            if mask:
                mask_of[path] = f"{file}/{mask_column} of row {number}"
                source.add_embedded(mask_of[path], mask)
    source.read_files.add(file)
    columns = list(next(iter(rows.values()))[1]) if rows else []
    if columns and not mask_column and not has_labels(columns):
        cause = f"none of its columns is known as classes or boxes: {', '.join(columns)}"
        source.report("unread_labels", file, cause, "its photos are unlabelled")
    add_rows(source, file, list(rows.values()), names)
    for path, (entry, _) in rows.items():
        if path in mask_of and not entry.shapes:
            class_name = None if entry.known_class_only else next(iter(entry.class_names), None)
            masks.append(MaskPair(entry, mask_of[path], class_name))
    return [entry for entry, _ in rows.values()]


def _bytes_and_name(cell: Any) -> tuple[bytes | None, str]:
    return (cell["bytes"], str(cell.get("path") or "")) if isinstance(cell, dict) else (cell, "")


def _free_path(file: str, stated: str, number: int, taken: Mapping[str, object]) -> str:
    """The photo keeps its own name, which may tell its leaf or join it to a sensor table."""
    name = posixpath.basename(stated.replace("\\", "/")).strip(". ")
    if not name:
        return f"{file}/row {number}"
    return f"{file}/row {number}/{name}" if f"{file}/{name}" in taken else f"{file}/{name}"


def sample(photo: bytes) -> Files:
    import polars as pl

    objects = {"bbox": [[10, 20, 40, 40], [62, 12, 30, 24]], "category": ["tomato/late_blight", "tomato/early_blight"]}
    content = io.BytesIO()
    pl.DataFrame([{"image": {"bytes": photo, "path": "a.jpg"}, "objects": objects}]).write_parquet(content)
    return {"data/train-00000-of-00001.parquet": content.getvalue()}


FORMAT = Format("Parquet with embedded photos", read, sample=sample)
