"""What a command did, as data: the command line prints it, and a notebook displays it."""

from typing import Any

from msgspec import Struct

Cell = Any  # a number, or text


class Summary(Struct, kw_only=True):
    title: str
    table: dict[str, dict[str, Cell]] = {}  # row, then column
    notes: list[str] = []
    next_command: list[str] = []

    def text_rows(self) -> list[list[str]]:
        """The table's head and rows, as they are shown."""
        if not self.table:
            return []
        columns = list(next(iter(self.table.values())))
        rows = [[name, *(as_text(row[column]) for column in columns)] for name, row in self.table.items()]
        return [["", *columns], *rows]

    def _repr_html_(self) -> str:
        from html import escape

        rows = ""
        for number, row in enumerate(self.text_rows()):
            tag = "td" if number else "th"
            rows += "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f"<div><p><b>{escape(self.title)}</b></p><table>{rows}</table><ul>{notes}</ul></div>"


def as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:,}"
