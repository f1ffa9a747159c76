"""A spreadsheet of readings and identifiers, keyed by file name, or by plot and time."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from leafcurate.converters.sensor_cells import Column, holds_numbers, read_numbers, read_times, uses_decimal_commas
from leafcurate.converters.sensor_columns import JOINED_ON, SUBJECTS, column_name, is_sensor_quantity
from leafcurate.files.encodings import DEFAULT_DECODER, TextDecoder
from leafcurate.files.tables import read_table
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import GroupKey, Reading

_MISSING = {"", "-", "--", "—", "?", "na", "n/a", "nan", "null", "none", "#n/a", "#div/0!", "#value!"}
# `plant: tomato` and `leaf: upper` describe a subject. Taken for identifiers, they would join all the photos.
_MAY_BE_DESCRIBED = ("plant", "leaf", "fruit")
_LONGEST_LETTERED_ID = 2  # `A` and `AB` identify a plant; `pea` is its species


class SensorRow(NamedTuple):
    line: int
    file: str | None
    plot: str | None
    time: datetime | None
    keys: list[GroupKey]
    readings: list[Reading]


class SensorTable(NamedTuple):
    name: str
    rows: list[SensorRow]
    key_names: list[str]
    reading_names: list[str]


def read_sensor_table(
    path: Path, model_inputs: Collection[str] = (), decoder: TextDecoder = DEFAULT_DECODER
) -> SensorTable:
    """Known sensor quantities and the `model_inputs` are readings. Every other column is a key."""
    lines, columns = _read_columns(path, decoder)
    blank: Column = [(line, "") for line in lines]
    files, dates, clocks = (columns.pop(role, blank) for role in ("file", "date", "time"))
    moments = [(line, f"{date} {clock}".strip()) for (line, date), (_, clock) in zip(dates, clocks, strict=True)]
    times = read_times(path, moments)

    asked = set(map(column_name, model_inputs))
    numeric = {name: column for name, column in columns.items() if name not in SUBJECTS and holds_numbers(column)}
    decimal_commas = uses_decimal_commas(numeric.values())
    measured = {
        name: read_numbers(path, name, column, decimal_commas)
        for name, column in columns.items()
        if name in asked or (name in numeric and is_sensor_quantity(name))
    }
    keyed = {name: column for name, column in columns.items() if name not in measured}

    rows = []
    for index, line in enumerate(lines):
        cells = {name: column[index][1].removesuffix(".0") for name, column in keyed.items()}
        keys = [GroupKey(name, cell) for name, cell in cells.items() if cell]
        values = {name: column[index] for name, column in measured.items()}
        readings = [Reading(name, value) for name, value in values.items() if value is not None]
        rows.append(SensorRow(line, files[index][1] or None, cells.get("plot") or None, times[index], keys, readings))
    return SensorTable(path.name, rows, list(keyed), list(measured))


def _read_columns(path: Path, decoder: TextDecoder) -> tuple[list[int], dict[str, Column]]:
    table = read_table(path, _is_header, decoder)
    if table is None or not table.rows:
        raise FileError(path, "no rows under a header with a 'file' column, or 'plot' and 'time' columns")
    for line, cells in table.rows:
        if any(cells[len(table.header) :]):
            raise FileError(path, f"line {line} has more cells than the header (decimal commas without quotes?)")
    columns: dict[str, Column] = {}
    for index, header in enumerate(table.header):
        name, column = column_name(header), [(line, _stated(cells[index])) for line, cells in table.rows]
        if name in _MAY_BE_DESCRIBED and _holds_words(column):
            name = f"{name}_kind"
        elif name in SUBJECTS and name in columns:
            name = f"{name}_2"  # a tag beside a number: either one identifies the subject
        if name in columns:
            raise FileError(path, f"two columns stand for '{name}'")
        if name:
            columns[name] = column
    return [line for line, _ in table.rows], columns


def _is_header(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(column_name(cell) in JOINED_ON for cell in cells)


def _stated(cell: str) -> str:
    return "" if cell.casefold() in _MISSING else cell


def _holds_words(column: Column) -> bool:
    cells = [cell for _, cell in column if cell]
    return bool(cells) and all(len(cell) > _LONGEST_LETTERED_ID and cell.replace(" ", "").isalpha() for cell in cells)
