"""The one atomic write: a kill leaves the old file or the new one."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

# Windows replaces no file that is open. A virus scanner, a reader or another worker lets go within moments.
_IN_USE_SECONDS = 1 if sys.platform == "win32" else 0
_RETRY_SECONDS = 0.05


@contextmanager
def replacing(path: Path, *, scratch: Path | None = None) -> Iterator[Path]:
    """A file to write in place of `path`. It becomes `path` when the block ends, or is removed if the block fails.

    It lies beside `path`, or in `scratch`, a folder on the same disk whose owner clears what a kill leaves there.
    """
    partial = (scratch or path.parent) / f"{path.name}.{uuid4().hex[:8]}.part"  # two workers may write one path
    try:
        yield partial
        _replace(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def _replace(partial: Path, path: Path) -> None:
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            partial.replace(path)
            return
        except PermissionError as error:
            if time.monotonic() >= deadline:
                cause = "cannot be replaced: it is read-only, or open in another program"
                raise PermissionError(error.errno, cause, str(path)) from error
            time.sleep(_RETRY_SECONDS)


def write_atomically(path: Path, data: bytes, *, durable: bool = False, scratch: Path | None = None) -> None:
    """`durable` waits for the disk, so that a power cut too leaves a whole file."""
    with replacing(path, scratch=scratch) as partial, partial.open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
