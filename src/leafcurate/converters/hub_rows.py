"""A row of a Hugging Face dataset, which is the same in a Parquet file and in an image folder's metadata."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from leafcurate.converters.box_layouts import CENTRE_AND_SIZE, CORNER_AND_SIZE, CORNERS, BoxRow, add_boxes
from leafcurate.converters.class_names import names_for, whole_number
from leafcurate.converters.columns import CLASS_COLUMNS, NO_CLASS, PhotoColumns, first_among
from leafcurate.converters.entries import Entry, declared_size, drop_shape, set_classes, stage_among
from leafcurate.converters.label_table import classes_by_cell
from leafcurate.converters.source import Source, folders_of
from leafcurate.files.text import number, parse_json, parse_yaml
from leafcurate.schemas.errors import FileError

Row = Mapping[str, Any]
Names = dict[str, dict[int, str]]  # a column or a field of the objects, then a ClassLabel's numbers

_OBJECT_COLUMNS = ("objects", "annotations", "annotation")
_BOX_FIELDS = ("bbox", "bboxes", "boxes", "box")
_CARD_FILES = ("readme.md", "dataset_info.json", "dataset_infos.json")
_DEEPEST_FEATURE = 12  # a card's class names lie 7 levels down


def has_labels(columns: Sequence[str]) -> bool:
    return first_among(columns, (*_OBJECT_COLUMNS, *_BOX_FIELDS, *CLASS_COLUMNS)) is not None


def add_rows(source: Source, file: str, rows: Sequence[tuple[Entry, Row]], names: Names) -> None:
    """Give each entry its row's boxes or classes. `names` are those that the file itself holds."""
    columns = list(dict.fromkeys(column for _, row in rows for column in row))
    more, names = PhotoColumns(columns), _names_in_cards(source, file) | names
    for column in set(names) & {more.crop, more.split, *more.stages}:
        rows = [(entry, {**row, column: _named(row.get(column), names[column])}) for entry, row in rows]
    for entry, row in rows:
        more.describe(entry, row)
        entry.stage = more.stage(row)
    objects_column, label_column = first_among(columns, _OBJECT_COLUMNS), first_among(columns, CLASS_COLUMNS)
    if objects_column or first_among(columns, _BOX_FIELDS):
        _add_objects(source, file, rows, objects_column, names)
    if label_column:
        # A photo with a class and no objects is not an empty one.
        unboxed = [(entry, row) for entry, row in rows if not entry.shapes and not entry.lost_shapes]
        cells = [
            [_named(item, names.get(label_column)) for item in _listed(row.get(label_column))] for _, row in unboxed
        ]
        classes = classes_by_cell(source, file, {cell for stated in cells for cell in stated})
        for (entry, row), stated in zip(unboxed, cells, strict=True):
            if stated:
                set_classes(source, entry, [more.with_crop(name, row) for cell in stated for name in classes[cell]])


def _listed(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _named(value: Any, names: Mapping[int, str] | None) -> str:
    index = whole_number(value) if names else None
    if names and index is not None and index in names:
        return names[index]
    return "" if value is None else str(value).strip()


def _add_objects(
    source: Source, file: str, rows: Sequence[tuple[Entry, Row]], column: str | None, names: Names
) -> None:
    box_rows = []
    fields_of: dict[tuple[str, ...], tuple[str, str | None]] = {}
    for entry, row in rows:
        stated = row.get(column) if column else _own_boxes(row)
        if stated is None:
            continue
        entry.shapes = entry.shapes or []
        if "width" in row and "height" in row:
            entry.declared_size = declared_size(row["width"], row["height"])
        try:
            objects = _objects(stated)
        except ValueError as error:
            drop_shape(source, entry, f"the objects of {entry.path} {error}")
            continue
        for item in objects:
            keys = tuple(item)
            if keys not in fields_of:
                fields_of[keys] = first_among(keys, _BOX_FIELDS) or "", first_among(keys, (*CLASS_COLUMNS, "name"))
            box_field, class_field = fields_of[keys]
            name = _named(item[class_field], names.get(class_field)) if class_field else NO_CLASS
            box = item.get(box_field)
            values = [number(value) for value in box] if isinstance(box, list) else []
            stage = stage_among({"stage": item["stage"]}) if item.get("stage") else None
            box_rows.append(
                BoxRow(entry, name, values, stage, ignored=bool(item.get("iscrowd") or item.get("ignored")))
            )
    by_number = names_for(source, file, {row.name for row in box_rows})
    box_rows = [row._replace(name=by_number[row.name]) if row.name in by_number else row for row in box_rows]
    add_boxes(source, file, box_rows, [CORNER_AND_SIZE, CORNERS, CENTRE_AND_SIZE])


def _own_boxes(row: Row) -> Any:
    """With no column of objects, the row itself has a list of boxes and one of classes, or a single box and class."""
    stated = row.get(first_among(row, _BOX_FIELDS) or "")
    if not isinstance(stated, list):
        return stated
    is_one_box = bool(stated) and not isinstance(stated[0], list)
    return [row] if is_one_box else row


def _objects(stated: Any) -> list[Row]:
    """From a list of objects, or from the list for each field that the library turns it into."""
    if isinstance(stated, list) and all(isinstance(item, dict) for item in stated):
        return stated
    if not isinstance(stated, dict):
        raise ValueError("are not a list of boxes")
    if not stated:
        return []
    boxes = stated.get(first_among(stated, _BOX_FIELDS) or "")
    class_field = first_among(stated, (*CLASS_COLUMNS, "name"))
    if not isinstance(boxes, list):
        raise ValueError("have no bbox")
    lists = {key: values for key, values in stated.items() if isinstance(values, list) and len(values) == len(boxes)}
    if class_field and class_field not in lists:
        raise ValueError("do not have one class for each box")
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def _names_in_cards(source: Source, file: str) -> Names:
    """From the README.md that the hub serves with a dataset, or the dataset_info.json that the library saves."""
    names: Names = {}
    for path in sorted(source.with_suffix(".md", ".json"), key=lambda path: path.count("/")):
        folders = folders_of(path)
        if path.rpartition("/")[2].casefold() in _CARD_FILES and folders == folders_of(file)[: len(folders)]:
            source.read_files.add(path)
            with suppress(FileError):  # its classes then stay numbers, which is reported
                text = source.read_text(path)
                if path.endswith(".json"):
                    names |= names_in_features(parse_json(text, Path(path), object))
                elif text.startswith("---"):
                    names |= names_in_features(parse_yaml(text[3:].partition("\n---")[0], Path(path), object))
    return names


def names_in_features(document: Any) -> Names:
    """Each ClassLabel's names, by the name of its field. Where two configurations disagree, neither is taken."""
    names: Names = {}
    for field, stated in _class_labels(document, "", _DEEPEST_FEATURE):
        pairs = enumerate(stated) if isinstance(stated, list) else stated.items()
        numbered = {whole_number(index) or 0: str(name) for index, name in pairs}
        if names.setdefault(field, numbered) != numbered:
            names[field] = {}
    return names


def _class_labels(node: Any, field: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(node, list) and depth:
        for item in node:
            yield from _class_labels(item, field, depth - 1)
    elif isinstance(node, dict) and depth:
        field = node["name"] if isinstance(node.get("name"), str) else field
        if isinstance(node.get("names"), list | dict):
            yield field, node["names"]
        for key, child in node.items():
            is_wrapper = key in ("feature", "dtype", "class_label", "sequence", "list", "struct")
            yield from _class_labels(child, field if is_wrapper else key, depth - 1)
