"""What a split shares out evenly, and how much of it each group has."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from leafcurate.curation.split.local_search import Array
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image
from leafcurate.schemas.truth import photo_kind

# What a miss in one count of each kind weighs. There is one count of images but one for each class, so images weigh
# more; what no detector trains on gives way to the rest.
_IMPORTANCE = {
    "images": 4.0,
    "class": 1.0,
    "field images": 4.0,
    "field class": 1.0,
    "stage": 0.7,
    "source": 0.7,
    "empty": 0.2,
    "waiting": 0.2,
    "unboxed class": 0.7,
}


def has_drawn_field_boxes(image: Image) -> bool:
    """These photos alone make a detector's headline score."""
    return image.annotation == "boxed" and photo_kind(image.objects, image.setting) == "field"


def count_groups(contents: Contents, groups: list[list[Image]]) -> tuple[Array, Array]:
    """A matrix of groups by the things counted, and each thing's importance."""
    by_source = sorted(contents.origins, key=lambda origin: origin.source, reverse=True)
    source_of = {origin.image: origin.source for origin in by_source}
    # Among plentiful lab photos, the field ones would hardly move a class's total: they get counts of their own.
    mixed = any(image.trainable and image.objects and not has_drawn_field_boxes(image) for g in groups for image in g)
    rows_with: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, members in enumerate(groups):
        for image in members:
            for thing in _things_in(image, source_of[image.id], mixed):
                rows_with[thing].append(row)
    things = sorted(rows_with)
    counts = np.zeros((len(groups), len(things)), np.float32)
    for column, thing in enumerate(things):
        np.add.at(counts[:, column], rows_with[thing], np.float32(1))
    return counts, np.array([_IMPORTANCE[kind] for kind, _ in things], np.float32)


def _things_in(image: Image, source: str, count_field_apart: bool) -> Iterator[tuple[str, str]]:
    """Each as a kind and a name."""
    if image.waiting:
        yield "waiting", ""
        if image.image_label:
            yield "unboxed class", image.image_label
    if not image.trainable:
        return
    yield "images", ""
    yield "source", source
    if not image.objects:
        yield "empty", ""
    for item in image.objects:
        yield "class", item.label
        if item.stage:
            yield "stage", item.stage
    if count_field_apart and has_drawn_field_boxes(image):
        yield "field images", ""
        for item in image.objects:
            yield "field class", item.label
