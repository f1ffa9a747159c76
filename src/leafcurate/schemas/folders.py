"""Folders for results, which are never overwritten."""

from itertools import count
from os import PathLike
from pathlib import Path

from leafcurate.schemas.errors import FileError

AnyPath = str | PathLike[str]


def check_is_free(folder: Path, advice: str = "") -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise FileError(folder, f"exists, and results are never overwritten: {advice}choose a new or empty folder")


def new_folder(asked: AnyPath | None, usual: Path) -> Path:
    """The one asked for, or else the usual name, numbered if that is taken."""
    names = (usual.with_name(f"{usual.name}-{number}") if number > 1 else usual for number in count(1))
    folder = Path(asked) if asked else next(name for name in names if not name.exists())
    check_is_free(folder)
    return folder
