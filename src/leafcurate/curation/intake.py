"""A worker's part of a merge: hash, check and copy each image file, and box the leaf of a class-only photo."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from leafcurate.augment.leaf import WORKING_SIDE, Leaf, find_leaf, leaf_from_segmented
from leafcurate.converters.entries import Entry
from leafcurate.converters.images import Photo
from leafcurate.converters.labelme import embedded_photo
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Image

MAX_IMAGE_BYTES = 2 * 1024**3


class Request(Struct):
    path: str
    embedded: bool
    wants_leaf: bool
    segmented: str | None


class Intake(Struct):
    image: Image
    orientation: int = 1
    leaf: Leaf | None = None


def request_for(entry: Entry) -> Request:
    class_only = entry.shapes is None and bool(entry.class_names)
    return Request(entry.path, entry.embedded, class_only and not entry.copy_of, entry.segmented)


def image_file(name: str) -> str:
    """Where a dataset keeps the image file of this name."""
    return f"images/{name[:2]}/{name}"


def take_in(source_root: Path, dataset_root: Path, incoming: Path, requests: Sequence[Request]) -> list[Intake]:
    return [_take_in(source_root, dataset_root, incoming, request) for request in requests]


def _content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _take_in(source_root: Path, dataset_root: Path, incoming: Path, request: Request) -> Intake:
    path = source_root / request.path
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise FileError(path, "over the 2 GB limit for a file")
        data = embedded_photo(path) if request.embedded else path.read_bytes()
    except (OSError, FileError) as error:
        cause = error.cause if isinstance(error, FileError) else error.strerror
        return Intake(Image(id=_content_id(request.path.encode()), status="unreadable", reason=cause))
    image_id = _content_id(data)
    try:
        photo = Photo(data, path)
        name = image_id + photo.suffix
        stored = (dataset_root / image_file(name)).exists()
        leaf = _leaf(photo, source_root, request) if request.wants_leaf else None
        if not stored and not request.wants_leaf:
            photo.check()
    except FileError as error:
        return Intake(Image(id=image_id, status="unreadable", reason=error.cause))
    if not stored:
        (incoming / name).write_bytes(data)
    width, height = photo.size
    image = Image(
        id=image_id, file=image_file(name), width=width, height=height, plain=photo.plain, captured=photo.captured
    )
    return Intake(image, photo.orientation, leaf)


def _leaf(photo: Photo, source_root: Path, request: Request) -> Leaf | None:
    pixels = photo.pixels(WORKING_SIDE)
    if request.segmented:
        try:
            segmented = Photo.open(source_root / request.segmented).pixels(WORKING_SIDE)
        except FileError:
            return find_leaf(pixels)  # that file's own request reports it
        return leaf_from_segmented(segmented) or find_leaf(pixels)
    return find_leaf(pixels)
