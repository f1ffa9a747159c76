"""A spreadsheet of readings, keyed by file name, or by plot and time."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from leafcurate.files.tables import read_table
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import GroupKey, Reading
from leafcurate.schemas.taxonomy import snake, squash

_ROLES = {
    "file": (
        "file",
        "filename",
        "image",
        "imagename",
        "imagefile",
        "photo",
        "photoname",
        "path",
        "文件名",
        "图片",
        "照片",
    ),
    "tree": ("tree", "treeid", "treeno", "treenumber", "树", "树号"),
    "plot": ("plot", "plotid", "plotno", "plotnumber", "地块", "小区"),
    "time": ("time", "timestamp", "datetime", "captured", "capturetime", "时间"),
    "date": ("date", "日期"),
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names}
_MISSING = {"", "-", "--", "—", "?", "na", "n/a", "nan", "null", "none", "#n/a", "#div/0!", "#value!"}
_QUANTITY = re.compile(r"([-+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:%|°?[^\W\d_]{0,4}|℃)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_DATE = re.compile(r"(\d{1,4})[-/.:年](\d{1,2})[-/.:月](\d{1,4})日?[ T]*(.*)")
_CLOCK = re.compile(r"(?:(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap]m)?)?\s*(?:z|[-+]\d\d:?\d\d)?", re.IGNORECASE)

Column = list[tuple[int, str]]  # each cell with its line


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


def _is_header(cells: list[str]) -> bool:
    roles = {_ROLE_OF.get(squash(cell)) for cell in cells}
    return sum(map(bool, cells)) > 1 and bool(roles & {"file", "time", "date"})


def read_sensor_table(path: Path, model_inputs: Collection[str] = ()) -> SensorTable:
    table = read_table(path, _is_header)
    if table is None or not table.rows:
        raise FileError(path, "no rows under a header with a 'file' column, or 'plot' and 'time' columns")
    if long := next((line for line, cells in table.rows if any(cells[len(table.header) :])), None):
        raise FileError(path, f"line {long} has more cells than the header (decimal commas without quotes?)")
    names = [_ROLE_OF.get(squash(cell), snake(cell)) for cell in table.header]
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise FileError(path, f"two columns stand for '{repeated}'")
    lines = [line for line, _ in table.rows]
    columns = {
        name: [(line, "" if cells[index].casefold() in _MISSING else cells[index]) for line, cells in table.rows]
        for index, name in enumerate(names)
        if name
    }
    blank: Column = [(line, "") for line in lines]
    files, dates, clocks = (columns.pop(role, blank) for role in ("file", "date", "time"))
    times = _times(
        path, [(line, f"{date} {clock}".strip()) for (line, date), (_, clock) in zip(dates, clocks, strict=True)]
    )
    measured = {name: column for name, column in columns.items() if name not in ("tree", "plot")}
    written = (_digits(cell) or "" for column in measured.values() for _, cell in column)
    decimal_comma = any("," in text and not _THOUSANDS.fullmatch(text) for text in written)
    numeric = {name: _numbers(path, name, column, decimal_comma) for name, column in measured.items()}
    rows = []
    for index, line in enumerate(lines):
        keys = {name: column[index][1].removesuffix(".0") for name, column in columns.items() if not numeric.get(name)}
        readings = [Reading(name, v) for name, values in numeric.items() if values and (v := values[index]) is not None]
        group_keys = [GroupKey(name, value) for name, value in keys.items() if value]
        rows.append(
            SensorRow(line, files[index][1] or None, keys.get("plot") or None, times[index], group_keys, readings)
        )
    return SensorTable(path.name, rows)


def _digits(cell: str) -> str | None:
    """The number in a cell, without its unit or the spaces between its thousands."""
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    match = _QUANTITY.fullmatch(re.sub(r"(?<=\d)[ '](?=\d{3})", "", plain))
    return match[1] if match else None


def _numbers(path: Path, name: str, column: Column, decimal_comma: bool) -> list[float | None] | None:
    """The column's values, or None for a column of text."""
    digits = {line: text for line, cell in column if (text := _digits(cell))}
    if len(digits) * 2 <= sum(bool(cell) for _, cell in column):
        return None
    commas_group_thousands = any("." in text or text.count(",") > 1 for text in digits.values())
    values: list[float | None] = []
    for line, cell in column:
        text = digits.get(line, "?")
        if decimal_comma and ("," in text or _THOUSANDS.fullmatch(text.replace(".", ","))):
            text = text.replace(".", "").replace(",", ".")
        elif text.count(",") == 1 and not commas_group_thousands:
            raise FileError(path, f"line {line}: is {name} '{text}' a decimal or thousands? Write it without a comma")
        try:
            values.append(float(text.replace(",", "")) if cell else None)
        except ValueError as error:
            raise FileError(path, f"line {line}: {name} '{cell}' is not a number") from error
    return values


def _times(path: Path, column: Column) -> list[datetime | None]:
    """Clock times as written: a camera's clock has no zone to compare one with."""
    dates = {line: match for line, cell in column if (match := _DATE.fullmatch(cell))}
    year_last = [(line, int(match[1]), int(match[2])) for line, match in dates.items() if len(match[1]) < 4]
    day_first = any(first > 12 for _, first, _ in year_last)
    if not day_first and not any(second > 12 for *_, second in year_last):
        for line, first, second in year_last:
            if first != second:
                raise FileError(path, f"line {line}: is '{dates[line][0]}' day or month first? Write it as 2024-05-31")
    times: list[datetime | None] = []
    for line, cell in column:
        try:
            times.append(_time(dates.get(line), day_first) if cell else None)
        except ValueError as error:
            raise FileError(path, f"line {line}: '{cell}' is not a date and time such as 2024-05-31 14:30") from error
    return times


def _time(date: re.Match[str] | None, day_first: bool) -> datetime:
    clock = date and _CLOCK.fullmatch(date[4].removeprefix("00:00:00 "))  # a spreadsheet's date cell ends in midnight
    if not date or not clock or 4 not in (len(date[1]), len(date[3])):
        raise ValueError
    first, second, third = map(int, date.groups()[:3])
    year, month, day = (
        (first, second, third) if first > 31 else (third, second, first) if day_first else (third, first, second)
    )
    hour, minute, seconds = (int(part or 0) for part in clock.groups()[:3])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].lower() == "pm" else 0)
    return datetime(year, month, day, hour, minute, seconds)
