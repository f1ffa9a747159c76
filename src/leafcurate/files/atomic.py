"""The one atomic write."""

import os
from pathlib import Path
from uuid import uuid4


def write_atomically(path: Path, data: bytes) -> None:
    """A kill leaves the old file or the new one."""
    partial = f"{path}.{uuid4().hex[:8]}.part"  # two workers may hold the same image
    try:
        with open(partial, "wb") as file:  # noqa: PTH123
            file.write(data)
        os.replace(partial, path)  # noqa: PTH105
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise
