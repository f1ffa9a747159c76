"""Hugging Face's `imagefolder`: photos with a metadata.jsonl, .csv or .parquet that names each one in `file_name`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leafcurate.converters.documents import json_in_cell, table_in
from leafcurate.converters.entries import Entry
from leafcurate.converters.format import Files, Format
from leafcurate.converters.hub_parquet import rows_of
from leafcurate.converters.hub_rows import Row, add_rows, has_labels
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, stem_of, suffix_of
from leafcurate.files.text import parse_json
from leafcurate.schemas.errors import FileError

_PHOTO_COLUMNS = ("file_name", "image_file_name")


def read(source: Source) -> list[Entry]:
    files = [path for path in source.with_suffix(".jsonl", ".csv", ".parquet") if stem_of(path).lower() == "metadata"]
    if not files:
        return []
    finder, entries = ImageFinder(source), list[Entry]()
    for file in files:
        try:
            rows = list(_rows(source, file))
        except FileError as error:
            source.report_broken(file, error)
            continue
        columns = list({column for _, row in rows for column in row})
        photo_column = next((column for column in _PHOTO_COLUMNS if column in columns), None)
        if photo_column is None or not has_labels(columns):
            continue
        source.read_files.add(file)
        by_path: dict[str, Entry] = {}
        paired = []
        for line, row in rows:
            path = finder.find(file, str(row.get(photo_column)), line)
            if path:
                paired.append((by_path.setdefault(path, Entry(path, None, file)), row))
        add_rows(source, file, paired, {})
        entries += by_path.values()
    return entries


def _rows(source: Source, file: str) -> Iterator[tuple[int, Row]]:
    if suffix_of(file) == ".parquet":
        yield from enumerate(rows_of(source.locate(file)), 1)
    elif suffix_of(file) == ".csv":
        table = table_in(source, file, lambda row: any(column in row for column in _PHOTO_COLUMNS))
        for line, cells in table.rows if table else []:
            values = [
                json_in_cell(cell.replace("'", '"')) if cell[:1] in ("[", "{") else cell or None for cell in cells
            ]
            yield line, dict(zip(table.header if table else [], values, strict=False))
    else:
        for line, text in enumerate(source.read_text(file).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
            try:
                if text.strip():
                    yield line, parse_json(text, Path(file), dict[str, Any])
            except FileError as error:
                source.report("broken_annotation", file, error.cause, "the line is not imported", line)


def sample(photo: bytes) -> Files:
    objects = {"bbox": [[10, 20, 40, 40], [62, 12, 30, 24]], "category": ["tomato/late_blight", "tomato/early_blight"]}
    return {"train/a.jpg": photo, "train/metadata.jsonl": json.dumps({"file_name": "a.jpg", "objects": objects}) + "\n"}


FORMAT = Format("a Hugging Face image folder with its metadata file", read, sample=sample)
