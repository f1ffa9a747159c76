"""Parquet files with the images inside, laid out as Hugging Face's `datasets` expects them.

They are written with pyarrow: polars has only Arrow's large types, which `datasets` does not take for an image.
"""

import json
import posixpath
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from leafcurate.converters.entries import Exported
from leafcurate.curation.export.rows import classes_in
from leafcurate.schemas.records import SPLITS

_SPLIT_NAMES = {"train": "train", "val": "validation", "test": "test"}
_SHARD_BYTES = 500_000_000  # as `datasets` itself shards
_ROW_GROUP = 100  # images; a reader decodes a whole row group to get at one row
_TEXT_COLUMNS = ("image_id", "annotation", "setting", "source", "group", "cut_from")
_NUMBER_COLUMNS = ("width", "height", "repeats")
_OBJECTS = {
    "bbox": pa.list_(pa.list_(pa.float64())),
    "category": pa.list_(pa.int64()),
    "stage": pa.list_(pa.string()),
    "provenance": pa.list_(pa.string()),
}
_COLUMNS = {
    "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
    "label": pa.int64(),
    "objects": pa.struct(_OBJECTS),
    "synthetic": pa.bool_(),
    **dict.fromkeys(_TEXT_COLUMNS, pa.string()),
    **dict.fromkeys(_NUMBER_COLUMNS, pa.int64()),
}


def pack(root: Path, classes: list[str], rows: list[Exported]) -> list[str]:
    """Returns each image's place, as its Parquet file and its name."""
    (root / "data").mkdir()
    class_ids = {label: number for number, label in enumerate(classes)}
    schema = pa.schema(_COLUMNS, {"huggingface": json.dumps({"info": {"features": _features(classes)}})})
    places: dict[str, str] = {}
    for split in SPLITS:
        shards = _shards(root, [row for row in rows if row.split == split])
        for number, shard in enumerate(shards):
            file = f"data/{_SPLIT_NAMES[split]}-{number:05}-of-{len(shards):05}.parquet"
            with pq.ParquetWriter(root / file, schema) as writer:
                for start in range(0, len(shard), _ROW_GROUP):
                    records = [_record(root, row, class_ids) for row in shard[start : start + _ROW_GROUP]]
                    writer.write_table(pa.Table.from_pylist(records, schema))
            places |= {row.path: f"{file}/{posixpath.basename(row.path)}" for row in shard}
    return [places[row.path] for row in rows]


def _shards(root: Path, rows: list[Exported]) -> list[list[Exported]]:
    shards: list[list[Exported]] = []
    room = 0
    for row in rows:
        if room <= 0:
            shards.append([])
            room = _SHARD_BYTES
        shards[-1].append(row)
        room -= (root / row.path).stat().st_size
    return shards


def _record(root: Path, row: Exported, class_ids: dict[str, int]) -> dict[str, Any]:
    labels = classes_in(row)
    corners = [item.box for item in row.objects]
    objects = {
        "bbox": [[x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in corners],
        "category": [class_ids[item.label] for item in row.objects],
        "stage": [item.stage for item in row.objects],
        "provenance": [item.provenance for item in row.objects],
    }
    annotation = "boxed" if row.objects else "empty"
    return {
        "image": {"bytes": (root / row.path).read_bytes(), "path": posixpath.basename(row.path)},
        "label": class_ids[min(labels)] if len(labels) == 1 else None,
        "objects": None if row.image_label else objects,
        "synthetic": bool(row.parents),
        "image_id": row.id,
        "annotation": "unlabelled" if row.image_label else annotation,
        "setting": row.setting,
        "source": row.origins[0].source,
        "group": row.group,
        "cut_from": row.cut_from,
        "width": row.width,
        "height": row.height,
        "repeats": row.repeats,
    }


def _features(classes: list[str]) -> dict[str, Any]:
    """The columns' types as `datasets` writes them, so that it decodes the images and knows the class names."""

    def value(dtype: str) -> dict[str, str]:
        return {"dtype": dtype, "_type": "Value"}

    def listed(feature: dict[str, Any]) -> dict[str, Any]:
        return {"feature": feature, "_type": "Sequence"}  # version 4 calls it List, and reads both

    label = {"names": classes, "_type": "ClassLabel"}
    return {
        "image": {"_type": "Image"},
        "label": label,
        "objects": {
            "bbox": listed(listed(value("float64"))),
            "category": listed(label),
            "stage": listed(value("string")),
            "provenance": listed(value("string")),
        },
        "synthetic": value("bool"),
        **dict.fromkeys(_TEXT_COLUMNS, value("string")),
        **dict.fromkeys(_NUMBER_COLUMNS, value("int64")),
    }
