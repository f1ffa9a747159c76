"""The only place that knows formats 1 and 2. Their files stay as they are, and are brought up to date when read.

A field that an older format lacks takes its default, unless it is worked out here.
"""

from typing import TYPE_CHECKING

from leafcurate.schemas.records import Image, Origin
from leafcurate.schemas.settings import Credit, Settings, SourceFacts

if TYPE_CHECKING:
    import polars as pl

UNSTATED_FORMAT = 2  # revisions state their format from 3 on. Format 1 is format 2 without reviews and credits
_RENAMED_IN_FORMAT_3 = {"fuller": "wider_view"}


def with_current_columns(table: "pl.LazyFrame") -> "pl.LazyFrame":
    return table.rename(_RENAMED_IN_FORMAT_3, strict=False)


def upgrade_settings(settings: Settings) -> None:
    for name in settings.sources:
        settings.facts.setdefault(name, SourceFacts(location=name, credits=[Credit()]))


def upgrade_image(image: Image, origins: list[Origin]) -> None:
    """Fill in what format 3 added to an image and its origins, and leave its status, boxes and split as they were."""
    for origin in origins:
        _sort_out_readings(origin)
        _recognise_correction(origin, image, origins)
        if image.readable:
            # Only a leaf on a plain ground was meant to get an automatic box, and only PlantVillage declares copies.
            in_lab = origin.copy_of or any(item.automatic for item in origin.objects)
            origin.setting = "lab" if in_lab else "field"
    main = max(origins, key=lambda origin: (not origin.excluded, origin.objects == image.objects))
    image.image_label, image.main_origin = main.image_label, main.place if len(origins) > 1 else None
    if any(origin.setting == "lab" for origin in origins):
        image.setting = "lab"
        for origin in origins:
            origin.setting = "lab"


def _sort_out_readings(origin: Origin) -> None:
    """Every numeric column of a sensor table was a reading, even a leaf's number or a severity."""
    if origin.sensors:
        from leafcurate.converters.sensor_columns import sort_out

        keys, origin.sensors = sort_out(origin.sensors)
        origin.keys = sorted({*origin.keys, *keys})


def _recognise_correction(origin: Origin, image: Image, origins: list[Origin]) -> None:
    """An export that was merged back did not record whether it had been edited. One that differs was, most likely."""
    if not origin.upstream:
        return
    earlier = [other for other in origins if other.place in origin.upstream]
    origin.corrected = bool(earlier) and all(other.objects != origin.objects for other in earlier)
    if image.annotation == "conflict":
        origin.merged_at = -1  # not later than the other side, so that the conflict is still left to a person
