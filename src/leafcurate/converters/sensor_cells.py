"""Columns of numbers and times, as loggers, spreadsheets and people write them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from leafcurate.schemas.errors import FileError

Column = list[tuple[int, str]]  # each cell with its line

_QUANTITY = re.compile(
    r"(?P<digits>[-+]?(?:\d[\d.,]*+|\.\d+)(?:[eE][-+]?\d+)?)\s*"
    r"(?P<unit>[%°]?(?:[ /·*.(]{0,2}[^\W\d_]++(?:\^?-?\d)?\)?)*+)"  # as in °C, m/s, W/m2 and µmol m-2 s-1
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SAME_UNITS = {"lx": "lux", "%rh": "%", "degc": "c", "oc": "c", "ms-1": "m/s"}

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)(?![\d:])(?:,| at)?"
_SPELLED_DATES = [
    re.compile(rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}", re.IGNORECASE),
    re.compile(rf"{_WEEKDAY}{_MONTH}[-/ ]?{_DAY},?[-/ ]{_YEAR}", re.IGNORECASE),
]
_DATE = re.compile(r"(\d{1,4})[-/.:年](\d{1,2})[-/.:月](\d{1,4})日?[ T,]*(.*)")
_CLOCK = re.compile(
    r"(?:(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap]m)?)?\s*(?:z|utc|gmt|[-+]\d\d:?\d\d)?", re.IGNORECASE
)


class _Quantity(NamedTuple):
    digits: str  # without the spaces between its thousands
    unit: str


def _quantity(cell: str) -> _Quantity | None:
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    match = _QUANTITY.fullmatch(re.sub(r"(?<=\d)[ '](?=\d{3})", "", plain))
    if not match:
        return None
    unit = re.sub("[ °·]", "", match["unit"]).casefold()
    return _Quantity(match["digits"], _SAME_UNITS.get(unit, unit))


def holds_numbers(column: Column) -> bool:
    """Whether most of its cells do, so that the others are mistakes."""
    filled = [cell for _, cell in column if cell]
    return 2 * sum(_quantity(cell) is not None for cell in filled) > len(filled)


def uses_decimal_commas(columns: Iterable[Column]) -> bool:
    quantities = filter(None, (_quantity(cell) for column in columns for _, cell in column))
    return any("," in digits and not _THOUSANDS.fullmatch(digits) for digits, _ in quantities)


def read_numbers(path: Path, name: str, column: Column, decimal_commas: bool) -> list[float | None]:
    """None stands for an empty cell."""
    quantities = [_quantity(cell) for _, cell in column]
    written = [quantity for quantity in quantities if quantity]
    units = sorted({unit for _, unit in written} - {""})
    if len(units) > 1:
        raise FileError(path, f"{name} is given in {' and '.join(units)}: write it in one unit")
    commas_group_thousands = any("." in digits or digits.count(",") > 1 for digits, _ in written)
    values: list[float | None] = []
    for (line, cell), quantity in zip(column, quantities, strict=True):
        text = quantity.digits if quantity else ""
        if decimal_commas and ("," in text or _THOUSANDS.fullmatch(text.replace(".", ","))):
            text = text.replace(".", "").replace(",", ".")
        elif text.count(",") == 1 and not commas_group_thousands:
            raise FileError(path, f"line {line}: is {name} '{text}' a decimal or thousands? Write it without a comma")
        try:
            values.append(float(text.replace(",", "")) if cell else None)
        except ValueError as error:
            raise FileError(path, f"line {line}: {name} '{cell}' is not a number") from error
    return values


def read_times(path: Path, column: Column) -> list[datetime | None]:
    """Clock times as written: a camera's clock has no zone to compare one with."""
    dates = {line: _DATE.fullmatch(_with_month_as_number(cell)) for line, cell in column}
    day_first = _is_day_first(path, {line: date for line, date in dates.items() if date and len(date[1]) < 4})
    times: list[datetime | None] = []
    for line, cell in column:
        try:
            times.append(_time(dates[line], day_first) if cell else None)
        except ValueError as error:
            raise FileError(path, f"line {line}: '{cell}' is not a date and time such as 2024-05-31 14:30") from error
    return times


def _with_month_as_number(cell: str) -> str:
    """`13 May 2024 10:30` and `May 13, 2024 10:30` as `2024-5-13 10:30`."""
    for pattern in _SPELLED_DATES:
        date = pattern.match(cell)
        if date:
            year = date["year"] if len(date["year"]) == 4 else f"20{date['year']}"
            return f"{year}-{_MONTHS.index(date['month'].casefold()) + 1}-{date['day']}{cell[date.end() :]}"
    return cell


def _is_day_first(path: Path, year_last: dict[int, re.Match[str]]) -> bool:
    if any(int(date[1]) > 12 for date in year_last.values()):
        return True
    if not any(int(date[2]) > 12 for date in year_last.values()):
        for line, date in year_last.items():
            if int(date[1]) != int(date[2]):
                raise FileError(path, f"line {line}: is '{date[0]}' day or month first? Write it as 2024-05-31")
    return False


def _time(date: re.Match[str] | None, day_first: bool) -> datetime:
    clock = date and _CLOCK.fullmatch(date[4].removeprefix("00:00:00 "))  # a spreadsheet's date cell ends in midnight
    if not date or not clock or 4 not in (len(date[1]), len(date[3])):
        raise ValueError
    fields = map(int, date.groups()[:3])
    if len(date[1]) == 4:
        year, month, day = fields
    elif day_first:
        day, month, year = fields
    else:
        month, day, year = fields
    hour, minute, seconds = (int(field or 0) for field in clock.groups()[:3])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].lower() == "pm" else 0)
    return datetime(year, month, day, hour, minute, seconds)
