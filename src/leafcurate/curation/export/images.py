"""A worker's part of an export: write each image, and its augmented copies."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from leafcurate.augment.recipe import recipe_from_dict
from leafcurate.curation.examples.copies import CopyTask, Decoded, load_donors
from leafcurate.files.atomic import write_atomically
from leafcurate.files.images import StoredFile, encode_jpeg, shrunk
from leafcurate.schemas import boxes
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Object


class Written(Struct, gc=False):
    id: str
    path: str
    size: tuple[int, int]
    objects: list[Object]
    parents: list[str] = []
    steps: list[str] = []


def write_images(
    root: Path, saved_recipe: dict[str, Any] | None, donors: Path, max_side: int | None, orders: Sequence[CopyTask]
) -> list[Written]:
    recipe = recipe_from_dict(saved_recipe) if saved_recipe else None
    written = []
    for order in orders:
        decoded = Decoded(order.example)
        written.append(_write_original(root, order, decoded, max_side))
        if recipe is None:
            continue
        for copy in range(1, order.copies + 1):
            sample = recipe.draw(decoded, load_donors(donors), copy, max_side=max_side)
            if not sample.steps:
                continue  # the recipe has nothing to do with this image
            path = f"{order.stem}-aug{copy}.jpg"
            (root / path).write_bytes(encode_jpeg(sample.pixels))
            parents = list(dict.fromkeys(sample.parents))
            written.append(Written(decoded.id, path, sample.size, sample.layout.to_objects(), parents, sample.steps))
    return written


def write_as_jpeg(folder: Path, files: Sequence[StoredFile]) -> list[None]:
    for file in files:
        write_atomically(folder / f"{Path(file.path).stem}.jpg", encode_jpeg(file.decode(max(file.size))))
    return [None] * len(files)


def _write_original(root: Path, order: CopyTask, decoded: Decoded, max_side: int | None) -> Written:
    example = order.example
    size = shrunk(example.size, max_side)
    if example.plain and size == example.size:
        path = order.stem + Path(example.file).suffix
        if not Path(example.file).is_file():
            raise FileError(example.file, "missing from the dataset: merge its source again to restore it")
        shutil.copyfile(example.file, root / path)  # never a link: a trainer may rewrite the file
    else:
        path = f"{order.stem}.jpg"
        (root / path).write_bytes(encode_jpeg(decoded.pixels(max_side)))
    scale = size[0] / example.size[0], size[1] / example.size[1]
    return Written(
        example.id,
        path,
        size,
        [_scaled(item, *scale) for item in example.objects] if size != example.size else example.objects,
    )


def _scaled(item: Object, x: float, y: float) -> Object:
    polygon = item.polygon and [boxes.scaled(ring, x, y) for ring in item.polygon]
    return replace(item, box=boxes.around(boxes.scaled(item.box, x, y)), polygon=polygon)
