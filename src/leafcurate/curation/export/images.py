"""A worker's part of an export: write each photo, whole or in pieces, and then the augmented copies."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from leafcurate.augment.recipe import recipe_from_dict
from leafcurate.curation.examples.copies import CopyTask, Decoded, load_donors
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.export.pieces import Piece, crops_of, tiles_of
from leafcurate.files.content_id import content_id
from leafcurate.files.images import encode_jpeg, shrunk
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Object
from leafcurate.schemas.tiles import Window


class Cutting(NamedTuple):
    """What is done to each photo: it is shrunk first, and then cut."""

    max_side: int | None = None
    tile: int | None = None
    crops: bool = False


class Written(Struct, gc=False):
    id: str  # the photo's, or a tile's or crop's own
    path: str
    checksum: str
    size: tuple[int, int]
    objects: list[Object]
    photo: str  # the image of the dataset that it shows
    window: Window | None = None
    parents: list[str] = []
    steps: list[str] = []


def write_photos(root: Path, cutting: Cutting, tasks: Sequence[CopyTask]) -> list[Written]:
    return [written for task in tasks for written in _write_photo(root, cutting, task.example, task.stem)]


def write_copies(root: Path, saved_recipe: dict[str, Any], donors: Path, tasks: Sequence[CopyTask]) -> list[Written]:
    """A copy's `photo` is that of its example, which the caller knows."""
    recipe = recipe_from_dict(saved_recipe)
    written = []
    for task in tasks:
        decoded = Decoded(task.example)
        for copy in range(1, task.copies + 1):
            sample = recipe.draw(decoded, load_donors(donors), copy)
            if not sample.steps:
                continue  # the recipe has nothing to do with this image
            path = f"{task.stem}-aug{copy}.jpg"
            checksum = _write(root, path, encode_jpeg(sample.pixels))
            objects, parents = sample.layout.to_objects(), list(dict.fromkeys(sample.parents))
            written.append(Written(decoded.id, path, checksum, sample.size, objects, "", None, parents, sample.steps))
    return written


def _write_photo(root: Path, cutting: Cutting, example: Example, stem: str) -> Iterator[Written]:
    stored = _verified_bytes(example)
    size = shrunk(example.size, cutting.max_side)
    objects = example.objects
    if size != example.size:
        objects = [_scaled(item, size[0] / example.size[0], size[1] / example.size[1]) for item in objects]
    pixels = partial(example.pixels, cutting.max_side)
    if cutting.crops:
        for number, crop in enumerate(crops_of(pixels(), objects), 1):
            yield _write_piece(root, f"{stem}-crop{number}.jpg", crop, example.id)
    elif cutting.tile and max(size) > cutting.tile:
        for tile in tiles_of(pixels(), objects, cutting.tile):
            yield _write_piece(root, f"{stem}-x{tile.window[0]}y{tile.window[1]}.jpg", tile, example.id)
    elif example.plain and size == example.size:
        path = stem + Path(example.file).suffix
        (root / path).write_bytes(stored)  # never a link: a trainer may rewrite the file
        yield Written(example.id, path, example.id, size, objects, example.id)
    else:
        path = f"{stem}.jpg"
        yield Written(example.id, path, _write(root, path, encode_jpeg(pixels())), size, objects, example.id)


def _verified_bytes(example: Example) -> bytes:
    """A decoder would fill a truncated JPEG with grey and say nothing."""
    try:
        data = Path(example.file).read_bytes()
    except FileNotFoundError:
        raise FileError(example.file, f"missing from the dataset: merge {example.source} again to restore it") from None
    if content_id(data) != example.id:
        cause = f"has changed since it was stored, and is damaged: delete it, and merge {example.source} again"
        raise FileError(example.file, cause)
    return data


def _write_piece(root: Path, path: str, piece: Piece, photo: str) -> Written:
    checksum = _write(root, path, encode_jpeg(piece.pixels))
    height, width = piece.pixels.shape[:2]
    return Written(checksum, path, checksum, (width, height), piece.objects, photo, piece.window)


def _write(root: Path, path: str, data: bytes) -> str:
    (root / path).write_bytes(data)
    return content_id(data)


def _scaled(item: Object, x: float, y: float) -> Object:
    polygon = item.polygon and [boxes.scaled(ring, x, y) for ring in item.polygon]
    return replace(item, box=boxes.around(boxes.scaled(item.box, x, y)), polygon=polygon)
