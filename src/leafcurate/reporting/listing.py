"""`list`: every image with its status and labels. The fields are those of `list --json`."""

from typing import TYPE_CHECKING

from msgspec import Struct

from leafcurate.curation.examples.splits import sensors_of
from leafcurate.curation.resolve.selection import chosen_ids, objects_table
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Annotation, Image, Object, Setting, Split, Status

if TYPE_CHECKING:
    import polars as pl


class ListedOrigin(Struct):
    source: str
    path: str
    split: Split | None  # the one that it had in its source


class ListedImage(Struct, kw_only=True):
    id: str
    origins: list[ListedOrigin]
    file: str | None  # relative to the dataset
    width: int | None
    height: int | None
    captured: str | None
    setting: Setting
    status: Status
    reason: str | None
    duplicate_of: str | None
    group: str
    keys: dict[str, str]
    sensors: dict[str, float]
    split: Split | None
    fold: int | None
    val_fold: int | None
    annotation: Annotation
    image_label: str | None
    objects: list[Object]


def list_images(contents: Contents, where: str | None) -> list[ListedImage]:
    chosen = chosen_ids(contents, where)
    shared = [name for name in ListedImage.__struct_fields__ if name in Image.__struct_fields__]
    return [
        ListedImage(
            **{name: getattr(contents.images[image_id], name) for name in shared},
            origins=[ListedOrigin(origin.source, origin.path, origin.split) for origin in origins],
            keys={key.name: key.value for origin in origins for key in origin.keys},
            sensors={reading.name: reading.value for reading in sensors_of(origins)},
        )
        for image_id, origins in contents.origins_by_image().items()
        if image_id in chosen
    ]


def list_objects(contents: Contents, where: str | None) -> "pl.DataFrame":
    """Every row of the chosen images, as an image is chosen whole."""
    table = objects_table(contents)
    return table if where is None else table.filter(table["id"].is_in(list(chosen_ids(contents, where))))
