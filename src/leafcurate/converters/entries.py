"""What a format's reader says of one image file, and what its writer is given."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from leafcurate.files.text import number
from leafcurate.schemas.records import Box, GroupKey, Object, Place, Reading, Split, Stage
from leafcurate.schemas.stages import stage_in_prose, stage_named


class Shape(Struct, gc=False):
    """An object as its file states it: the name is not yet a label, nor the box checked."""

    name: str
    box: Box
    polygon: list[list[float]] | None = None
    stage: Stage | None = None
    line: int | None = None


class Exported(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One image of an export. These are also the rows of the export's manifest."""

    path: str
    id: str
    split: Split
    width: int
    height: int
    objects: list[Object]
    group: str
    origins: list[Place] = []
    captured: str | None = None
    keys: list[GroupKey] = []
    series: str | None = None
    shot: float | None = None
    sensors: list[Reading] = []
    parents: list[str] = []
    steps: list[str] = []


class Entry(Struct, gc=False):
    path: str
    shapes: list[Shape] | None = None  # None is unlabelled; an empty list is confirmed empty
    annotation_file: str = ""
    units: Literal["pixels", "fractions"] = "pixels"
    declared_size: tuple[float, float] | None = None
    lost_shapes: bool = False
    embedded: bool = False  # `path` is a LabelMe file that holds the image
    class_names: list[str] = []  # for a photo with no boxes: its folders, deepest first
    known_class_only: bool = False
    crop: str | None = None
    stage: Stage | None = None
    split: Split | None = None
    keys: list[GroupKey] = []
    series: str | None = None
    shot: float | None = None
    copy_of: str | None = None
    segmented: str | None = None  # the same photo with its background blacked out
    excluded: str | None = None  # why
    exported: Exported | None = None


def declared_size(width: Any, height: Any) -> tuple[float, float]:
    """(0, 0) where a format should state the size and does not."""
    size = number(width), number(height)
    return size if all(0 < side < 1e9 for side in size) else (0, 0)


def stage_among(fields: Mapping[str, Any]) -> Stage | None:
    """The one stage that flags (`late: true`) or attributes (`stage: late`, `description: late stage`) state."""
    stated = set()
    for name, value in fields.items():
        if str(value).casefold() in ("true", "1"):
            stated.add(stage_named(name))
        elif isinstance(value, str) and name.casefold() in (
            "stage",
            "phase",
            "severity",
            "description",
            "阶段",
            "时期",
        ):
            stated.add(stage_in_prose(value))
    stated.discard(None)
    return stated.pop() if len(stated) == 1 else None
