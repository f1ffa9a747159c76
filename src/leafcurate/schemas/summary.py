"""What a command did, as data: the command line prints it and a notebook reads it."""

from typing import Any

from msgspec import Struct

Cell = Any  # a number, or text


class Summary(Struct, kw_only=True):
    title: str
    table: dict[str, dict[str, Cell]] = {}  # row, then column
    notes: list[str] = []
    next_command: list[str] = []
