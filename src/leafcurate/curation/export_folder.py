"""Putting an export in place: it never looks complete before it is, and removes only what an export wrote."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from msgspec import Struct

from leafcurate.converters.manifest import MANIFEST
from leafcurate.converters.source import DATASET_MARKER
from leafcurate.converters.text import read_json
from leafcurate.schemas.errors import FileError

_STAGING = ".leafcurate-partial-"


class _Listing(Struct):
    files: list[str]


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A hidden folder to write the export in, whose files then take the place of the earlier export's."""
    if any((folder / DATASET_MARKER).exists() for folder in (out.resolve(), *out.resolve().parents)):
        raise FileError(out, "is inside a dataset: choose a folder of its own")
    existed, earlier = out.exists(), _earlier_files(out)
    out.mkdir(parents=True, exist_ok=True)
    for abandoned in out.glob(f"{_STAGING}*"):
        shutil.rmtree(abandoned)
    staging = Path(mkdtemp(prefix=_STAGING, dir=out)).resolve()
    try:
        yield staging
        _swap(out.resolve(), staging, earlier)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if not existed and not any(out.iterdir()):
            out.rmdir()


def files_in(folder: Path) -> list[str]:
    return sorted(
        f"{Path(parent).relative_to(folder).as_posix()}/{name}".removeprefix("./")
        for parent, _, names in os.walk(folder)
        for name in names
    )


def _earlier_files(out: Path) -> list[str]:
    if (out / MANIFEST).is_file():
        return read_json(out / MANIFEST, _Listing).files
    if out.is_file() or (
        out.exists() and any(not path.name.startswith((_STAGING, ".DS_Store")) for path in out.iterdir())
    ):
        raise FileError(out, "exists and is not an export: choose a new or empty folder")
    return []


def _opens_export(file: str) -> bool:
    return file == "data.yaml" or file.startswith("annotations/instances_")


def _swap(out: Path, staging: Path, earlier: list[str]) -> None:
    """The files that a trainer opens go first and come last; the manifest always lists whatever of ours is there."""
    files, ours = read_json(staging / MANIFEST, _Listing).files, set(earlier)
    if foreign := next((file for file in files if file not in ours and os.path.lexists(out / file)), None):
        raise FileError(out / foreign, "is in the way, and no export wrote it: move it, or choose another folder")
    folders = {folder for folder in {(out / file).parent for file in earlier} if folder.resolve().is_relative_to(out)}
    for file in sorted(earlier, key=_opens_export, reverse=True):
        if (out / file).parent in folders:
            (out / file).unlink(missing_ok=True)
    emptied = {above for folder in folders for above in (folder, folder.parent) if out in above.parents}
    for folder in sorted(emptied, reverse=True):
        with suppress(OSError):  # it holds someone else's files
            folder.rmdir()
    (staging / MANIFEST).replace(out / MANIFEST)
    for folder_name, _, _ in os.walk(staging):
        (out / Path(folder_name).relative_to(staging)).mkdir(exist_ok=True)
    for file in sorted(files, key=_opens_export):
        os.replace(f"{staging}/{file}", f"{out}/{file}")  # noqa: PTH105
