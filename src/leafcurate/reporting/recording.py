"""What `Dataset` notes of each call, so that the report's pipeline file can repeat it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from leafcurate.curation.store import Revision
from leafcurate.files.atomic import write_atomically
from leafcurate.files.text import read_json
from leafcurate.schemas.steps import InputFile, Step

_EXPORTS = "revisions/exports"
_LARGEST_KEPT_FILE = 16_000_000  # bytes: a season's sensor log fits, and a file named by mistake is not swallowed


class ExportRecord(Struct):
    """An export changes nothing in the dataset, so it has no revision to be noted in."""

    change: int  # the revision that made the contents that were exported
    out: str  # relative to the dataset
    options: dict[str, Any]


def step_for(
    root: Path,
    verb: str,
    options: Mapping[str, Any],
    sources: Sequence[Path] = (),
    files: Mapping[str, Sequence[Path | None]] | None = None,
) -> Step:
    inputs = [
        InputFile(key, relative_path(path, root), _contents_to_keep(path, sources))
        for key, paths in (files or {}).items()
        for path in paths
        if path
    ]
    return Step(verb, _stated(options), [relative_path(source, root) for source in sources], inputs)


def change_number(revision: Revision) -> int:
    """The revision that made these contents: itself, unless it is an `undo`."""
    return 0 if revision.undoes_to is None else revision.undoes_to + 1


def record_export(root: Path, revision: Revision, out: Path, options: Mapping[str, Any]) -> None:
    """A later export to the same folder replaces the record, as it does the files."""
    record = ExportRecord(change_number(revision), relative_path(out, root), _stated(options))
    name = hashlib.sha256(os.fsencode(record.out)).hexdigest()[:16]
    with suppress(OSError):  # a dataset on a read-only disk can still be exported
        (root / _EXPORTS).mkdir(exist_ok=True)
        write_atomically(root / _EXPORTS / f"{name}.json", msgspec.json.encode(record))


def recorded_exports(root: Path) -> list[ExportRecord]:
    records = [read_json(file, ExportRecord) for file in (root / _EXPORTS).glob("*.json")]
    return sorted(records, key=lambda record: (record.change, record.out))


def relative_path(path: Path, folder: Path) -> str:
    """So that a dataset does not tell whoever receives it where its owner keeps their files."""
    try:
        relative = Path(os.path.relpath(path, folder))
    except ValueError:  # on another drive of Windows
        relative = path.absolute()
    return os.fsencode(relative.as_posix()).decode(errors="replace")


def _stated(options: Mapping[str, Any]) -> dict[str, Any]:
    plain = msgspec.to_builtins(options, enc_hook=lambda number: number.item())  # notebooks pass NumPy's numbers
    return {key: value for key, value in plain.items() if value is not False and value not in (None, [])}


def _contents_to_keep(path: Path, sources: Sequence[Path]) -> bytes | None:
    """A file that cannot be read is left for the verb to report."""
    in_a_source = any(path.resolve().is_relative_to(source.resolve()) for source in sources)
    with suppress(OSError):
        if not in_a_source and path.is_file() and path.stat().st_size <= _LARGEST_KEPT_FILE:
            return path.read_bytes()
    return None
