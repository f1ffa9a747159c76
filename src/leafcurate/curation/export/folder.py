"""Putting an export in place: it never looks complete before it is, and removes only what an export wrote."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import filelock
from msgspec import Struct

from leafcurate.converters.manifest import MANIFEST, UNFINISHED
from leafcurate.converters.source import DATASET_MARKER
from leafcurate.curation.store.locks import take_lock
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError, blaming
from leafcurate.schemas.records import SPLITS

_STAGING = ".leafcurate-partial-"
_LOCK = "lock"


class _Listing(Struct):
    files: list[str]


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A hidden folder to write the export in, whose files then take the place of the earlier export's."""
    if any((folder / DATASET_MARKER).exists() for folder in (out.resolve(), *out.resolve().parents)):
        raise FileError(out, "is inside a dataset: choose a folder of its own")
    existed, work = out.exists(), out.resolve() / f"{_STAGING}{uuid4().hex}"
    _check_is_free_or_ours(out)
    try:
        with blaming(out), filelock.FileLock(work / _LOCK):
            _clear_abandoned(out, work)
            (work / "new").mkdir()
            yield work / "new"
            _swap(out, work)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if not existed:
            with suppress(OSError):  # it is not empty
                out.rmdir()


def files_in(folder: Path) -> list[str]:
    prefixes = ((Path(parent).relative_to(folder).as_posix(), names) for parent, _, names in os.walk(folder))
    return sorted(f"{prefix}/{name}".removeprefix("./") for prefix, names in prefixes for name in names)


def _check_is_free_or_ours(out: Path) -> None:
    names = {path.name for path in out.iterdir()} if out.is_dir() else set()
    if out.is_file() or not (
        names & {MANIFEST, UNFINISHED} or all(n.startswith((_STAGING, ".DS_Store")) for n in names)
    ):
        raise FileError(out, "exists and is not an export: choose a new or empty folder")


def _clear_abandoned(out: Path, own: Path) -> None:
    """Each export holds the lock in its own hidden folder, so a free one is what a killed export left."""
    for other in out.glob(f"{_STAGING}*"):
        if other.name != own.name:
            with take_lock(other / _LOCK, 0, FileError(out, "another export is writing here; try again when it ends")):
                pass
            shutil.rmtree(other, ignore_errors=True)


def _swap(out: Path, work: Path) -> None:
    """Whole folders move where they can, and what a trainer opens goes first and comes last.

    Meanwhile a marker lists every file that may be ours, for the next export to clear, and makes `merge` refuse.
    """
    new, listings = work / "new", (out / name for name in (MANIFEST, UNFINISHED))
    earlier = {MANIFEST, *(file for path in listings if path.exists() for file in read_json(path, _Listing).files)}
    _check_way_is_clear(new, out, "", earlier)
    write_json(work / UNFINISHED, _Listing(sorted({*earlier, *files_in(new)})))
    (work / UNFINISHED).replace(out / UNFINISHED)
    tops = {file.partition("/")[0] for file in earlier}
    for name in sorted(tops & set(os.listdir(out)), key=_arrival, reverse=True):  # noqa: PTH208
        _take_out(out, name, earlier, work)
    for path in sorted(new.iterdir(), key=lambda path: _arrival(path.name)):
        _put_in(path, out / path.name)
    (out / UNFINISHED).unlink()


def _arrival(name: str) -> tuple[bool, ...]:
    return name == MANIFEST, name in ("data.yaml", "annotations"), name == "images"


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _check_way_is_clear(new: Path, out: Path, prefix: str, earlier: set[str]) -> None:
    for entry in os.scandir(new):
        file = prefix + entry.name
        if entry.is_dir() and _is_folder(out / file):
            _check_way_is_clear(Path(entry), out, f"{file}/", earlier)
        elif file not in earlier and os.path.lexists(f"{out}/{file}"):
            raise FileError(out / file, "is in the way, and no export wrote it: move it, or choose another folder")


def _take_out(out: Path, name: str, earlier: set[str], trash: Path) -> None:
    path = out / name
    if not _is_folder(path):
        if name in earlier:
            path.unlink()
    elif _holds_only(out, name, earlier):
        path.rename(trash / uuid4().hex)
    else:
        for child in os.listdir(path):  # noqa: PTH208
            _take_out(out, f"{name}/{child}", earlier, trash)


def _holds_only(out: Path, folder: str, files: set[str]) -> bool:
    return folder.partition("/")[2] in ("", *SPLITS) and all(
        _holds_only(out, f"{folder}/{entry.name}", files)
        if entry.is_dir(follow_symlinks=False)
        else f"{folder}/{entry.name}" in files
        for entry in list(os.scandir(out / folder))
    )


def _put_in(path: Path, target: Path) -> None:
    if target.is_dir():
        for child in list(path.iterdir()):
            _put_in(child, target / child.name)
    else:
        path.rename(target)
