"""The user's `--map`: names to rename, join or drop."""

from pathlib import Path

from leafcurate.files.tables import TABLE_SUFFIXES, read_table
from leafcurate.files.text import read_yaml
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.taxonomy import squash

_DROP = "drop"
_FROM = {"from", "old", "oldlabel", "oldname", "source", "sourcelabel", "original", "name"}
_TO = {"to", "new", "newlabel", "newname", "target", "targetlabel", "label"}


def read_label_map(path: Path) -> dict[str, str | None]:
    """Each name with its new name, or None to drop it."""
    pairs = (
        _table_pairs(path) if path.suffix.lower() in TABLE_SUFFIXES else read_yaml(path, dict[str, str | None]).items()
    )
    renames: dict[str, str | None] = {}
    targets: dict[str, str] = {}
    for name, target in pairs:
        if not squash(name) or not squash(target or _DROP):
            raise FileError(path, f"'{name}' to '{target}' is not a pair of names")
        if targets.setdefault(squash(name), squash(target or _DROP)) != squash(target or _DROP):
            raise FileError(path, f"'{name}' is mapped twice, to different labels")
        renames[name] = None if squash(target or _DROP) == _DROP else target
    if not renames:
        raise FileError(path, "maps no name")
    return renames


def _table_pairs(path: Path) -> list[tuple[str, str]]:
    table = read_table(path, lambda row: bool(_FROM & set(map(squash, row)) and _TO & set(map(squash, row))))
    if table is None:
        raise FileError(path, "no header row with the columns 'from' and 'to'")
    header = [squash(cell) for cell in table.header]
    old, new = (next(index for index, cell in enumerate(header) if cell in names) for names in (_FROM, _TO))
    for line, row in table.rows:
        if not row[new] or any(row[len(header) :]):
            raise FileError(path, f"line {line}: '{row[old]}' needs one new name, or '{_DROP}'")
    return [(row[old], row[new]) for _, row in table.rows]
