"""Training-size copies of large photos. Decoding 12 megapixels for each draw would leave any GPU waiting.

A copy is the bare pixels, so nothing depends on whether there is one. Copies lie in the user's cache, because the
run's own folder may be on a slow drive with a quota, as on Colab.
"""

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from msgspec.structs import asdict

from leafcurate.curation.examples.splits import Example
from leafcurate.detectors import CACHE
from leafcurate.files.atomic import write_atomically
from leafcurate.files.images import Pixels, resize, shrunk

_COPIES = CACHE / "resized"
_LEAST_PIXELS = 1_000_000  # a smaller photo decodes in a few milliseconds
_MOST_ENLARGEMENT = 2  # enough for an upright donor to cover a wide photo
_LEAST_FREE_BYTES = 2e9  # left on the disk for checkpoints, and for other programs
_ABANDONED_SECONDS = 24 * 3600  # a run that is still going then makes its copies again


class Resized(Example, kw_only=True):
    """An example whose copy is made when it is first read."""

    copy: str
    side: int

    def pixels(self, max_side: int | None) -> Pixels:
        if max_side is None or max_side > self.side:
            return super().pixels(max_side)
        return resize(self._copied(), shrunk(self.size, max_side))

    def rough_pixels(self, least_side: int) -> Pixels:
        if least_side > _MOST_ENLARGEMENT * self.side:
            return super().rough_pixels(least_side)
        return self._copied()

    def _copied(self) -> Pixels:
        file, (width, height) = Path(self.copy), shrunk(self.size, self.side)
        with suppress(OSError, ValueError):
            return np.fromfile(file, np.uint8).reshape(height, width, 3)
        pixels = super().pixels(self.side)
        with suppress(OSError):  # such as on Windows, where another worker has written it and is reading it
            file.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(file.parent).free > _LEAST_FREE_BYTES:
                write_atomically(file, pixels.tobytes())
        return pixels


def with_resized_copies(examples: list[Example], side: int, folder: Path) -> list[Example]:
    """The same examples, of which the large ones keep a copy with that long side in the folder."""

    def resized(example: Example) -> Example:
        width, height = example.size
        if width * height < _LEAST_PIXELS or max(width, height) <= _MOST_ENLARGEMENT * side:
            return example
        return Resized(**asdict(example), copy=str(folder / f"{example.id}-{side}"), side=side)

    return list(map(resized, examples))


def copies_folder(work: Path) -> Path:
    return _COPIES / hashlib.sha256(bytes(work.resolve())).hexdigest()[:16]


@contextmanager
def copies_removed_after(work: Path) -> Iterator[None]:
    """Also remove those that killed runs have left."""
    for folder in _COPIES.glob("*"):
        with suppress(OSError):  # another run may be removing it too
            if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(folder)
    try:
        yield
    finally:
        shutil.rmtree(copies_folder(work), ignore_errors=True)
