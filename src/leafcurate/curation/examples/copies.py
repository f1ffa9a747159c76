"""What a worker needs to draw an example's augmented copies."""

from functools import lru_cache
from pathlib import Path
from uuid import uuid4

import msgspec
from msgspec import Struct

from leafcurate.augment.sample import Donors
from leafcurate.curation.examples.splits import Example
from leafcurate.files.images import Pixels


class CopyTask(Struct, gc=False):
    example: Example
    stem: str  # relative to the export
    copies: int


class Decoded:
    """An example that is decoded once for all its copies."""

    def __init__(self, example: Example) -> None:
        self.id, self.size, self.objects = example.id, example.size, example.objects
        self._example, self._pixels = example, lru_cache(1)(example.pixels)

    def pixels(self, max_side: int | None) -> Pixels:
        return self._pixels(max_side)

    def rough_pixels(self, least_side: int) -> Pixels:
        return self._example.rough_pixels(least_side)


def donors_of(train: list[Example], repeats: list[int]) -> Donors:
    return Donors([example for example, times in zip(train, repeats, strict=True) for _ in range(times)])


def save_donors(folder: Path, train: list[Example], repeats: list[int]) -> Path:
    """Workers read the training split from a file, once, so that it is not sent with every shard."""
    path = folder / f"donors-{uuid4().hex}"  # a worker remembers the file by its name
    path.write_bytes(msgspec.msgpack.encode((train, repeats)))
    return path


@lru_cache(1)
def load_donors(path: Path) -> Donors:
    return donors_of(*msgspec.msgpack.decode(path.read_bytes(), type=tuple[list[Example], list[int]]))
