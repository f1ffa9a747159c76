"""The user's `--map`: names to rename, join or drop."""

from pathlib import Path

from leafcurate.files.encodings import DEFAULT_DECODER, TextDecoder
from leafcurate.files.tables import TABLE_SUFFIXES, read_table
from leafcurate.files.text import read_yaml
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import name_key, squash, telling_punctuation

_DROP = "drop"
_FROM = {"from", "old", "oldlabel", "oldname", "source", "sourcelabel", "original", "name"}
_TO = {"to", "new", "newlabel", "newname", "target", "targetlabel", "label"}


def read_label_map(path: Path, decoder: TextDecoder = DEFAULT_DECODER) -> dict[str, str | None]:
    """Each name as it was typed, with its new name, or None to drop it."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        pairs = _table_pairs(path, decoder)
    else:
        pairs = [(name, target or "") for name, target in read_yaml(path, dict[str, str | None], decoder).items()]
    renames: dict[str, str | None] = {}
    targets: dict[object, str] = {}
    for name, target in pairs:
        if not name_key(name):
            raise FileError(path, f"'{name}' to '{target}' is not a pair of names")
        if not name_key(target):
            raise FileError(path, f"'{name}' needs a new name, or '{_DROP}'")
        if name in renames:
            raise FileError(path, f"'{name}' is mapped twice")
        if targets.setdefault((name_key(name), telling_punctuation(name)), name_key(target)) != name_key(target):
            raise FileError(path, f"'{name}' is mapped twice, in two spellings, to different labels")
        renames[name] = None if name_key(target) == _DROP else target
    if not renames:
        raise FileError(path, "maps no name")
    return renames


def _table_pairs(path: Path, decoder: TextDecoder) -> list[tuple[str, str]]:
    def is_header(row: list[str]) -> bool:
        headings = set(map(squash, row))
        return bool(_FROM & headings and _TO & headings)

    table = read_table(path, is_header, decoder)
    if table is None:
        raise FileError(path, "no header row with the columns 'from' and 'to'")
    header = [squash(cell) for cell in table.header]
    old, new = (next(index for index, cell in enumerate(header) if cell in names) for names in (_FROM, _TO))
    for line, row in table.rows:
        if not row[new] or any(row[len(header) :]):
            raise FileError(path, f"line {line}: '{row[old]}' needs one new name, or '{_DROP}'")
    return [(row[old], row[new]) for _, row in table.rows]
