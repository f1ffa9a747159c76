"""The photos that `stats`, `show` and the report speak of, in a dataset or in anyone's folder."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from leafcurate.curation.examples.splits import check_fold, split_of
from leafcurate.curation.merge.command import MergeOptions
from leafcurate.curation.opening import open_data, source_folder
from leafcurate.curation.resolve.edits import main_origin, origins_in_force
from leafcurate.curation.resolve.selection import chosen_ids
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import Workers
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.records import Image, Origin


class Photo(NamedTuple):
    image: Image
    origin: Origin  # the file that stands for it
    split: str | None  # or the fold that tests it
    counted: bool  # an export would hold it; in anyone's folder, it is labelled and no augmented copy

    @property
    def labels(self) -> set[str]:
        return {item.label for item in self.image.objects}


class Selection(NamedTuple):
    path: Path
    store: Store
    contents: Contents
    where: str | None
    fold: int | None
    photos: list[Photo]

    @property
    def is_dataset(self) -> bool:
        return self.path == self.store.root

    @property
    def name(self) -> str:
        return source_folder(self.path).resolve().name

    @property
    def counted(self) -> list[Photo]:
        return [photo for photo in self.photos if photo.counted]


@contextmanager
def open_selection(data: Path, where: str | None, fold: int | None, workers: Workers) -> Iterator[Selection]:
    with open_data(data, options=MergeOptions(workers=workers)) as (store, contents):
        yield select(data, store, contents, where, fold)


def select(data: Path, store: Store, contents: Contents, where: str | None, fold: int | None) -> Selection:
    """A dataset is taken as it would be exported, and other data as it was published."""
    check_fold(data, contents, fold)
    photos = _dataset_photos(contents, where, fold) if data == store.root else _published_photos(contents, where)
    if where is not None and not photos:
        raise CurateError(f"no image of {data} meets the condition {where}")
    return Selection(data, store, contents, where, fold, photos)


def _dataset_photos(contents: Contents, where: str | None, fold: int | None) -> list[Photo]:
    chosen, photos = chosen_ids(contents, where), []
    for image_id, origins in origins_in_force(contents).items():
        if image_id in chosen:
            image = contents.images[image_id]
            split = image.split_name
            if split and fold:
                split = split_of(image, fold)
            photos.append(Photo(image, main_origin(image, origins), split, image.trainable))
    return photos


def _published_photos(contents: Contents, where: str | None) -> list[Photo]:
    """Each file is a photo here, with the boxes and the split that it came with."""
    photos: dict[str, Photo] = {}
    for image_id, origins in contents.origins_by_image().items():
        for number, origin in enumerate(origins):
            image = replace(
                contents.images[image_id], objects=origin.objects, annotation=origin.annotation, split=origin.split
            )
            counted = image.readable and not origin.excluded and bool(image.objects or image.fully_labelled)
            photos[f"{image_id}-{number}" if number else image_id] = Photo(image, origin, origin.split, counted)
    one_image_a_file = replace(
        contents,
        images={key: replace(photo.image, id=key) for key, photo in photos.items()},
        origins=[replace(photo.origin, image=key) for key, photo in photos.items()],
    )
    chosen = chosen_ids(one_image_a_file, where)
    return [photo for key, photo in photos.items() if key in chosen]


def sample_of(photos: Sequence[Photo], count: int, seed: int = 0) -> list[Photo]:
    """Photos drawn at random, from each class in turn, so that rare classes are seen too. Sorted by class."""

    def luck(photo: Photo) -> bytes:
        return hashlib.md5(f"{seed} {photo.image.id}".encode(), usedforsecurity=False).digest()

    by_label: dict[str, list[Photo]] = defaultdict(list)
    for photo in sorted(photos, key=luck):
        for label in sorted(photo.labels) or [""]:
            by_label[label].append(photo)
    drawn: dict[tuple[str, str], Photo] = {}
    for turn in zip_longest(*by_label.values()):
        drawn |= {(photo.origin.source, photo.origin.path): photo for photo in turn if photo}
        if len(drawn) >= count:
            break
    return sorted(list(drawn.values())[:count], key=lambda photo: sorted(photo.labels))
