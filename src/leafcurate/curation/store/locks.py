"""Keeping a second command out."""

from contextlib import AbstractContextManager
from pathlib import Path

import filelock

from leafcurate.schemas.errors import FileError


def take_lock(file: Path, wait: float, busy: FileError) -> AbstractContextManager[object]:
    """For a `with` block. Raises `busy` if another process still holds the lock after that many seconds."""
    try:
        return filelock.FileLock(file).acquire(wait)
    except filelock.Timeout as error:
        raise busy from error
