"""A worker's part of a merge: hash, check, measure and copy each photo, and find the leaf of a class-only one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from leafcurate.augment.leaf import WORKING_SIDE, Leaf, find_leaf, leaf_from_segmented
from leafcurate.curation.merge.setting import THUMBNAIL_SIDE, Ground, measure_ground
from leafcurate.curation.store.paths import image_file
from leafcurate.files.atomic import write_atomically
from leafcurate.files.content_id import content_id
from leafcurate.files.images import PREVIEW_SIDE, Photo, Pixels, encode_preview, resize, shrunk, wants_preview
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Image

MAX_IMAGE_BYTES = 2 * 1024**3
PREVIEW_SUFFIX = ".preview.jpg"


class Intake(Struct, omit_defaults=True, gc=False):
    image: Image
    orientation: int = 1
    ground: Ground = field(default_factory=Ground)
    leaf: Leaf | None = None
    leaf_sought: bool = False
    segmented: str | None = None  # the id of the file that outlined the leaf; empty if the photo alone did


class Request(Struct, gc=False):
    path: str  # in the source
    file: str  # on the disk
    wants_leaf: bool
    wants_ground: bool
    stated_lab: bool  # then its leaf is wanted whatever its ground
    segmented_file: str | None
    earlier: Intake | None  # of the file that had this path in an earlier merge


class Folders(NamedTuple):
    dataset: Path
    incoming: Path


def take_in(folders: Folders, requests: Sequence[Request]) -> list[Intake]:
    return [_take_in(folders, request) for request in requests]


def _take_in(folders: Folders, request: Request) -> Intake:
    try:
        data = _read(request.file)
    except FileError as error:
        return Intake(Image(id=content_id(request.path.encode()), status="unreadable", reason=error.cause))
    image_id, segmented, segmented_id = content_id(data), b"", None
    if request.wants_leaf:
        with suppress(FileError):  # that file's own request reports it
            segmented = _read(request.segmented_file) if request.segmented_file else b""
        segmented_id = content_id(segmented) if segmented else ""
    earlier = request.earlier
    if earlier and earlier.image.file and (earlier.image.id, earlier.segmented) == (image_id, segmented_id):
        lacks_leaf = _needs_leaf(request, earlier.ground) and not earlier.leaf_sought
        if not lacks_leaf and _is_held(folders, earlier.image.file, len(data)):
            return earlier
    try:
        photo = Photo(data, request.path)
        pixels = _decoded(photo, request)
    except FileError as error:
        return Intake(Image(id=image_id, status="unreadable", reason=error.cause))
    file = image_file(image_id + photo.suffix)
    if not _is_held(folders, file, len(data)):
        if wants_preview(photo.size):
            write_atomically(folders.incoming / f"{image_id}{PREVIEW_SUFFIX}", encode_preview(pixels))
        write_atomically(folders.incoming / f"{image_id}{photo.suffix}", data)
    width, height = photo.size
    image = Image(id=image_id, file=file, width=width, height=height, plain=photo.plain, captured=photo.captured)
    ground = measure_ground(pixels) if request.wants_ground else Ground()
    if not _needs_leaf(request, ground):
        return Intake(image, photo.orientation, ground, segmented=segmented_id)
    if max(pixels.shape[:2]) < min(WORKING_SIDE, max(photo.size)):
        pixels = photo.decode(WORKING_SIDE, fit=True)
    return Intake(image, photo.orientation, ground, _leaf(pixels, segmented), True, segmented_id)


def _needs_leaf(request: Request, ground: Ground) -> bool:
    """A field photo gets no box, and finding its leaf would cost more than all the rest."""
    return request.wants_leaf and (request.stated_lab or ground.may_be_lab)


def _decoded(photo: Photo, request: Request) -> Pixels:
    """At the least size that is likely to serve. This is also the check that the whole file decodes."""
    if wants_preview(photo.size):
        return photo.decode(PREVIEW_SIDE, fit=True)
    if request.wants_leaf and (request.stated_lab or max(photo.size) <= WORKING_SIDE):
        return photo.decode(WORKING_SIDE, fit=True)
    return photo.decode(THUMBNAIL_SIDE)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            if os.fstat(file.fileno()).st_size > MAX_IMAGE_BYTES:
                raise FileError(path, "over the 2 GB limit for a file")
            return file.read()
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from error


def _is_held(folders: Folders, file: str, size: int) -> bool:
    """A stored file that a power cut left short is taken again."""
    for path in (f"{folders.dataset}/{file}", f"{folders.incoming}/{file.rpartition('/')[2]}"):
        with suppress(FileNotFoundError):
            if os.stat(path).st_size == size:  # noqa: PTH116
                return True
    return False


def _leaf(pixels: Pixels, segmented: bytes) -> Leaf | None:
    leaf = None
    if segmented:
        with suppress(FileError):
            leaf = leaf_from_segmented(Photo(segmented, "").decode(WORKING_SIDE, fit=True))
    return leaf or find_leaf(resize(pixels, shrunk((pixels.shape[1], pixels.shape[0]), WORKING_SIDE)))
