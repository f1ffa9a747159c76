"""Errors whose message is written for the user, and which the command line prints without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


class CurateError(Exception):
    """The work could not be done. The message names the cause."""


class UsageError(CurateError):
    """An argument is wrong, whatever the data."""


class FileError(CurateError):
    """One file cannot be used."""

    def __init__(self, file: str | Path, cause: str) -> None:
        super().__init__(file, cause)
        self.file = str(file)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}"


class WorkerDied(CurateError):
    """The work was sound, and may be tried again."""


def was_cut_short(error: BaseException) -> bool:
    return isinstance(error, KeyboardInterrupt | WorkerDied)


@contextmanager
def blaming(folder: Path) -> Iterator[None]:
    """Turn a full disk or a refused write into a FileError. A failed write does not name its file."""
    try:
        yield
    except OSError as error:
        raise FileError(error.filename or folder, error.strerror or str(error)) from error


def require_extra(extra: str, *modules: str) -> None:
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise CurateError(
            f"this needs the '{extra}' extra ({', '.join(missing)} not installed). "
            f'In the leafcurate folder, run:\n  pip install ".[{extra}]"'
        )
