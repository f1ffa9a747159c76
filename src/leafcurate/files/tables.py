"""Rows of a CSV or xlsx table, found by its header."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from leafcurate.files.encodings import DEFAULT_DECODER, TextDecoder
from leafcurate.files.text import read_text
from leafcurate.schemas.errors import FileError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
# A sheet has at most 2**20 rows. Full, at 20 columns, it is within both limits, and takes minutes to read.
_MAX_SHEET_ROWS = 2**20
_MAX_SHEET_CELLS = 25_000_000
_MAX_WORKBOOK_BYTES = 1024**3

Row = tuple[int, list[str]]  # a line number, and its cells


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]  # each at least as long as the header
    header_line: int = 1


def read_table(
    path: Path, is_header: Callable[[list[str]], bool], decoder: TextDecoder = DEFAULT_DECODER
) -> Table | None:
    """The first sheet with a row that `is_header` accepts. Titles above that row and empty rows are passed over."""
    for rows in _readings(path, decoder):
        for header_line, header in islice(rows, _HEADER_WITHIN_ROWS):
            if is_header(header):
                body = [(line, row) for line, row in rows if row != header]
                _check_cells(path, len(header) * len(body))
                return Table(header, [(line, row + [""] * (len(header) - len(row))) for line, row in body], header_line)
    return None


def _readings(path: Path, decoder: TextDecoder) -> Iterator[Iterator[Row]]:
    """Each sheet of a workbook, or a text file under each delimiter in turn: only the right one shows the header."""
    if path.suffix.lower() == ".xlsx":
        yield from _sheets(path)
    else:
        text = read_text(path, decoder)
        for delimiter in _DELIMITERS:
            yield _delimited_rows(path, text, delimiter)


def _delimited_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    try:
        for line, row in enumerate(csv.reader(io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True), 1):
            if "".join(row).strip():
                yield line, [cell.strip() for cell in row]
    except csv.Error as error:
        raise FileError(path, f"not valid CSV ({error})") from error


def _sheets(path: Path) -> Iterator[Iterator[Row]]:
    import openpyxl

    with _reading_workbook(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_WORKBOOK_BYTES:
                raise FileError(path, "unpacks to over the 1 GB limit for a workbook: save the sheet as CSV")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    return (_sheet_rows(path, sheet) for sheet in book.worksheets)


def _sheet_rows(path: Path, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # or one formatted cell far away would fill every row out to it
    cells = 0
    with _reading_workbook(path):
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if line > _MAX_SHEET_ROWS:
                raise ValueError(f"it has a cell below row {_MAX_SHEET_ROWS:,}")
            if not values:
                continue
            cells += len(values)
            _check_cells(path, cells)
            row = ["" if value is None else str(value).strip() for value in values]
            while row and not row[-1]:
                row.pop()
            if row:
                yield line, row


@contextmanager
def _reading_workbook(path: Path) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl raise many types on a damaged file
        raise FileError(path, f"cannot be read as a spreadsheet ({error})") from error


def _check_cells(path: Path, cells: int) -> None:
    if cells > _MAX_SHEET_CELLS:
        raise FileError(path, f"spans over the limit of {_MAX_SHEET_CELLS:,} cells: delete those far from the table")


def write_csv(path: Path, head: list[str], rows: Iterable[Sequence[object]]) -> None:
    """For a spreadsheet: marked as UTF-8, and with no text that it would run as a formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell != "-" and cell.startswith(tuple("=+-@\t\r")) else cell

    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows(map(as_text, row) for row in (head, *rows))
