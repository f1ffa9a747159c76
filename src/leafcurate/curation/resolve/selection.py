"""The table of objects, and the one `--where` that chooses images by it."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Any, NamedTuple

import polars as pl

from leafcurate.curation.resolve.edits import main_origin, origins_in_force
from leafcurate.curation.store import Contents
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.records import Image, Object, Origin


class _Row(NamedTuple):
    image: Image
    origin: Origin  # the one that the row names
    origins: list[Origin]
    item: Object | None


def _label(row: _Row) -> str | None:
    return row.item.label if row.item else row.image.image_label


def _crop(row: _Row) -> str | None:
    label = _label(row)
    return label and label.partition("/")[0]


_Column = tuple[Any, Callable[[_Row], Any]]
_COLUMNS: dict[str, _Column] = {
    "id": (pl.String, lambda row: row.image.id),
    "source": (pl.String, lambda row: row.origin.source),
    "path": (pl.String, lambda row: row.origin.path),
    "status": (pl.String, lambda row: row.image.status),
    "reason": (pl.String, lambda row: row.image.reason),
    "annotation": (pl.String, lambda row: row.image.annotation),
    "setting": (pl.String, lambda row: row.image.setting),
    "split": (pl.String, lambda row: row.image.split),
    "fold": (pl.Int64, lambda row: row.image.fold),
    "val_fold": (pl.Int64, lambda row: row.image.val_fold),
    "group": (pl.String, lambda row: row.image.group),
    "captured": (pl.String, lambda row: row.image.captured),
    "width": (pl.Int64, lambda row: row.image.width),
    "height": (pl.Int64, lambda row: row.image.height),
    "label": (pl.String, _label),
    "crop": (pl.String, _crop),
    "stage": (pl.String, lambda row: row.item and row.item.stage),
    "provenance": (pl.String, lambda row: row.item and row.item.provenance),
    "confidence": (pl.Float64, lambda row: row.item and row.item.confidence),
    "difficult": (pl.Boolean, lambda row: row.item and row.item.difficult),
    "x1": (pl.Float64, lambda row: row.item and row.item.box[0]),
    "y1": (pl.Float64, lambda row: row.item and row.item.box[1]),
    "x2": (pl.Float64, lambda row: row.item and row.item.box[2]),
    "y2": (pl.Float64, lambda row: row.item and row.item.box[3]),
    "box_width": (pl.Float64, lambda row: row.item and row.item.box[2] - row.item.box[0]),
    "box_height": (pl.Float64, lambda row: row.item and row.item.box[3] - row.item.box[1]),
}
_FILE_COLUMNS = {"source", "path"}


def objects_table(contents: Contents, columns: Collection[str] | None = None) -> pl.DataFrame:
    """One row for each object in force, or one for an image that has none, whatever the image's status.

    `source` and `path` are those of the image's main origin. Asking for few `columns` is quicker.
    """
    return _table(_rows(contents, every_origin=False), _columns_of(contents), columns)


def chosen_ids(contents: Contents, where: str | None) -> set[str]:
    """The images with a row that meets the SQL condition, or all of them if there is none."""
    return set(contents.images) if where is None else set(chosen_rows(contents, where, ["id"])["id"])


def chosen_rows(contents: Contents, where: str, columns: Collection[str]) -> pl.DataFrame:
    """These columns of the rows that meet the condition. An image is found under each of its sources and paths."""
    known, condition = _columns_of(contents), _parse(where)
    named = set(condition.meta.root_names())
    for name in sorted(named - known.keys()):
        if name.lower() not in known:
            _refuse_unknown_column(name, known)
        known[name] = known[name.lower()]  # SQL's names have no case, but polars' do
    rows = _rows(contents, every_origin=bool(columns_named(where) & _FILE_COLUMNS))
    try:
        return _table(rows, known, {*named, *columns}).filter(condition).select(*columns)
    except pl.exceptions.PolarsError as error:
        raise UsageError(f"--where {where}: {_first_line(error)}") from error


def columns_named(where: str) -> set[str]:
    return {name.lower() for name in _parse(where).meta.root_names()}


def _parse(where: str) -> pl.Expr:
    try:
        return pl.sql_expr(where)
    except pl.exceptions.PolarsError as error:
        example = "label = 'tomato/healthy' AND width < 300"
        raise UsageError(f"--where {where}: {_first_line(error)}. Give an SQL condition, such as {example}") from error


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")


def _refuse_unknown_column(name: str, known: Collection[str]) -> None:
    near = get_close_matches(name.lower(), list(known), 1, 0.75)
    hint = f"Did you mean {near[0]}?" if near else f"Text goes in single quotes: '{name}'."
    raise UsageError(f"--where: there is no column {name}. {hint} The columns are: {', '.join(known)}")


def _rows(contents: Contents, *, every_origin: bool) -> list[_Row]:
    rows = []
    for image_id, origins in origins_in_force(contents).items():
        image = contents.images[image_id]
        for origin in origins if every_origin else (main_origin(image, origins),):
            for item in image.objects or (None,):
                rows.append(_Row(image, origin, origins, item))
    return rows


def _columns_of(contents: Contents) -> dict[str, _Column]:
    """The fixed columns, then this dataset's group keys and readings."""
    keys = {key.name for origin in contents.origins for key in origin.keys}
    readings = {reading.name for origin in contents.origins for reading in origin.sensors}
    columns = dict(_COLUMNS)
    for name in sorted(keys):
        columns.setdefault(name, (pl.String, _named_value("keys", name)))
    for name in sorted(readings):
        columns.setdefault(name, (pl.Float64, _named_value("sensors", name)))
    return columns


def _named_value(field: str, name: str) -> Callable[[_Row], Any]:
    def value(row: _Row) -> Any:
        for origin in (row.origin, *row.origins):
            for named in getattr(origin, field):
                if named.name == name:
                    return named.value
        return None

    return value


def _table(rows: list[_Row], columns: dict[str, _Column], wanted: Collection[str] | None) -> pl.DataFrame:
    kept = {name: column for name, column in columns.items() if wanted is None or name in wanted}
    return pl.DataFrame([pl.Series(name, list(map(value, rows)), kind) for name, (kind, value) in kept.items()])
