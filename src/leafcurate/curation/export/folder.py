"""Putting an export in place: it never looks complete before it is, and removes only what an export wrote."""

import os
import posixpath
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
    """The fields of a manifest that say what its export wrote."""

    files: set[str]
    folders: set[str] = set()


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


def folders_in(folder: Path) -> list[str]:
    return sorted({Path(parent).relative_to(folder).as_posix() for parent, _, _ in os.walk(folder)} - {"."})


def moved_files(written: set[str], present: set[str]) -> dict[str, str]:
    """Where the user has moved an export's files, as to another class or split. Their names end in an image's id."""
    added = {posixpath.basename(file): file for file in present - written if not file.startswith(_STAGING)}
    missing = {file: posixpath.basename(file) for file in written - present}
    return {
        file: added[name]
        for file, name in missing.items()
        if name in added and added[name].count("/") == file.count("/") > 1
    }


def _check_is_free_or_ours(out: Path) -> None:
    names = {path.name for path in out.iterdir()} if out.is_dir() else set()
    is_export = bool(names & {MANIFEST, UNFINISHED})
    is_empty = all(name.startswith((_STAGING, ".DS_Store")) for name in names)
    if out.is_file() or not (is_export or is_empty):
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
    new, earlier = work / "new", _earlier_export(out)
    _check_way_is_clear(new, out, "", earlier.files)
    write_json(work / UNFINISHED, _Listing({*earlier.files, *files_in(new)}, {*earlier.folders, *folders_in(new)}))
    (work / UNFINISHED).replace(out / UNFINISHED)
    tops = {path.partition("/")[0] for path in earlier.files | earlier.folders}
    for name in sorted(tops & set(os.listdir(out)), key=_arrival, reverse=True):  # noqa: PTH208
        _take_out(out, name, earlier, work)
    for path in sorted(new.iterdir(), key=lambda path: _arrival(path.name)):
        _put_in(path, out / path.name)
    (out / UNFINISHED).unlink()


def _earlier_export(out: Path) -> _Listing:
    """What an earlier export wrote, wherever the user has moved it, and what a trainer has cached of that."""
    earlier = _Listing({MANIFEST})
    for path in (out / MANIFEST, out / UNFINISHED):
        if path.exists():
            listing = read_json(path, _Listing)
            earlier.files |= listing.files
            earlier.folders |= listing.folders
    present = {file for file in files_in(out) if not file.startswith(_STAGING)}
    earlier.files |= set(moved_files(earlier.files, present).values())
    # Ultralytics trusts a cache for as long as names and sizes stay, so it would go on reading the old labels.
    caches = {f"{folder}{split}.cache" for folder in ("", "labels/") for split in SPLITS}
    caches |= {posixpath.splitext(file)[0] + ".npy" for file in earlier.files}
    earlier.files |= caches & present
    return earlier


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


def _take_out(out: Path, name: str, earlier: _Listing, trash: Path) -> None:
    path = out / name
    if not _is_folder(path):
        if name in earlier.files:
            path.unlink()
    elif _holds_only(out, name, earlier):
        path.rename(trash / uuid4().hex)
    else:
        for child in os.listdir(path):  # noqa: PTH208
            _take_out(out, f"{name}/{child}", earlier, trash)


def _holds_only(out: Path, folder: str, earlier: _Listing) -> bool:
    if folder not in earlier.folders and folder.partition("/")[2] not in ("", *SPLITS):
        return False  # the user's own, even if it is empty
    return all(
        _holds_only(out, f"{folder}/{entry.name}", earlier)
        if entry.is_dir(follow_symlinks=False)
        else f"{folder}/{entry.name}" in earlier.files
        for entry in list(os.scandir(out / folder))
    )


def _put_in(path: Path, target: Path) -> None:
    if target.is_dir():
        for child in list(path.iterdir()):
            _put_in(child, target / child.name)
    else:
        path.rename(target)
