"""What a command did, as data: the command line prints it and a notebook reads it."""

from msgspec import Struct


class Summary(Struct, kw_only=True):
    title: str
    table: dict[str, dict[str, int | float]] = {}  # row, then column
    notes: list[str] = []
    next_command: list[str] = []
