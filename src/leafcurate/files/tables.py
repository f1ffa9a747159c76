"""Rows of a CSV or xlsx table, found by its header."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from leafcurate.files.text import read_text
from leafcurate.schemas.errors import FileError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 30


class Table(NamedTuple):
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line number, and at least as long as the header


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The first sheet with a row that `is_header` accepts. Titles above that row and empty rows are passed over."""
    for grid in _sheets(path) if path.suffix.lower() == ".xlsx" else _delimited_readings(path):
        rows = [(line, [cell.strip() for cell in row]) for line, row in enumerate(grid, 1) if "".join(row).strip()]
        for index, (_, header) in enumerate(rows[:_HEADER_WITHIN_ROWS]):
            if is_header(header):
                body = [(line, row + [""] * (len(header) - len(row))) for line, row in rows[index + 1 :]]
                return Table(header, [(line, row) for line, row in body if row != header])
    return None


def _delimited_readings(path: Path) -> Iterator[list[list[str]]]:
    """The file under each delimiter in turn: only the right one shows the header."""
    text = read_text(path)
    for delimiter in _DELIMITERS:
        try:
            yield list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise FileError(path, f"not valid CSV ({error})") from error


def _sheets(path: Path) -> list[list[list[str]]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise FileError(path, f"cannot be read as a spreadsheet ({error})") from error
    return [
        [["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
        for sheet in book.worksheets
    ]


def write_csv(path: Path, head: list[str], rows: Iterable[Sequence[object]]) -> None:
    """For a spreadsheet: marked as UTF-8, and with no text that it would run as a formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell != "-" and cell.startswith(tuple("=+-@\t\r")) else cell

    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows(map(as_text, row) for row in (head, *rows))
