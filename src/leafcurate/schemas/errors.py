"""Errors whose message is written for the user, and which the command line prints without a traceback."""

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


def require_extra(extra: str, *modules: str) -> None:
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise CurateError(
            f"this needs the '{extra}' extra ({', '.join(missing)} not installed). "
            f'In the leafcurate folder, run:\n  pip install ".[{extra}]"'
        )
